import { Rank } from "../pump.js";
import { throwUncaught } from "../real.js";
import { SeededRNG } from "../rng.js";
import { skipUntil } from "../skip.js";
import { describe } from "../times.js";
import { type Clock, VirtualClock } from "./clocks.js";
import { DeterministicScheduler } from "./scheduler.js";
import { TimerManager } from "./timers.js";
import { TraceRecorder } from "./trace.js";

export interface WarpConfig<Kind extends Clock = VirtualClock> {
  /** In milliseconds. By default 0. */
  initialTime?: number;
  /** By default 0. */
  seed?: number | bigint;
  recordTrace?: boolean;
  /** In place of a new `VirtualClock`; in production, a `SystemClock`. */
  clock?: Kind;
}

let runOn: <Result>(
  context: ExecutionContext<Clock>,
  start: () => Result,
) => Promise<Awaited<Result>>;

/** A clock, its timers and a random stream, which share nothing with any other. */
export class ExecutionContext<Kind extends Clock = VirtualClock> {
  readonly clock: Kind;
  readonly scheduler: DeterministicScheduler;
  readonly timers: TimerManager;
  readonly rng: SeededRNG;
  readonly trace: TraceRecorder;
  /** The tasks of the sleeps that were begun outside `warp`. */
  readonly #sleeps = new Set<number>();
  #isSkipping = false;
  #isInWarp = false;

  static {
    runOn = (context, start) => context.#run(start);
  }

  constructor({ initialTime = 0, seed = 0, recordTrace = false, clock }: WarpConfig<Kind> = {}) {
    this.clock = clock ?? (new VirtualClock(initialTime) as Clock as Kind);
    this.trace = new TraceRecorder(recordTrace);
    this.scheduler = new DeterministicScheduler(this.clock, this.trace);
    this.timers = new TimerManager(this.scheduler, this.clock);
    this.rng = new SeededRNG(seed);
  }

  random(): number {
    return this.rng.random();
  }

  /** On a virtual clock, time skips until the sleep is over, even outside `warp`. */
  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const id = this.timers.setTimeout(() => {
        this.#sleeps.delete(id);
        this.clock.engine.mainTaskWoke = true;
        resolve();
      }, ms);
      if (this.#isInWarp || !(this.clock instanceof VirtualClock)) return;
      this.#sleeps.add(id);
      if (!this.#isSkipping) this.#skipForSleeps();
    });
  }

  advanceBy(ms: number): void {
    this.#virtual().advanceBy(ms);
  }

  advanceTo(ms: number): void {
    this.#virtual().advanceTo(ms);
  }

  executeAll(): void {
    this.scheduler.executeAll();
  }

  #virtual(): VirtualClock {
    if (this.clock instanceof VirtualClock) return this.clock;
    throw new TypeError("the system clock cannot be advanced: it follows real time");
  }

  #skipForSleeps(): void {
    const { engine } = this.clock;
    const isOver = () => {
      // A reset takes sleeps away without ending them.
      if (engine.pending === 0) this.#sleeps.clear();
      this.#isSkipping = this.#sleeps.size > 0;
      return !this.#isSkipping;
    };
    this.#isSkipping = true;
    skipUntil(engine, isOver, Rank.Waiting).catch((error) => {
      throwUncaught(error);
      this.#skipForSleeps();
    });
  }

  async #run<Result>(start: () => Result): Promise<Awaited<Result>> {
    this.#isInWarp = true;
    this.clock.engine.mainTaskWoke = true;
    const result = (async () => await start())().finally(() => {
      this.#isInWarp = false;
      this.clock.engine.pump?.wake();
    });
    if (this.clock instanceof VirtualClock) {
      // It is awaited below, unless a timer throws first.
      result.catch(() => {});
      await skipUntil(this.clock.engine, () => !this.#isInWarp, Rank.Waiting);
    }
    return await result;
  }
}

/**
 * Runs `fn` on a private clock that skips whenever `fn` waits, and gives its result. No global is
 * patched. Timers that are still pending when it returns do not run; they stay on the context.
 */
export async function warp<Result, Kind extends Clock = VirtualClock>(
  fn: (context: ExecutionContext<Kind>) => Result,
  config?: WarpConfig<Kind>,
): Promise<Awaited<Result>> {
  if (typeof fn !== "function") throw new TypeError(`warp takes a function, not ${describe(fn)}`);
  const context = new ExecutionContext(config);
  return await runOn(context, () => fn(context));
}
