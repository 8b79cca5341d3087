import { native } from "../native.js";
import type { Callback } from "../timer.js";
import { type Clock, toNs } from "./clocks.js";
import type { DeterministicScheduler } from "./scheduler.js";

const SHORTEST_PERIOD_MS = 1;

/** Timeouts and intervals, as macro tasks. */
export class TimerManager {
  readonly #scheduler: DeterministicScheduler;
  readonly #clock: Clock;
  /** A timer's id is that of its first task. An interval moves on to others. */
  readonly #intervalTasks = new Map<number, number>();

  constructor(scheduler: DeterministicScheduler, clock: Clock) {
    this.#scheduler = scheduler;
    this.#clock = clock;
  }

  /** A negative delay counts as 0. */
  setTimeout(callback: Callback, delayMs = 0, ...args: unknown[]): number {
    const run = args.length === 0 ? callback : () => callback(...args);
    return this.#scheduler.scheduleAfter(delayMs, run, callback);
  }

  /** Due at now plus each whole period. A period of 0 or less counts as 1 ms. */
  setInterval(callback: Callback, periodMs = 0, ...args: unknown[]): number {
    const { engine } = this.#clock;
    const periodNs = toNs(periodMs <= 0 ? SHORTEST_PERIOD_MS : periodMs, "a period");
    let plannedNs = engine.nowNs();
    const scheduleNext = () => {
      plannedNs = native.nextTickNs(plannedNs, periodNs, engine.nowNs());
      return this.#scheduler.scheduleAt(plannedNs, fire, callback);
    };
    const fire = () => {
      this.#intervalTasks.set(id, scheduleNext());
      callback(...args);
    };
    const id = scheduleNext();
    return id;
  }

  /** Harmless when late or repeated. */
  clearTimeout(id: number): void {
    this.#scheduler.cancelTask(this.#intervalTasks.get(id) ?? id);
    this.#intervalTasks.delete(id);
  }

  clearInterval(id: number): void {
    this.clearTimeout(id);
  }
}
