/** One clock in the core, and the callbacks of the timers that JavaScript has armed on it. */

import { Follower } from "./follower.js";
import { Jobs } from "./jobs.js";
import { countWaits } from "./loop.js";
import { floats, hot, ints, native, ownError } from "./native.js";
import { Class, Flag, Float, type Goal, Int, Limit } from "./protocol.js";
import type { Pump } from "./pump.js";
import { Watchdog } from "./runaway.js";
import { Slots } from "./slots.js";
import { sweepAfterCollection } from "./sweeper.js";
import { REPEATED_BY_CORE, type Timer } from "./timer.js";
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
  /** Whether the pump knows, for this step, that no real immediate of the user's matters. */
  hasNoImmediates = false;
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

  slots = new Slots();

  /** The readings below are kept until time moves, unless it can move without us. */
  #stale = true;
  #wallMs = 0;
  #nowMs = 0;
  #elapsedMs = 0;
  #elapsedRestNs = 0;

  private constructor(make: (owner: object) => number) {
    this.id = make(this);
    sweepAfterCollection();
  }

  static live(): Engine {
    return new Engine(native.newLive).follow(true);
  }

  static copyOf(engine: Engine): Engine {
    return new Engine((owner) => native.newCopy(owner, engine.id));
  }

  static virtual(ms: number, ns = 0): Engine {
    floats[Float.Ms] = ms;
    floats[Float.Ns] = ns;
    return new Engine(native.newVirtual);
  }

  static system(): Engine {
    return new Engine(native.newSystem).follow(true);
  }

  static attached(): Engine {
    const engine = new Engine(native.newAttached).follow(true);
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

  nowMs(): number {
    if (this.#stale) this.#read();
    return this.#nowMs;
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
    this.#edit(this.slots.firstFree, delayMs, timerClass);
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

  /** Takes in a timer that has been armed in the first free slot. */
  adopt(timer: Timer): void {
    this.slots.add(timer);
    this.pending++;
    if (!timer.refed) this.unrefed++;
    this.follower?.timersChanged();
    this.pump?.wake();
  }

  cancel(timer: Timer): void {
    if (!this.slots.has(timer)) return;
    this.#edit(timer.slot, -1, Class.Ordinary);
    this.#release(timer);
  }

  setRefed(timer: Timer, refed: boolean): void {
    if (this.slots.has(timer)) {
      this.slots.keepWhole(timer);
      this.unrefed += Number(timer.refed) - Number(refed);
    }
    timer.refed = refed;
    this.follower?.timersChanged();
  }

  /** The timer that a step has said to fire. */
  take(slot: number): Timer {
    const timer = this.slots.at(slot);
    if (timer.periodMs === 0) this.#release(timer);
    else if (timer.periodMs > 0) this.#edit(slot, timer.periodMs, Class.Ordinary);
    return timer;
  }

  /** Gives back the room that many timers took, if none is left. */
  shed(): void {
    if (this.pending > 0 || this.slots.size < Limit.Edits) return;
    native.shed(this.id);
    this.slots = new Slots();
  }

  listPending(): [timer: Timer, remainingMs: number][] {
    const listed: [Timer, number][] = [];
    const flat = this.pending === 0 ? [] : native.listPending(this.id);
    for (let at = 0; at < flat.length; at += 2)
      listed.push([this.slots.at(flat[at]), flat[at + 1]]);
    return listed;
  }

  /** Drops every timer and job, and starts a fresh timeline at this date. */
  restart(wallNs: bigint): void {
    native.restart(this.id, wallNs);
    this.slots = new Slots();
    this.pending = this.unrefed = 0;
    this.follower?.timersChanged();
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

  step(advance: number, isAsync: boolean, flags: number): number {
    ints[Int.Clock] = this.id;
    ints[Int.Item] = advance;
    ints[Int.Mode] =
      flags |
      (isAsync && (this.waitsForIo || this.shared) ? Flag.WatchesLoop : 0) |
      // The collector queues immediates too, and must not decide when those promises run.
      (this.hasNoImmediates || this.jobs.haveJustRun ? Flag.HasFakeImmediates : 0) |
      (this.shared ? Flag.IsShared : 0) |
      (this.mainTaskWoke ? Flag.MainTaskWoke : 0);
    this.mainTaskWoke = false;
    this.#stale = true;
    try {
      hot.step(countWaits);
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
    if (queued === Limit.Edits || (queued > 0 && ints[Int.EditedClock] !== this.id)) flush();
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
    ints[Int.Item] = this.slots.firstFree;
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
    this.slots.free(timer.slot);
    this.pending--;
    if (!timer.refed) this.unrefed--;
    this.follower?.timersChanged();
  }

  #read(): void {
    ints[Int.Clock] = this.id;
    hot.read();
    this.#elapsedMs = floats[Float.Ms];
    this.#elapsedRestNs = floats[Float.Ns];
    this.#nowMs = floats[Float.NowMs];
    this.#wallMs = floats[Float.WallMs];
    this.#stale = this.follower !== undefined || this.skips > 0;
  }
}
