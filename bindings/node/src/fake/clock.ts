/** A clock with the methods of a fake-timers clock. They all work unbound. */

import { promisify } from "node:util";
import { drive, next, type Run, runAll, runNow, Style, settle } from "../advance.js";
import { BaseClock } from "../clock.js";
import { Engine } from "../engine.js";
import { setRuntimeImmediate } from "../loop.js";
import { native } from "../native.js";
import { Goal } from "../protocol.js";
import { submit } from "../pump.js";
import { real } from "../real.js";
import { skipInBackground } from "../skip.js";
import { type Callback, Timer } from "../timer.js";
import { type DateLike, describe, msToNs, NS_PER_MS } from "../times.js";
import { isCalledByNode } from "./caller.js";
import { fakeDate, fakeIntl, fakeTemporal } from "./dates.js";
import { Handle } from "./handle.js";
import { startTime, type TickLength, tickMs } from "./inputs.js";
import { PromiseTimers } from "./promises.js";
import { checkCallback, type PendingTimer, Schedule } from "./schedule.js";
import { fakePerformance, Stopwatch } from "./stopwatch.js";
import type { Loose, Target } from "./target.js";

const FRAME_MS = 16;
const DEFAULT_DELTA_MS = 20;
const NO_ARGS: unknown[] = [];

export type TimerId = Handle | number;
export type TickMode = { mode: "manual" | "nextAsync" } | { mode: "interval"; delta?: number };

type Arm<Args extends unknown[]> = (callback: Callback, ...args: Args) => TimerId;
type Clear = (id?: TimerId | NodeJS.Timeout | NodeJS.Immediate | string | null) => void;

export class FakeClock extends BaseClock {
  /** The names that it has faked, while it is installed. */
  methods: string[] = [];
  declare Date: DateConstructor;
  declare Intl: typeof Intl;
  declare Temporal?: Loose;
  declare performance: Pick<typeof performance, "now" | "timeOrigin">;
  declare scheduler: { postTask: PromiseTimers["postTask"] };
  /** @internal Puts back what installing it replaced. */
  restore: (() => void) | undefined;

  readonly #engine: Engine;
  readonly #schedule: Schedule;
  readonly #stopwatch: Stopwatch;
  readonly #startMs: number;
  #promises: PromiseTimers | undefined;
  #stopTicking: (() => void) | undefined;

  /** @internal */
  constructor(engine: Engine, target: Target) {
    super(engine);
    this.#engine = engine;
    this.#schedule = new Schedule(engine, target);
    this.#stopwatch = new Stopwatch(engine);
    this.#startMs = engine.wallMs();

    const { timers } = target;
    this.Date = fakeDate(timers.Date, engine);
    if (timers.Intl) this.Intl = fakeIntl(timers.Intl, engine);
    if (timers.Temporal)
      this.Temporal = fakeTemporal(timers.Temporal, engine, () => this.#stopwatch.carriedNs);
    this.performance = fakePerformance(timers.performance, this.#stopwatch, this.#startMs);
    this.scheduler = {
      postTask: (callback, options) => this.promises().postTask(callback, options),
    };
    (this.hrtime as Loose).bigint = () => this.#stopwatch.ns();
    (this.setTimeout as Loose)[promisify.custom] = (
      delay?: number,
      value?: unknown,
      options?: object,
    ) => this.promises().setTimeout(delay, value, Object(options));
    (this.setImmediate as Loose)[promisify.custom] = (value?: unknown, options?: object) =>
      this.promises().setImmediate(value, Object(options));
  }

  /** The date, in milliseconds. Writing it is `setSystemTime`. */
  get now(): number {
    return this.#engine.wallMs();
  }

  set now(date: number) {
    this.setSystemTime(date);
  }

  /** How many timers `runAll` fires before it takes them for an endless loop. */
  get loopLimit(): number {
    return this.#engine.watchdog.limit;
  }

  set loopLimit(limit: number) {
    if (!(limit > 0))
      throw new RangeError(`loopLimit must be a positive number, not ${describe(limit)}`);
    this.#engine.watchdog.limit = limit;
  }

  get shouldClearNativeTimers(): boolean {
    return this.#schedule.shouldClearNativeTimers;
  }

  set shouldClearNativeTimers(should: boolean) {
    this.#schedule.shouldClearNativeTimers = should;
  }

  /** The listeners that promise timers have on abort signals. */
  get abortListenerMap(): ReadonlyMap<() => void, AbortSignal> {
    return this.promises().listeners;
  }

  /** @internal */
  promises(): PromiseTimers {
    if (this.#promises === undefined) {
      this.#promises = new PromiseTimers(this.#schedule);
    }
    return this.#promises;
  }

  setTimeout: Arm<[delay?: number, ...args: unknown[]]> = (callback, delay, ...args) =>
    this.#schedule.present(this.#schedule.add("Timeout", callback, delay, args, this.setTimeout));

  setInterval: Arm<[delay?: number, ...args: unknown[]]> = (callback, delay, ...args) =>
    this.#schedule.present(this.#schedule.add("Interval", callback, delay, args, this.setInterval));

  setImmediate: Arm<unknown[]> = (callback, ...args) => {
    if (this.#isForNode(this.setImmediate)) return setRuntimeImmediate(callback, args) as never;
    return this.#schedule.present(
      this.#schedule.add("Immediate", callback, 0, args, this.setImmediate),
    );
  };

  requestAnimationFrame = (callback: (timestamp: number) => unknown): number => {
    const args = [0];
    const handle = this.#schedule.add(
      "AnimationFrame",
      callback,
      this.#msToFrame(),
      args,
      this.requestAnimationFrame,
    );
    Object.defineProperty(args, 0, { get: () => this.#stopwatch.ms() });
    return this.#schedule.idOf(handle);
  };

  requestIdleCallback = (
    callback: (deadline: { didTimeout: boolean; timeRemaining(): number }) => unknown,
    options?: { timeout?: number },
  ): number =>
    this.#schedule.idOf(
      this.#schedule.addIdle(callback, options?.timeout, this.requestIdleCallback),
    );

  clearTimeout: Clear = (id) => this.#schedule.clear("Timeout", id);
  clearInterval: Clear = (id) => this.#schedule.clear("Interval", id);
  cancelAnimationFrame: Clear = (id) => this.#schedule.clear("AnimationFrame", id);
  cancelIdleCallback: Clear = (id) => this.#schedule.clear("IdleCallback", id);

  clearImmediate: Clear = (id) => {
    if (!(id instanceof Handle) && this.#isForNode(this.clearImmediate))
      real.clearImmediate(id as NodeJS.Immediate);
    else this.#schedule.clear("Immediate", id);
  };

  nextTick = (callback: Callback, ...args: unknown[]): void =>
    this.#addJob(callback, args, this.nextTick, real.nextTick);

  queueMicrotask = (callback: () => void): void =>
    this.#addJob(callback, NO_ARGS, this.queueMicrotask, real.queueMicrotask);

  hrtime = ((since?: [number, number]) => this.#stopwatch.hrtime(since)) as NodeJS.HRTime;

  /** How many timers and jobs wait. */
  countTimers = (): number => this.#engine.countTimers();

  /** Runs the faked `nextTick` and `queueMicrotask` jobs, and no timer. */
  runMicrotasks = (): void => void this.#engine.jobs.run();

  /** Advances by this long, firing each timer on the way, and gives the date. */
  tick = (length?: TickLength): number => runNow(this.#tick(Goal.Tick, length, false));

  /** As `tick`, letting promises and I/O settle between timers. */
  tickAsync = async (length?: TickLength): Promise<number> =>
    submit(this.#engine, this.#tick(Goal.Tick, length, true));

  /** Advances in one leap, so that each timer on the way fires at most once. */
  jump = (length?: TickLength): number => runNow(this.#tick(Goal.Jump, length, false));

  /** Advances to the next timer, and fires it. */
  next = (): number => runNow(this.#withDate(next(this.#engine, false)));
  nextAsync = (): Promise<number> => submit(this.#engine, this.#withDate(next(this.#engine, true)));

  /** Fires timers until there are none. Fails after `loopLimit` if there are more. */
  runAll = (): number => runNow(this.#withDate(runAll(this.#engine, false)));
  runAllAsync = (): Promise<number> =>
    submit(this.#engine, this.#withDate(runAll(this.#engine, true)));

  /** Advances to the latest timer that is armed now. */
  runToLast = (): number => runNow(this.#runToLast(false));
  runToLastAsync = (): Promise<number> => submit(this.#engine, this.#runToLast(true));

  runToFrame = (): number => this.tick(this.#msToFrame());

  /** Sets the date. No timer moves or fires. On a shared clock, it sets the common wall. */
  setSystemTime = (date?: DateLike): void => {
    native.setDate(this.#engine.id, msToNs(startTime(date)[0]));
    this.#engine.forgetReadings();
    this.#stopwatch.dropCarry();
  };

  /** Drops every timer and job, and goes back to the start date. A shared clock refuses. */
  reset = (): void => {
    this.#engine.restart(msToNs(this.#startMs));
    this.#stopwatch.restart();
  };

  /** Makes time pass by itself: `interval` in steps of real time, `nextAsync` whenever all waits. */
  setTickMode = (config: TickMode): void => {
    const { mode, delta = DEFAULT_DELTA_MS } = Object(config);
    if (mode !== "manual" && mode !== "nextAsync" && mode !== "interval") {
      throw new TypeError(
        `${describe(mode)} is not a tick mode: use manual, nextAsync or interval`,
      );
    }
    if (!(delta >= 0)) throw new RangeError(`a tick's delta cannot be ${describe(delta)}`);
    this.#stopTicking?.();
    this.#stopTicking = undefined;
    if (mode === "interval") {
      // Other processes may need this one's I/O, which only an async tick serves.
      const interval = real.setInterval(
        () => (this.#engine.shared ? this.tickAsync : this.tick)(delta),
        delta,
      );
      this.#stopTicking = () => real.clearInterval(interval);
    } else if (mode === "nextAsync") {
      this.#stopTicking = skipInBackground(this.#engine, Style.Single);
    }
  };

  /** Puts the real functions back, and gives the timers that had not fired. */
  uninstall = (): PendingTimer[] => {
    const { restore } = this;
    this.#stopTicking?.();
    this.#stopTicking = undefined;
    if (restore === undefined) return [];
    this.restore = undefined;
    this.methods = [];
    restore();
    this.#promises?.stopListening();
    const pending = this.#schedule.describePending();
    if (this.#engine.shared) this.#schedule.close();
    this.#engine.shed();
    return pending;
  };

  override copy(): FakeClock {
    return new FakeClock(Engine.copyOf(this.#engine), this.#schedule.target);
  }

  [Symbol.dispose](): void {
    this.uninstall();
  }

  #isForNode(api: Callback): boolean {
    // Only an installed function has a clock. Node may keep one after it is uninstalled.
    return "clock" in api && isCalledByNode(api);
  }

  #addJob(
    callback: Callback,
    args: unknown[],
    api: Callback,
    scheduleReal: (run: () => void) => void,
  ): void {
    checkCallback(callback);
    const { jobs, watchdog } = this.#engine;
    const job = new Timer(callback, args);
    if (watchdog.tracing) watchdog.trace(job, "Microtask", api);
    if (this.#isForNode(api)) jobs.addRuntime(job, scheduleReal);
    else if (this.#schedule.open) jobs.add(job);
  }

  #msToFrame(): number {
    return FRAME_MS - ((this.#engine.elapsedMs() - this.#stopwatch.startMs) % FRAME_MS);
  }

  *#withDate(run: Run): Run<number> {
    yield* run;
    return this.now;
  }

  #tick(goal: Goal, length: TickLength | undefined, isAsync: boolean): Run<number> {
    const lengthMs = tickMs(length, this);
    const ms = Math.floor(lengthMs);
    if (ms === Infinity && goal === Goal.Tick) return this.#tickForEver(isAsync);
    const isWhole = goal === Goal.Jump || ms === lengthMs;
    const ns = isWhole ? 0 : Math.floor((lengthMs * NS_PER_MS) % NS_PER_MS);
    if (this.#engine.shared) return this.#move(goal, ms, ns, isAsync);
    return this.#move(goal, ms + this.#stopwatch.carry(ns), 0, isAsync);
  }

  #move(goal: Goal, ms: number, ns: number, isAsync: boolean): Run<number> {
    const onEnd = () => this.#schedule.runLoneIdle();
    return drive(this.#engine, { goal, ms, ns, style: Style.Tick, onEnd }, isAsync);
  }

  /** It would never get past an interval, so it is given the limit that `runAll` has. */
  *#tickForEver(isAsync: boolean): Run<number> {
    yield* runAll(this.#engine, isAsync);
    return yield* this.#move(Goal.Tick, Infinity, 0, isAsync);
  }

  *#runToLast(isAsync: boolean): Run<number> {
    const last = native.lastRemaining(this.#engine.id);
    if (last === null) return yield* this.#withDate(settle(this.#engine, isAsync));
    return yield* this.#move(Goal.Tick, last[0], last[1], isAsync);
  }
}
