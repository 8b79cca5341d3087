/**
 * Puts `node:timers/promises` on a clock, for code that imported it before the clock was installed.
 *
 * A named import keeps the function that it saw, unless every built-in module is synced again, which
 * is slow and also publishes whatever else is mocked at the time. So that is done once, with
 * forwarders that call Node's own functions whenever no clock is installed.
 */

import { syncBuiltinESMExports } from "node:module";

import timersPromises = require("node:timers/promises");

import type { Callback } from "../timer.js";
import type { Loose } from "./target.js";

const NAMES = ["setTimeout", "setImmediate", "setInterval"] as const;
/** Shared by every copy of this file in the thread. Jest loads one for each test file. */
const SWITCHBOARD = Symbol.for("tickline.switchboard");

export interface Switchboard {
  /** Where each forwarder sends its calls, while a clock is installed. */
  routes: Partial<Record<string, () => Loose>>;
  /** What the module exports while a clock is installed. */
  faked: Loose;
}

export function switchboard(): Switchboard {
  const exported: Loose = timersPromises;
  if (exported[SWITCHBOARD]) return exported[SWITCHBOARD];
  const board: Switchboard = {
    routes: { setTimeout: undefined, setImmediate: undefined, setInterval: undefined },
    faked: {},
  };
  for (const name of NAMES) {
    const original: Callback = exported[name];
    const forward = (...args: unknown[]) =>
      board.routes[name]?.()[name](...args) ?? original(...args);
    exported[name] = Object.defineProperty(forward, "name", { value: name });
    board.faked[name] = forward.bind(undefined);
  }
  // These call Node's functions directly, not through the module.
  const scheduler: Loose = Object.getPrototypeOf(timersPromises.scheduler);
  const { wait, yield: realYield } = scheduler;
  scheduler.wait = function (delay: number, options: unknown) {
    return (
      board.routes.setTimeout?.().setTimeout(delay, undefined, options) ??
      wait.call(this, delay, options)
    );
  };
  scheduler.yield = function () {
    return board.routes.setImmediate?.().setImmediate() ?? realYield.call(this);
  };
  Object.defineProperty(exported, SWITCHBOARD, { value: board });
  syncBuiltinESMExports();
  return board;
}
