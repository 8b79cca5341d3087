import { runNow, tick } from "../advance.js";
import { Engine } from "../engine.js";
import { Goal } from "../protocol.js";
import { describe, msToNs, split } from "../times.js";

/** Every time here is in milliseconds, and may have a fraction. */
export function toNs(ms: number, what: string): bigint {
  if (Number.isFinite(ms)) return msToNs(ms);
  throw new TypeError(`${what} must be a finite number of milliseconds, not ${describe(ms)}`);
}

export abstract class Clock {
  /** @internal */
  readonly engine: Engine;

  /** @internal */
  constructor(engine: Engine) {
    this.engine = engine;
  }

  /** Milliseconds since the epoch. */
  now(): number {
    return this.engine.nowMs();
  }
}

/** A private timeline. Advancing it runs the tasks on the way. */
export class VirtualClock extends Clock {
  readonly #initialMs: number;

  constructor(initialMs = 0) {
    const isWhole = Number.isInteger(checkStart(initialMs));
    super(isWhole ? Engine.virtual(initialMs) : Engine.virtual(...split(msToNs(initialMs))));
    this.#initialMs = initialMs;
  }

  advanceBy(ms: number): void {
    runNow(tick(this.engine, Goal.By, ...split(toNs(ms, "an advance")), false));
  }

  /** A time in the past leaves the clock alone. */
  advanceTo(ms: number): void {
    runNow(tick(this.engine, Goal.To, ...split(toNs(ms, "a time")), false));
  }

  /** Starts a fresh timeline, without the tasks of the old one. By default, where this one started. */
  reset(ms = this.#initialMs): void {
    this.engine.restart(msToNs(checkStart(ms)));
  }
}

/** Real time, for running the same code in production. */
export class SystemClock extends Clock {
  constructor() {
    super(Engine.system());
  }
}

const EARLIEST_MS = Date.UTC(1678, 0);
/** From here on, a delay that is queued in milliseconds would start a fresh timeline. */
export const LATEST_MS = Date.UTC(2261, 0);

function checkStart(ms: number): number {
  if (typeof ms === "number" && ms >= EARLIEST_MS && ms < LATEST_MS) return ms;
  toNs(ms, "a start time");
  throw new RangeError(`a start time must be in the years 1678 to 2260, not at ${ms} ms`);
}
