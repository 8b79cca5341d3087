/** What a global object offers to be faked. */

import { real } from "../real.js";
import type { Callback } from "../timer.js";

// biome-ignore lint/suspicious/noExplicitAny: any object can stand in for the global one.
export type Loose = Record<PropertyKey, any>;

const STANDARD = ["setTimeout", "clearTimeout", "setInterval", "clearInterval", "Date"] as const;
const OPTIONAL = [
  "setImmediate",
  "clearImmediate",
  "hrtime",
  "nextTick",
  "performance",
  "requestAnimationFrame",
  "queueMicrotask",
  "cancelAnimationFrame",
  "requestIdleCallback",
  "cancelIdleCallback",
  "Intl",
  "Temporal",
  "scheduler",
] as const;

/** The name of something that can be faked. */
export type FakeMethod = (typeof STANDARD)[number] | (typeof OPTIONAL)[number];

/** The real functions and objects, as they were before anything was faked. */
export type Timers = Pick<typeof globalThis, (typeof STANDARD)[number]> &
  Partial<
    Pick<
      typeof globalThis,
      "setImmediate" | "clearImmediate" | "queueMicrotask" | "performance" | "Intl"
    >
  > &
  Partial<Pick<NodeJS.Process, "hrtime" | "nextTick">> &
  Partial<Record<FakeMethod, unknown>>;

export class Target {
  readonly timers: Timers;
  /** The names in `timers` that the global really has. */
  readonly present: FakeMethod[];
  /** Node's timers are objects; a browser's are numbers. */
  readonly handlesAreObjects: boolean;

  constructor(readonly global: Loose) {
    if (typeof global?.Date !== "function") {
      throw new TypeError("cannot fake timers on a global object that has no Date");
    }
    const timers: Loose = {};
    for (const name of STANDARD) timers[name] = global[name];
    for (const name of OPTIONAL) {
      const value = this.holderOf(name)?.[name];
      if (isFakeable(name, value)) timers[name] = value;
    }
    this.timers = timers as Timers;
    this.present = Object.keys(timers).filter((name) => timers[name]) as FakeMethod[];
    this.handlesAreObjects = global.setTimeout === real.setTimeout || givesObjects(global);
  }

  holderOf(name: string): Loose {
    return name === "hrtime" || name === "nextTick" ? this.global.process : this.global;
  }

  callReal(name: FakeMethod, ...args: unknown[]): unknown {
    return (this.timers[name] as Callback | undefined)?.apply(this.global, args);
  }
}

function givesObjects(global: Loose): boolean {
  const probe = global.setTimeout?.(() => {}, 0);
  if (probe !== undefined) global.clearTimeout?.(probe);
  return typeof probe === "object";
}

function isFakeable(name: FakeMethod, value: Loose | undefined): boolean {
  if (name === "Temporal") return Boolean(value?.Now);
  if (name === "scheduler") return typeof value?.postTask === "function";
  return name === "performance" || name === "Intl" ? Boolean(value) : typeof value === "function";
}
