/** Sleeps, intervals and callback timers on a clock. */

import type { Engine } from "./engine.js";
import { firedDeadlineNs, native } from "./native.js";
import { Timer } from "./timer.js";
import { describe } from "./times.js";

export interface WaitOptions {
  /** Aborting it abandons the wait, which rejects with an `AbortError`. */
  signal?: AbortSignal;
}

export interface ArmedTimer extends Disposable {
  /** Harmless when late or repeated. */
  cancel(): void;
}

export function armCallback(
  engine: Engine,
  callback: (deadlineNs: bigint) => void,
  arm: (timer: Timer) => void,
): ArmedTimer {
  if (typeof callback !== "function")
    throw new TypeError(`${describe(callback)} is not a callback`);
  const timer = new Timer(() => callback(firedDeadlineNs[0]));
  arm(timer);
  const cancel = () => engine.cancel(timer);
  return { cancel, [Symbol.dispose]: cancel };
}

/** The error that Node's own promise timers give. */
export function abortError(signal: AbortSignal): Error {
  const error = new Error("The operation was aborted", { cause: signal.reason });
  return Object.assign(error, { name: "AbortError", code: "ABORT_ERR" });
}

export function wait(
  engine: Engine,
  arm: (timer: Timer) => void,
  options?: WaitOptions,
): Promise<void> {
  return new Promise((resolve, reject) => {
    const signal = options?.signal;
    if (signal === undefined) return arm(new Timer(resolve));
    if (signal.aborted) throw abortError(signal);
    let hasEnded = false;
    const timer = new Timer(() => {
      hasEnded = true;
      signal.removeEventListener("abort", abandon);
      resolve();
    });
    const abandon = () => {
      engine.cancel(timer);
      reject(abortError(signal));
    };
    arm(timer);
    if (!hasEnded) signal.addEventListener("abort", abandon, { once: true });
  });
}

/** A deadline that has come needs no advance. */
export function sleep(
  engine: Engine,
  deadlineFrom: (nowNs: bigint) => bigint,
  options?: WaitOptions,
): Promise<void> {
  const arm = (timer: Timer) => {
    const nowNs = engine.nowNs();
    const deadlineNs = deadlineFrom(nowNs);
    if (deadlineNs > nowNs) engine.armAt(timer, deadlineNs);
    else timer.run();
  };
  return wait(engine, arm, options);
}

/**
 * Due at its start plus each whole period. A consumer that falls behind gets the first tick that
 * it missed, then the next one still in the future.
 */
export class Interval implements AsyncIterable<bigint> {
  readonly #engine: Engine;
  readonly #periodNs: bigint;
  #plannedNs: bigint;

  /** @internal */
  constructor(engine: Engine, periodNs: bigint) {
    const nowNs = engine.nowNs();
    this.#engine = engine;
    this.#periodNs = periodNs;
    this.#plannedNs = native.nextTickNs(nowNs, periodNs, nowNs);
  }

  /** Waits for the next tick, and gives its planned time. An aborted wait loses no tick. */
  async tick(options?: WaitOptions): Promise<bigint> {
    const engine = this.#engine;
    const plannedNs = this.#plannedNs;
    await sleep(engine, () => plannedNs, options);
    this.#plannedNs = native.nextTickNs(plannedNs, this.#periodNs, engine.nowNs());
    return plannedNs;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<bigint, never> {
    for (;;) yield await this.tick();
  }
}
