import { type Callback, Timer } from "../timer.js";
import type { Kind, Schedule } from "./schedule.js";

export const CLEARED = -1;

/** What `setTimeout`, `setInterval` and `setImmediate` return in Node. */
export class Handle extends Timer {
  readonly #schedule: Schedule;
  /** @internal */ declare kind: Kind;
  /** @internal */ declare serial: number;
  /** @internal `CLEARED` once it has been. */
  declare delayMs: number;

  /** @internal */
  constructor(
    schedule: Schedule,
    kind: Kind,
    callback: Callback,
    delayMs: number,
    serial: number,
    args?: unknown[],
    context?: null,
  ) {
    super(callback, args, context);
    this.#schedule = schedule;
    this.kind = kind;
    this.serial = serial;
    this.delayMs = delayMs;
  }

  /** @internal */
  belongsTo(schedule: Schedule): boolean {
    return this.#schedule === schedule;
  }

  ref(): this {
    this.#schedule.engine.setRefed(this, true);
    return this;
  }

  unref(): this {
    this.#schedule.engine.setRefed(this, false);
    return this;
  }

  hasRef(): boolean {
    return this.refed;
  }

  /** Starts its delay again, even if it has fired, unless it has been cleared. */
  refresh(): this {
    if (this.delayMs !== CLEARED) this.#schedule.rearm(this);
    return this;
  }

  close(): this {
    this.#schedule.cancel(this);
    return this;
  }

  [Symbol.dispose](): void {
    this.close();
  }

  [Symbol.toPrimitive](): number {
    return this.#schedule.idOf(this);
  }
}
