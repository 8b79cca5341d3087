import { native, type Opaque } from "../native.js";
import { seedOf } from "../times.js";

/** tickline's generator, which gives the same stream in every language. Not for secrets. */
export class SeededRNG {
  #rng: Opaque<"rng">;

  constructor(seed: number | bigint = 0) {
    this.#rng = native.newRng(seedOf(seed));
  }

  /** From 0 up to, but not including, 1. */
  random(): number {
    return native.nextRandom(this.#rng);
  }

  setSeed(seed: number | bigint): void {
    this.#rng = native.newRng(seedOf(seed));
  }
}
