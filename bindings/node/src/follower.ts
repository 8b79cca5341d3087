/** Runs timers whose time comes from elsewhere: the machine, another process, or a C library. */

import type { Engine } from "./engine.js";
import { ints, native } from "./native.js";
import { Int } from "./protocol.js";
import { real, throwUncaught } from "./real.js";

/** A pending timer must fire even if nothing else refers to its clock. */
const awaited = new Set<Follower>();

export class Follower {
  readonly #engine: Engine;
  readonly #keepsProcessAlive: boolean;
  isRefed = false;
  #isServing = false;

  constructor(engine: Engine, keepsProcessAlive: boolean) {
    this.#engine = engine;
    this.#keepsProcessAlive = keepsProcessAlive;
    Follower.#listen(engine.id, new WeakRef(this));
  }

  /** The addon holds these closures for as long as the clock lives, so they must not hold it. */
  static #listen(id: number, weak: WeakRef<Follower>): void {
    native.follow(
      id,
      { hasRef: () => weak.deref()?.isRefed ?? false },
      () => weak.deref()?.wake(),
      () => weak.deref()?.fire(),
    );
  }

  timersChanged(): void {
    const { id, pending, unrefed } = this.#engine;
    if (!this.#keepsProcessAlive) return;
    if (pending > 0) awaited.add(this);
    else awaited.delete(this);
    if (this.isRefed === pending > unrefed) return;
    this.isRefed = pending > unrefed;
    native.keepAlive(id, this.isRefed);
  }

  /** Each timer has an immediate of its own, so that its promises come before the next. */
  wake(): void {
    if (this.#isServing) return;
    this.#isServing = true;
    real.setImmediate(this.#serve);
  }

  /** Runs the timer that the addon has left in the registers. */
  fire(): void {
    const engine = this.#engine;
    const wasTicking = engine.ticking;
    engine.ticking = true;
    try {
      engine.take(ints[Int.Item]).run();
      engine.jobs.run();
    } catch (error) {
      throwUncaught(error);
    }
    engine.ticking = wasTicking;
  }

  readonly #serve = (): void => {
    this.#isServing = false;
    // An advance of our own takes what is due in its turn.
    if (this.#engine.pump?.isRunning) return;
    try {
      native.takeDue(this.#engine.id);
    } catch (error) {
      // The timeline is lost, so the timers would wait for ever.
      if (this.#engine.pending > 0) throwUncaught(error);
      if (this.isRefed) native.keepAlive(this.#engine.id, false);
      return;
    }
    if (ints[Int.Item] < 0) return;
    this.fire();
    this.wake();
  };
}
