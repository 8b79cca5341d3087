/**
 * A clock's armed timers, by the slot that the core knows each by.
 *
 * Once there are many, a plain timeout is packed into its callback and two numbers. Its handle can
 * then die young, which saves most of the timer's memory and of the garbage collector's time.
 */

import type { Callback, Timer } from "./timer.js";

/** Up to this many timers, packing would cost more than it saves. */
export const MANY = 2048;

export interface Packable extends Timer {
  /** Tells it from the other timers that have had its slot. */
  serial: number;
  delayMs: number;
}

/** Makes a timer again. It is given the low 32 bits of the serial. */
export interface Unpacker {
  unpack(callback: Callback, serial: number, delayMs: number): Packable;
}

const NO_NUMBERS = new Int32Array();

export class Slots {
  /** The slot that the next timer will have. */
  firstFree = 0;
  /** A timer, a packed one's callback or, in a free slot, the number of the next free one. */
  readonly #entries: (Timer | Callback | number)[] = [];
  /** For each slot that has a packed timer: its serial and its delay. */
  #numbers = NO_NUMBERS;
  #unpacker: Unpacker | undefined;

  /** The most timers that it has had at once. */
  get size(): number {
    return this.#entries.length;
  }

  add(timer: Timer): void {
    const entries = this.#entries;
    const slot = this.firstFree;
    this.firstFree = slot === entries.length ? slot + 1 : (entries[slot] as number);
    entries[slot] = timer;
    timer.slot = slot;
  }

  /** Lets go of a timer that has just been added. All that are packed have the same unpacker. */
  pack(timer: Packable, unpacker: Unpacker): void {
    const { slot, callback, serial, delayMs } = timer;
    if (2 * slot >= this.#numbers.length) {
      const grown = new Int32Array(4 * slot);
      grown.set(this.#numbers);
      this.#numbers = grown;
    }
    this.#entries[slot] = callback;
    this.#numbers[2 * slot] = serial;
    this.#numbers[2 * slot + 1] = delayMs;
    this.#unpacker = unpacker;
  }

  /** Holds an armed timer itself again, so that a change to it is not lost. */
  keepWhole(timer: Timer): void {
    this.#entries[timer.slot] = timer;
  }

  has(timer: Timer): boolean {
    const entry = this.#entries[timer.slot];
    if (typeof entry !== "function") return entry === timer;
    return entry === timer.callback && this.#numbers[2 * timer.slot] === serialOf(timer);
  }

  at(slot: number): Timer {
    const entry = this.#entries[slot] as Timer | Callback;
    if (typeof entry !== "function") return entry;
    const numbers = this.#numbers;
    const unpacker = this.#unpacker as Unpacker;
    const timer = unpacker.unpack(entry, numbers[2 * slot], numbers[2 * slot + 1]);
    timer.slot = slot;
    return timer;
  }

  free(slot: number): void {
    this.#entries[slot] = this.firstFree;
    this.firstFree = slot;
  }
}

const serialOf = (timer: Timer) => (timer as Packable).serial | 0;
