import { native, type Opaque } from "./native.js";
import { seedOf } from "./times.js";

/** tickline's generator, which gives the same stream in every language. Not for secrets. */
export class SeededRNG {
  #seed: bigint;
  /** Made by the first draw, which most contexts never ask for. */
  #rng: Opaque<"rng"> | undefined;

  constructor(seed: number | bigint = 0) {
    this.#seed = seedOf(seed);
  }

  /** From 0 up to, but not including, 1. */
  random(): number {
    this.#rng ??= native.newRng(this.#seed);
    return native.nextRandom(this.#rng);
  }

  setSeed(seed: number | bigint): void {
    this.#seed = seedOf(seed);
    this.#rng = undefined;
  }
}
