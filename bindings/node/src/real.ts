/** Node's own process and timers, whatever is faked later and whichever sandbox loaded us. */

import { runInThisContext } from "node:vm";

// A default import would be copied, name by name, while the package loads.
import timers = require("node:timers");

/** The global object outside any sandbox. Jest gives each test file a copy of `process`. */
export const mainGlobal: typeof globalThis = runInThisContext("globalThis");

export const real = {
  process: mainGlobal.process,
  nextTick: mainGlobal.process.nextTick,
  queueMicrotask: mainGlobal.queueMicrotask,
  setImmediate: timers.setImmediate,
  clearImmediate: timers.clearImmediate,
  setTimeout: timers.setTimeout,
  clearTimeout: timers.clearTimeout,
  setInterval: timers.setInterval,
  clearInterval: timers.clearInterval,
};

/** Reports an error that has no caller to go to, as a real timer's would be. */
export function throwUncaught(error: unknown): void {
  real.nextTick(() => {
    throw error;
  });
}
