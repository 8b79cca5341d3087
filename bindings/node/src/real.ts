/** Node's own process and timers, whatever is faked later and whichever sandbox loaded us. */

import timers from "node:timers";
import vm from "node:vm";

/** The global object outside any sandbox. Jest gives each test file a copy of `process`. */
export const mainGlobal: typeof globalThis = vm.runInThisContext("globalThis");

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
