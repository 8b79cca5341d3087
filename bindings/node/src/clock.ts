/** What every clock can do, in nanoseconds and by the same laws as in the other languages. */

import { type Run, runNow, tick } from "./advance.js";
import { Engine } from "./engine.js";
import { native } from "./native.js";
import { Class, Goal } from "./protocol.js";
import { submit } from "./pump.js";
import { advanceUntil, type Condition } from "./skip.js";
import {
  type DateLike,
  type Duration,
  dateNs,
  describe,
  durationNs,
  optionalDurationNs,
  split,
} from "./times.js";
import { type ArmedTimer, armCallback, Interval, sleep, type WaitOptions } from "./waits.js";
import { Wall } from "./wall.js";

const CLASSES = { immediate: Class.Immediate, ordinary: Class.Ordinary, idle: Class.Idle };

export interface Hold extends Disposable {
  release(): void;
}

/** The engine behind a clock, or `undefined` for anything else. @internal */
export let engineOf: (clock: unknown) => Engine | undefined;

export class BaseClock {
  readonly #engine: Engine;

  static {
    engineOf = (clock) => (#engine in Object(clock) ? (clock as BaseClock).#engine : undefined);
  }

  /** @internal */
  constructor(engine: Engine) {
    this.#engine = engine;
  }

  /** Timeline time, which never goes back and which timers are armed on. */
  nowNs(): bigint {
    return this.#engine.nowNs();
  }

  /** The date that this process reads: now, plus its host's faults. */
  wallNs(): bigint {
    return this.#engine.wallNs();
  }

  /** A host's wall. With no host, the wall common to all. */
  wall(host?: string): Wall {
    return new Wall(this.#engine, host ?? "");
  }

  sleep(duration: Duration, options?: WaitOptions): Promise<void> {
    return sleep(this.#engine, (nowNs) => nowNs + durationNs(duration), options);
  }

  /** Sleeps until now reaches `deadline`. One in the past is due at once. */
  sleepUntil(deadline: DateLike, options?: WaitOptions): Promise<void> {
    return sleep(this.#engine, () => dateNs(deadline), options);
  }

  /** Sleeps until the date that this process reads reaches `date`. */
  sleepUntilWall(date: DateLike, options?: WaitOptions): Promise<void> {
    return new Wall(this.#engine, undefined).sleepUntil(date, options);
  }

  interval(period: Duration): Interval {
    return new Interval(this.#engine, durationNs(period));
  }

  /** Calls `callback` once, with its deadline. Timers with one deadline fire in order of class. */
  timerAt(
    deadline: DateLike,
    callback: (deadlineNs: bigint) => void,
    options?: { class?: keyof typeof CLASSES },
  ): ArmedTimer {
    const name = options?.class ?? "ordinary";
    if (!Object.hasOwn(CLASSES, name)) {
      throw new TypeError(
        `${describe(name)} is not a class of timer: use immediate, ordinary or idle`,
      );
    }
    const engine = this.#engine;
    return armCallback(engine, callback, (timer) =>
      engine.armAt(timer, dateNs(deadline), CLASSES[name]),
    );
  }

  /** Calls `callback` at now plus each whole period, with that planned time. */
  timerEvery(period: Duration, callback: (plannedNs: bigint) => void): ArmedTimer {
    const engine = this.#engine;
    return armCallback(engine, callback, (timer) => engine.armEvery(timer, durationNs(period)));
  }

  /** Moves now forward, stopping at each timer until all that it sets off, in any process, is done. */
  async advance(duration: Duration): Promise<void> {
    await submit(this.#engine, this.#move(Goal.By, durationNs(duration), true));
  }

  /** As `advance`. A time in the past leaves now alone. */
  async advanceTo(time: DateLike): Promise<void> {
    await submit(this.#engine, this.#move(Goal.To, dateNs(time), true));
  }

  /** Moves now forward in one leap. Overdue timers then fire once, late. */
  async suspend(duration: Duration): Promise<void> {
    await submit(this.#engine, this.#move(Goal.Suspend, durationNs(duration), true));
  }

  /** These three run callbacks but no promises, and fail if another process waits on this one's I/O. */
  advanceSync(duration: Duration): void {
    runNow(this.#move(Goal.By, durationNs(duration), false));
  }

  advanceToSync(time: DateLike): void {
    runNow(this.#move(Goal.To, dateNs(time), false));
  }

  suspendSync(duration: Duration): void {
    runNow(this.#move(Goal.Suspend, durationNs(duration), false));
  }

  /**
   * Skips until a promise settles or a predicate gives a truthy value, and gives that value. Fails
   * when `within` passes, or when a spawned program fails meanwhile.
   */
  async advanceUntil<Value>(
    condition: Condition<Value>,
    options?: { within?: Duration },
  ): Promise<Value> {
    return advanceUntil(this.#engine, condition, optionalDurationNs(options?.within));
  }

  /** Keeps time from moving, for as long as it takes, until released. */
  hold(): Hold {
    const hold = native.hold(this.#engine.id);
    this.#engine.holds ??= new Set();
    const holds = this.#engine.holds.add(hold);
    const release = () => {
      holds.delete(hold);
      native.release(hold);
    };
    return { release, [Symbol.dispose]: release };
  }

  /**
   * For an addon that links libtickline: `napi_get_value_external` gives a `tickline_clock *`,
   * which lasts as long as this value. Its timers fire in one order with JavaScript's.
   */
  external(): object {
    const external = native.external(this.#engine.id);
    this.#engine.follow();
    return external;
  }

  /** A new private clock with this one's now, seed and faults, and none of its timers. */
  copy(): BaseClock {
    return new BaseClock(Engine.copyOf(this.#engine));
  }

  #move(goal: Goal, timeNs: bigint, isAsync: boolean): Run {
    return tick(this.#engine, goal, ...split(timeNs), isAsync);
  }
}
