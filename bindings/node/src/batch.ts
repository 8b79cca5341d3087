/**
 * The real immediates in which an async advance takes its steps.
 *
 * Node drains promises and ticks between immediates, so many queued at once settle as well as many
 * turns of the loop, at a sixth of the cost. But they would overtake an immediate of the program's.
 */

import { ints } from "./native.js";
import { Int } from "./protocol.js";
import { real } from "./real.js";

/** Enough for the whole of a short advance. */
const SMALLEST_BATCH = 6;
const LARGEST_BATCH = 384;

/** Node keeps immediates in a linked list. If that ever changes, each seems to have neighbours. */
interface Linked extends NodeJS.Immediate {
  _idlePrev?: unknown;
  _idleNext?: unknown;
}

const nothing = () => {};

export class Batch {
  /** How many of its immediates have yet to run. */
  left = 0;
  #size = 0;
  /** The size from which the next one grows. */
  #grown = 0;
  #last: Linked | undefined;
  /** Queued for the next turn, to show what else is. */
  #marker: Linked | undefined;
  readonly #onImmediate: () => void;

  constructor(onStep: () => void) {
    this.#onImmediate = () => {
      ints[Int.OwnImmediates]--;
      if (--this.left === 0) this.#dropMarker();
      onStep();
    };
  }

  /** Whether the immediate that is running is the first since the loop polled. */
  get hasJustBegun(): boolean {
    return this.left === this.#size - 1;
  }

  /** Whether it is the last of several, which takes no step: it can no longer see what is queued. */
  get hasJustEnded(): boolean {
    return this.left === 0 && this.#size > 1;
  }

  /** Queues one immediate or, if it `mayGrow`, more than last time. */
  queue(mayGrow: boolean, mayOvertake: boolean): void {
    const first: Linked = real.setImmediate(this.#onImmediate);
    const grows = mayGrow && (mayOvertake || first._idlePrev === null);
    this.#size = grows ? Math.min(Math.max(this.#grown * 4, SMALLEST_BATCH), LARGEST_BATCH) : 1;
    this.#grown = this.#size;
    this.#last = first;
    for (this.left = 1; this.left < this.#size; this.left++)
      this.#last = real.setImmediate(this.#onImmediate);
    ints[Int.OwnImmediates] += this.left;
  }

  /** Whether it is sure, in the middle of several, that no other immediate is queued. */
  isAlone(): boolean {
    if (this.left === 0) return false;
    // It keeps nothing alive, so Node does not count it.
    this.#marker ??= real.setImmediate(nothing).unref() as Linked;
    const { _idlePrev, _idleNext } = this.#marker;
    return _idlePrev === null && _idleNext === null && this.#last?._idleNext === null;
  }

  /** The next one starts small again. */
  rest(): void {
    this.#dropMarker();
    this.#grown = 0;
  }

  #dropMarker(): void {
    if (this.#marker !== undefined) real.clearImmediate(this.#marker);
    this.#marker = undefined;
  }
}
