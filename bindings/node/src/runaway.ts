/** Names the callback behind an endless run of timers or jobs, and where it was armed. */

import type { Callback, Timer } from "./timer.js";

/** Stacks are costly, so they are taken only during this many firings before the limit. */
const TRACED_FIRINGS = 32;

interface Site {
  kind: string;
  callback: Callback;
  stack?: string;
}

export class Watchdog {
  /** Whether whatever is armed now should be passed to `trace`. */
  tracing = false;
  #sites: WeakMap<Timer, Site> | undefined;
  #latest: Site | undefined;

  constructor(public limit: number) {}

  /** Notes where `timer` is being armed, leaving out the frames from `api` inwards. */
  trace(timer: Timer, kind: string, api: Callback, callback = timer.callback): void {
    const site = { kind, callback };
    Error.captureStackTrace(site, api);
    this.#sites ??= new WeakMap();
    this.#sites.set(timer, site);
    if (this.tracing) this.#latest = site;
  }

  /** Called before each firing, with the number so far. */
  approach(fired: number): void {
    if (fired >= this.limit - TRACED_FIRINGS) this.tracing = true;
  }

  /** The error for a run in which `last` was the last to fire. */
  error(last: Timer): Error {
    const error = new Error(
      `Aborting after running ${this.limit} timers, assuming an infinite loop!`,
    );
    const site = this.#sites?.get(last) ??
      this.#latest ?? { kind: "Timer", callback: last.callback };
    const frames = (site.stack ?? error.stack ?? "").split("\n").slice(1);
    const culprit = `${site.kind} - ${site.callback.name || "anonymous"}`;
    error.stack = [String(error), culprit, ...frames].join("\n");
    return error;
  }

  rest(): void {
    this.tracing = false;
    this.#latest = undefined;
  }
}
