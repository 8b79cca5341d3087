/** One clock in the core, and the callbacks of the timers that JavaScript has armed on it. */

import { Follower } from "./follower.js";
import { Jobs } from "./jobs.js";
import {
  Class,
  Float,
  floats,
  type Goal,
  hot,
  Int,
  ints,
  MAX_EDITS,
  native,
  type Opaque,
  type Own,
  ownError,
} from "./native.js";
import type { Pump } from "./pump.js";
import { Watchdog } from "./runaway.js";
import { NO_SLOT, REPEATED_BY_CORE, type Timer } from "./timer.js";
import { split } from "./times.js";

export const DEFAULT_LOOP_LIMIT = 1000;

function flush(): void {
  try {
    hot.flush();
  } catch (error) {
    throw ownError(error);
  }
}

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
  /** Whether time here is always moving, as far as a delay of 0 is concerned. */
  isAttached = false;
  /** Set by whoever skips for one function, each time that function is woken. */
  mainTaskWoke = false;
  /** Unreleased holds, which the garbage collector must not release. */
  holds: Set<object> | undefined;

  /** By slot. A free slot holds the number of the next free one. */
  #timers: (Timer | number)[] = [];
  #firstFree = 0;
  /** The readings below are kept until time moves, unless it can move without us. */
  #stale = true;
  #wallMs = 0;
  #elapsedMs = 0;
  #elapsedRestNs = 0;

  private constructor(readonly owner: Opaque<"clock">) {
    this.id = ints[Int.Clock];
  }

  static live(): Engine {
    return new Engine(native.newLive()).follow(true);
  }

  static copyOf(engine: Engine): Engine {
    return new Engine(native.newCopy(engine.id));
  }

  static virtual(ms: number, ns = 0): Engine {
    floats[Float.Ms] = ms;
    floats[Float.Ns] = ns;
    return new Engine(native.newVirtual());
  }

  static system(): Engine {
    return new Engine(native.newSystem()).follow(true);
  }

  static attached(): Engine {
    const engine = new Engine(native.newAttached()).follow(true);
    engine.isAttached = true;
    return engine;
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

  /** `delayMs` is a whole number below 2^31. */
  armAfter(timer: Timer, delayMs: number, timerClass: Class): void {
    this.#edit(this.#firstFree, delayMs, timerClass);
    this.adopt(timer);
  }

  armAt(timer: Timer, deadlineNs: bigint, timerClass = Class.Ordinary): void {
    this.#arm(timer, deadlineNs, timerClass);
  }

  /** By law 6, unlike `setInterval`. */
  armEvery(timer: Timer, periodNs: bigint): void {
    timer.periodMs = REPEATED_BY_CORE;
    this.#arm(timer, periodNs, Class.Ordinary);
  }

  /** The slot that the next timer will have. */
  freeSlot(): number {
    return this.#firstFree;
  }

  /** Takes in a timer that has been armed in the free slot. */
  adopt(timer: Timer): void {
    const timers = this.#timers;
    const slot = this.#firstFree;
    this.#firstFree = slot === timers.length ? slot + 1 : (timers[slot] as number);
    timers[slot] = timer;
    timer.slot = slot;
    this.pending++;
    if (!timer.refed) this.unrefed++;
    this.follower?.timersChanged();
    this.pump?.wake();
  }

  cancel(timer: Timer): void {
    if (timer.slot === NO_SLOT) return;
    this.#edit(timer.slot, -1, Class.Ordinary);
    this.#release(timer);
  }

  setRefed(timer: Timer, refed: boolean): void {
    if (timer.slot !== NO_SLOT) this.unrefed += Number(timer.refed) - Number(refed);
    timer.refed = refed;
    this.follower?.timersChanged();
  }

  /** The timer that a step has said to fire. */
  take(slot: number): Timer {
    const timer = this.#timers[slot] as Timer;
    if (timer.periodMs === 0) this.#release(timer);
    else if (timer.periodMs > 0) this.#edit(slot, timer.periodMs, Class.Ordinary);
    return timer;
  }

  /** Gives back the room that many timers took, if none is left. */
  shed(): void {
    if (this.pending > 0 || this.#timers.length < MAX_EDITS) return;
    native.shed(this.id);
    this.#timers = [];
    this.#firstFree = 0;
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
    for (const timer of this.#timers) if (typeof timer !== "number") this.#release(timer);
    this.#timers = [];
    this.#firstFree = 0;
    this.jobs.clear();
    this.#stale = true;
  }

  begin(goal: Goal, ms: number, ns: number, isAsync: boolean): number {
    ints[Int.Clock] = this.id;
    ints[Int.Mode] = goal;
    floats[Float.Ms] = ms;
    floats[Float.Ns] = ns;
    ints[Int.Detail] = isAsync ? 1 : 0;
    try {
      hot.begin();
    } catch (error) {
      throw ownError(error);
    }
    return ints[Int.Item];
  }

  step(advance: number, own: Own, watchesSockets: boolean): number {
    ints[Int.Clock] = this.id;
    ints[Int.Item] = advance;
    ints[Int.Mode] = own;
    ints[Int.Detail] = (watchesSockets ? 1 : 0) | (this.mainTaskWoke ? 2 : 0);
    this.mainTaskWoke = false;
    this.#stale = true;
    try {
      hot.step();
    } catch (error) {
      throw ownError(error);
    }
    return ints[Int.Item];
  }

  end(advance: number): void {
    ints[Int.Clock] = this.id;
    ints[Int.Item] = advance;
    hot.end();
  }

  #edit(slot: number, delayMs: number, timerClass: Class): void {
    const queued = ints[Int.EditCount];
    if (queued === MAX_EDITS || (queued > 0 && ints[Int.EditedClock] !== this.id)) flush();
    const at = Int.Edits + 3 * ints[Int.EditCount]++;
    ints[Int.EditedClock] = this.id;
    ints[at] = slot;
    ints[at + 1] = delayMs;
    ints[at + 2] = timerClass;
    // Time that can move without us will not wait for our next call.
    if (this.follower !== undefined) flush();
  }

  #arm(timer: Timer, timeNs: bigint, timerClass: Class): void {
    [floats[Float.Ms], floats[Float.Ns]] = split(timeNs);
    ints[Int.Clock] = this.id;
    ints[Int.Item] = this.freeSlot();
    ints[Int.Mode] = timer.periodMs === REPEATED_BY_CORE ? 1 : 0;
    ints[Int.Detail] = timerClass;
    try {
      hot.arm();
    } catch (error) {
      throw ownError(error);
    }
    this.adopt(timer);
  }

  #release(timer: Timer): void {
    this.#timers[timer.slot] = this.#firstFree;
    this.#firstFree = timer.slot;
    timer.slot = NO_SLOT;
    this.pending--;
    if (!timer.refed) this.unrefed--;
    this.follower?.timersChanged();
  }

  #read(): void {
    ints[Int.Clock] = this.id;
    hot.read();
    this.#elapsedMs = floats[Float.Ms];
    this.#elapsedRestNs = floats[Float.Ns];
    this.#wallMs = floats[Float.WallMs];
    this.#stale = this.follower !== undefined || this.skips > 0;
  }
}
