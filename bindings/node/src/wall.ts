/** Faults in the date that a host reads. They never move now, nor a timer. */

import type { Engine } from "./engine.js";
import { type FaultArguments, native } from "./native.js";
import type { Timer } from "./timer.js";
import {
  type DateLike,
  type Duration,
  dateNs,
  describe,
  durationNs,
  optionalDurationNs,
  seedOf,
} from "./times.js";
import { type ArmedTimer, armCallback, type WaitOptions, wait } from "./waits.js";

export interface UndoOptions {
  /** Undoes this fault, and no other, after this much time. */
  undoAfter?: Duration;
}

export interface ShiftOptions extends UndoOptions {
  /** Spreads the change evenly over this much time, which must be at least twice the change. */
  slew?: Duration;
}

export interface JitterOptions extends UndoOptions {
  /** How long each draw lasts. */
  every: Duration;
  /** By default, derived from the timeline's seed and the host's name. */
  seed?: number | bigint;
}

/** An offset, or a range with both ends included. Without `high`, the offset is `low`. */
export interface JitterChoice {
  low: Duration;
  high?: Duration;
  weight?: number;
}

/** Refuses a misspelt option, which would otherwise leave a test running without its fault. */
function checked<Options extends object>(options: Options, names: string[]): Options {
  const unknown =
    typeof options === "object"
      ? Object.keys(options).find((name) => !names.includes(name))
      : options;
  if (unknown === undefined) return options;
  throw new TypeError(
    `${describe(unknown)} is not an option of this fault, which takes { ${names.join(", ")} }`,
  );
}

export class Wall {
  readonly #engine: Engine;
  readonly #host: string | undefined;

  /** @internal */
  constructor(engine: Engine, host: string | undefined) {
    this.#engine = engine;
    this.#host = host;
  }

  /** The date that this host reads, in nanoseconds since the epoch. */
  nowNs(): bigint {
    return native.wallNs(this.#engine.id, this.#host);
  }

  /** Adds this much, plus or minus, to the offset. */
  jump(by: Duration, options: ShiftOptions = {}): void {
    this.#shift("jump", durationNs(by), options);
  }

  /** The jump that puts the wall, less its jitter, at this date. */
  set(date: DateLike, options: ShiftOptions = {}): void {
    this.#shift("set", dateNs(date), options);
  }

  /** Changes the offset at this rate: parts per million, or text such as `"+300ppm"`. 0 ends it. */
  drift(rate: number | string, options: UndoOptions = {}): void {
    const given = typeof rate === "string" ? { text: rate } : { ppm: rate };
    this.#apply({ kind: "drift", ...given }, checked(options, ["undoAfter"]));
  }

  /** Adds an offset drawn again each period from up to four choices, or text such as `"-80ms:80ms"`. */
  jitter(choices: string | JitterChoice[], options: JitterOptions): void;
  /** Removes the jitter. */
  jitter(off: "off"): void;
  jitter(choices: string | JitterChoice[], options: Partial<JitterOptions> = {}): void {
    const { every, seed } = checked(options, ["every", "seed", "undoAfter"]);
    const toNs = ({ low, high = low, weight = 1 }: JitterChoice) => ({
      low: durationNs(low),
      high: durationNs(high),
      weight,
    });
    const given = Array.isArray(choices) ? { choices: choices.map(toNs) } : { text: choices };
    const ns = optionalDurationNs(every);
    this.#apply(
      { kind: "jitter", ...given, ns, seed: seed === undefined ? undefined : seedOf(seed) },
      options,
    );
  }

  /** Announces a leap second for the next UTC midnight, or calls it off. Only on the common wall. */
  leap(kind: "insert" | "delete" | "off"): void {
    this.#apply({ kind: "leap", text: kind }, {});
  }

  /** Clears this host's faults or, on the common wall, every fault on every host. */
  reset(): void {
    this.#apply({ kind: "reset" }, {});
  }

  /** Applies a fault written as on the command line, such as `"jump +6s --slew 20s"`. */
  apply(fault: string): void {
    this.#apply({ kind: "text", text: fault }, {});
  }

  /** Waits until this wall reaches the date, whether by time, step or drift. */
  sleepUntil(date: DateLike, options?: WaitOptions): Promise<void> {
    return wait(this.#engine, (timer) => this.#arm(timer, date), options);
  }

  /** Calls `callback` when this wall reaches the date. */
  timerAt(date: DateLike, callback: () => void): ArmedTimer {
    return armCallback(this.#engine, callback, (timer) => this.#arm(timer, date));
  }

  #arm(timer: Timer, date: DateLike): void {
    // A fault can end the wait while no advance is under way.
    const engine = this.#engine.follow();
    const wallNs = dateNs(date);
    native.armAtWall(engine.id, engine.slots.firstFree, this.#host, wallNs);
    engine.adopt(timer);
  }

  #shift(kind: "jump" | "set", ns: bigint, options: ShiftOptions): void {
    const { slew } = checked(options, ["slew", "undoAfter"]);
    this.#apply({ kind, ns, slewNs: optionalDurationNs(slew) }, options);
  }

  #apply(fault: FaultArguments, { undoAfter }: UndoOptions): void {
    native.applyFault(this.#engine.id, this.#host, {
      ...fault,
      undoAfterNs: optionalDurationNs(undoAfter),
    });
    this.#engine.forgetReadings();
  }
}
