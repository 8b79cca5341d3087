/** One clock in the core, and the callbacks of the timers that JavaScript has armed on it. */

import { Follower } from "./follower.js";
import { Jobs } from "./jobs.js";
import {
  Arming,
  Class,
  type Goal,
  hot,
  native,
  type Opaque,
  type Own,
  ownError,
  Register,
  registers,
} from "./native.js";
import type { Pump } from "./pump.js";
import { Watchdog } from "./runaway.js";
import { NO_SLOT, type Timer } from "./timer.js";
import { split } from "./times.js";

export const DEFAULT_LOOP_LIMIT = 1000;

export class Engine {
  readonly id: number;
  /** How many timers are armed, and how many of those do not keep the process alive. */
  pending = 0;
  unrefed = 0;
  /** Whether an advance is running callbacks. */
  ticking = false;
  shared = false;
  /** Advances that skip. The core then counts reads, and moves time for a loop that spins on them. */
  skips = 0;
  /** Whether an async advance waits for file, network and crypto work in flight. */
  waitsForIo = true;
  /** Whether the user's immediates are faked, so that ours cannot delay them. */
  ownsImmediates = false;
  readonly watchdog = new Watchdog(DEFAULT_LOOP_LIMIT);
  readonly jobs = new Jobs(this.watchdog);
  pump: Pump | undefined;
  follower: Follower | undefined;
  /** Whether the user has chosen the stall limit, which a test runner then leaves alone. */
  hasOwnStallLimit = false;

  #timers: (Timer | undefined)[] = [];
  /** The readings below are kept until time moves, unless it can move without us. */
  #stale = true;
  #wallMs = 0;
  #elapsedMs = 0;
  #elapsedRestNs = 0;

  private constructor(readonly owner: Opaque<"clock">) {
    this.id = registers[Register.Clock] | 0;
  }

  static live(): Engine {
    return new Engine(native.newLive()).follow(true);
  }

  static copyOf(engine: Engine): Engine {
    return new Engine(native.newCopy(engine.id));
  }

  static virtual(ms: number, ns = 0): Engine {
    registers[Register.Ms] = ms;
    registers[Register.Ns] = ns;
    return new Engine(native.newVirtual());
  }

  static system(): Engine {
    return new Engine(native.newSystem()).follow(true);
  }

  static attached(): Engine {
    return new Engine(native.newAttached()).follow(true);
  }

  /** From now on, time may be moved by another thread or process, or by a C library. */
  follow(keepsProcessAlive = false): this {
    this.#stale = true;
    this.follower ??= new Follower(this, keepsProcessAlive);
    return this;
  }

  wallMs(): number {
    if (this.#stale) this.#read();
    return this.#wallMs;
  }

  /** Now, in whole milliseconds. Unlike `nowNs`, it runs on when a tick passes the end of time. */
  elapsedMs(): number {
    if (this.#stale) this.#read();
    return this.#elapsedMs;
  }

  /** The nanoseconds left over by the last `elapsedMs`. */
  elapsedRestNs(): number {
    return this.#elapsedRestNs;
  }

  nowNs(): bigint {
    return native.nowNs(this.id);
  }

  wallNs(): bigint {
    return native.wallNs(this.id);
  }

  setStallLimit(limitNs: bigint): void {
    native.setStallLimit(this.id, limitNs);
    this.hasOwnStallLimit = true;
  }

  forgetReadings(): void {
    this.#stale = true;
  }

  countTimers(): number {
    return this.pending + this.jobs.count;
  }

  /** With a period, it is armed again each time just before it fires, as `setInterval` is. */
  armAfter(timer: Timer, delayMs: number, periodMs: number, timerClass: Class): void {
    registers[Register.Ms] = delayMs;
    registers[Register.Ns] = 0;
    registers[Register.OtherMs] = periodMs;
    this.#arm(timer, Arming.After, timerClass);
  }

  armNs(timer: Timer, arming: Arming, timeNs: bigint, timerClass = Class.Ordinary): void {
    [registers[Register.Ms], registers[Register.Ns]] = split(timeNs);
    registers[Register.OtherMs] = 0;
    this.#arm(timer, arming, timerClass);
  }

  /** Takes in a timer that the addon has armed in `slot`. */
  adopt(timer: Timer, slot: number): void {
    timer.slot = slot;
    this.#timers[slot] = timer;
    this.pending++;
    if (!timer.refed) this.unrefed++;
    this.follower?.timersChanged();
    this.pump?.wake();
  }

  cancel(timer: Timer): void {
    if (timer.slot === NO_SLOT) return;
    registers[Register.Clock] = this.id;
    registers[Register.Item] = timer.slot;
    hot.cancel();
    this.#release(timer);
  }

  setRefed(timer: Timer, refed: boolean): void {
    if (timer.slot !== NO_SLOT) this.unrefed += Number(timer.refed) - Number(refed);
    timer.refed = refed;
    this.follower?.timersChanged();
  }

  /** The timer that a step has said to fire. */
  take(step: number): Timer {
    const timer = this.#timers[step >> 1] as Timer;
    if ((step & 1) === 0) this.#release(timer);
    return timer;
  }

  listPending(): [timer: Timer, remainingMs: number][] {
    const listed: [Timer, number][] = [];
    const flat = this.pending === 0 ? [] : native.listPending(this.id);
    for (let at = 0; at < flat.length; at += 2)
      listed.push([this.#timers[flat[at]] as Timer, flat[at + 1]]);
    return listed;
  }

  /** Drops every timer and job, and starts a fresh timeline at this date. */
  restart(wallNs: bigint): void {
    native.restart(this.id, wallNs);
    for (const timer of this.#timers) if (timer !== undefined) this.#release(timer);
    this.#timers = [];
    this.jobs.clear();
    this.#stale = true;
  }

  begin(goal: Goal, ms: number, ns: number, isAsync: boolean): number {
    registers[Register.Clock] = this.id;
    registers[Register.Mode] = goal;
    registers[Register.Ms] = ms;
    registers[Register.Ns] = ns;
    registers[Register.Detail] = isAsync ? 1 : 0;
    try {
      hot.begin();
    } catch (error) {
      throw ownError(error);
    }
    return registers[Register.Item] | 0;
  }

  step(advance: number, own: Own, watchesSockets: boolean): number {
    registers[Register.Clock] = this.id;
    registers[Register.Item] = advance;
    registers[Register.Mode] = own;
    registers[Register.Detail] = watchesSockets ? 1 : 0;
    this.#stale = true;
    try {
      hot.step();
    } catch (error) {
      throw ownError(error);
    }
    return registers[Register.Item] | 0;
  }

  end(advance: number): void {
    registers[Register.Clock] = this.id;
    registers[Register.Item] = advance;
    hot.end();
  }

  #arm(timer: Timer, arming: Arming, timerClass: Class): void {
    registers[Register.Clock] = this.id;
    registers[Register.Mode] = arming;
    registers[Register.Detail] = timerClass;
    try {
      hot.arm();
    } catch (error) {
      throw ownError(error);
    }
    this.adopt(timer, registers[Register.Item] | 0);
  }

  #release(timer: Timer): void {
    this.#timers[timer.slot] = undefined;
    timer.slot = NO_SLOT;
    this.pending--;
    if (!timer.refed) this.unrefed--;
    this.follower?.timersChanged();
  }

  #read(): void {
    registers[Register.Clock] = this.id;
    hot.read();
    this.#elapsedMs = registers[Register.Ms];
    this.#elapsedRestNs = registers[Register.Ns];
    this.#wallMs = registers[Register.OtherMs];
    this.#stale = this.follower !== undefined || this.skips > 0;
  }
}
