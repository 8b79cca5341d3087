/** Replaces a global object's time functions with a clock's, and puts them back. */

import timersModule = require("node:timers");
import timersPromises = require("node:timers/promises");

import { mainGlobal, real } from "../real.js";
import { SeededRNG } from "../rng.js";
import { describe } from "../times.js";
import type { FakeClock } from "./clock.js";
import { switchboard } from "./forwarders.js";
import type { Loose, Target } from "./target.js";

const ABSENT = Symbol("absent");
/** Assigning to these goes through a setter, or to a getter that has none. */
const MAY_BE_ACCESSORS = new Set(["performance", "scheduler"]);

/** Which of Node's modules follow the global. */
export interface Reach {
  timers: boolean;
  promises: boolean;
}

export class Patches {
  /** Each holder, name and earlier value in turn. One flat array keeps installing quick. */
  readonly #undo: unknown[] = [];
  #actions: (() => void)[] | undefined;

  replace(holder: Loose, name: string, value: unknown): void {
    this.#undo.push(holder, name, Object.hasOwn(holder, name) ? holder[name] : ABSENT);
    holder[name] = value;
  }

  /** As `replace`, for a property that may have a getter alone, as in jsdom. */
  redefine(holder: Loose, name: string, value: unknown): void {
    const before = Object.getOwnPropertyDescriptor(holder, name);
    if (before?.set || before?.writable) {
      this.replace(holder, name, value);
      return;
    }
    Object.defineProperty(holder, name, {
      value,
      configurable: true,
      enumerable: true,
      writable: true,
    });
    this.onRestore(() =>
      before ? Object.defineProperty(holder, name, before) : delete holder[name],
    );
  }

  onRestore(action: () => void): void {
    this.#actions ??= [];
    this.#actions.push(action);
  }

  restore(): void {
    const undo = this.#undo;
    while (undo.length > 0) {
      const value = undo.pop();
      const name = undo.pop() as string;
      const holder = undo.pop() as Loose;
      if (value === ABSENT) delete holder[name];
      else holder[name] = value;
    }
    for (const action of this.#actions ?? []) action();
  }
}

export function patchGlobals(
  patches: Patches,
  target: Target,
  clock: FakeClock,
  reach: Reach,
): void {
  const promises = () => clock.promises();
  for (const name of clock.methods) {
    const fake = (clock as Loose)[name];
    // Testing Library takes this property as the sign that timers are faked.
    fake.clock = clock;
    if (MAY_BE_ACCESSORS.has(name)) patches.redefine(target.global, name, fake);
    else patches.replace(target.holderOf(name), name, fake);

    if (reach.timers && name in timersModule) patches.replace(timersModule, name, fake);
    if (reach.promises && name in timersPromises && name !== "scheduler") {
      const { routes, faked } = switchboard();
      patches.replace(routes, name, promises);
      patches.replace(timersPromises, name, faked[name]);
    }
    if (name === "setTimeout" && target.global.AbortSignal?.timeout) {
      patches.replace(target.global.AbortSignal, "timeout", (delay: number) =>
        promises().abortSignalTimeout(delay),
      );
    }
    // `node:perf_hooks` exports the real object.
    if (name === "performance" && reach.timers && target.global === mainGlobal) {
      patches.replace(target.timers.performance as Loose, "now", fake.now);
    }
  }
}

export function patchRandom(patches: Patches, target: Target, seed: bigint): void {
  if (!target.global.Math)
    throw new ReferenceError("cannot take a seed: this global object has no Math");
  const rng = new SeededRNG(seed);
  patches.replace(target.global.Math, "random", () => rng.random());
}

export function checkTimeZone(timeZone: string): string {
  let canonical: string;
  try {
    canonical = new mainGlobal.Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone;
  } catch {
    canonical = "";
  }
  // Intl also takes an offset such as +05:00, which TZ does not.
  if (!/^[a-z]/i.test(canonical))
    throw new RangeError(`${describe(timeZone)} is not an IANA time zone, such as "Europe/Paris"`);
  if (!require("node:worker_threads").isMainThread) {
    throw new Error(
      "cannot set timeZone in a worker thread, which shares its process's zone\nhelp: under Vitest, use the forks or vmForks pool",
    );
  }
  return canonical;
}

export function patchTimeZone(patches: Patches, timeZone: string): void {
  patches.replace(real.process.env, "TZ", timeZone);
}
