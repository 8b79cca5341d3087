/** The clock of a service: a shared timeline under test, and the system clock in production. */

import { BaseClock } from "./clock.js";
import type { Engine } from "./engine.js";
import type { FakeMethod, Target } from "./fake/target.js";
import { native } from "./native.js";
import type { Realm } from "./realm.js";
import { NS_PER_MS } from "./times.js";

/** What reads or waits on time. Immediates and jobs stay real, since nobody here will tick. */
const TIME_FUNCTIONS: FakeMethod[] = [
  "setTimeout",
  "clearTimeout",
  "setInterval",
  "clearInterval",
  "Date",
  "hrtime",
  "performance",
  "Intl",
  "Temporal",
];

export class AttachedClock extends BaseClock {
  readonly kind: "system" | "attached";
  readonly #engine: Engine;
  readonly #install: () => { uninstall(): void };

  /** @internal */
  constructor(engine: Engine, realm: Realm, target: Target) {
    super(engine);
    this.#engine = engine;
    this.kind = native.isSystem(engine.id) ? "system" : "attached";
    const config = {
      toFake: TIME_FUNCTIONS,
      ignoreMissingTimers: true,
      shouldClearNativeTimers: true,
    };
    this.#install = () => realm.install(target, config, engine);
  }

  /** Timeline time in milliseconds. For the date, which faults move, see `wallNs`. */
  now(): number {
    return this.#engine.elapsedMs() + this.#engine.elapsedRestNs() / NS_PER_MS;
  }

  /** Puts `Date`, `setTimeout` and their kin on this clock. On the system clock, they already are. */
  install(): { uninstall(): void } & Disposable {
    const installed = this.kind === "system" ? undefined : this.#install();
    const uninstall = () => void installed?.uninstall();
    return { uninstall, [Symbol.dispose]: uninstall };
  }
}
