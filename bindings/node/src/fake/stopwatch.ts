/** Time since a fake clock was made: `hrtime` and `performance`. */

import type { Engine } from "../engine.js";
import { NS_PER_MS } from "../times.js";
import type { Loose } from "./target.js";

const NS_PER_SECOND = 1e9;

export class Stopwatch {
  /** Ticks move a private clock by whole milliseconds, as fake-timers does. This is the rest. */
  carriedNs = 0;
  startMs = 0;
  #startNs = 0;

  constructor(private readonly engine: Engine) {
    this.restart();
  }

  restart(): void {
    this.carriedNs = 0;
    this.startMs = this.engine.elapsedMs();
    this.#startNs = this.engine.elapsedRestNs();
  }

  /** Adds `ns` to what is carried, and takes out the whole milliseconds. */
  carry(ns: number): number {
    const total = this.carriedNs + ns;
    this.carriedNs = total % NS_PER_MS;
    return Math.floor(total / NS_PER_MS);
  }

  /** The date was set to a whole millisecond. The stopwatch itself must not go back. */
  dropCarry(): void {
    this.#startNs -= this.carriedNs;
    this.carriedNs = 0;
  }

  hrtime(since?: readonly number[]): [seconds: number, nanoseconds: number] {
    const ms = this.engine.elapsedMs() - this.startMs;
    let seconds = Math.floor(ms / 1000);
    let ns = (ms % 1000) * NS_PER_MS + this.engine.elapsedRestNs() - this.#startNs + this.carriedNs;
    if (Array.isArray(since)) {
      if (since[1] > NS_PER_SECOND)
        throw new TypeError("Number of nanoseconds can't exceed a billion");
      seconds -= since[0];
      ns -= since[1];
    }
    const spilled = Math.floor(ns / NS_PER_SECOND);
    return [seconds + spilled, ns - spilled * NS_PER_SECOND];
  }

  ns(): bigint {
    const [seconds, ns] = this.hrtime();
    return BigInt(seconds) * BigInt(NS_PER_SECOND) + BigInt(ns);
  }

  ms(): number {
    const [seconds, ns] = this.hrtime();
    return seconds * 1000 + ns / NS_PER_MS;
  }
}

class FakePerformanceEntry {
  constructor(
    public name: string,
    public entryType: string,
    public startTime: number,
    public duration: number,
  ) {}

  toJSON(): string {
    return JSON.stringify({ ...this });
  }
}

const stubsByPerformance = new WeakMap<object, Loose>();

/** Everything that the real `performance` has, doing nothing. */
function stubsFor(realPerformance: object): Loose {
  const prototype = Object.getPrototypeOf(realPerformance);
  const stubs = Object.create(prototype);
  const define = (name: string, value: unknown) =>
    Object.defineProperty(stubs, name, {
      value,
      configurable: true,
      enumerable: true,
      writable: true,
    });
  for (const name in realPerformance) define(name, () => {});
  for (const name of Object.getOwnPropertyNames(prototype ?? {})) {
    if (!(name in {})) define(name, () => {});
  }
  for (const name of ["getEntries", "getEntriesByName", "getEntriesByType"]) define(name, () => []);
  define("mark", (name: string) => new FakePerformanceEntry(name, "mark", 0, 0));
  define("measure", (name: string) => new FakePerformanceEntry(name, "measure", 0, 100));
  stubsByPerformance.set(realPerformance, stubs);
  return stubs;
}

export function fakePerformance(
  real: object | undefined,
  stopwatch: Stopwatch,
  timeOrigin: number,
) {
  const fake = real ? Object.create(stubsByPerformance.get(real) ?? stubsFor(real)) : {};
  fake.now = () => stopwatch.ms();
  fake.timeOrigin = timeOrigin;
  return fake;
}
