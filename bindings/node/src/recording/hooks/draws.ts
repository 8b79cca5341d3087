/** Random numbers, ids and bytes. The real function runs in a replay too, and checks its arguments. */

import crypto from "node:crypto";

import type { Callback } from "../../timer.js";
import { openSession, outside, type Session } from "../session.js";
import { bytesOf } from "../values.js";
import type { Hook } from "./layer.js";

type Draw = (session: Session, drawn: never, args: unknown[]) => unknown;

const value =
  (source: string): Draw =>
  (session, drawn) =>
    session.draw(source, () => drawn);

const fill: Draw = (session, target: ArrayBufferView & { BYTES_PER_ELEMENT?: number }, args) => {
  const [, offset = 0, size = Number.POSITIVE_INFINITY] = args as number[];
  const unit = target.BYTES_PER_ELEMENT ?? 1;
  const filled = bytesOf(target).subarray(offset * unit, (offset + size) * unit);
  session.drawBytes("crypto.randomBytes", filled);
  return target;
};

const whole: Draw = (session, target) => fill(session, target, []);

const drawing = (draw: Draw) => (real: Callback) =>
  function (this: unknown, ...args: unknown[]) {
    const session = openSession();
    if (session === undefined) return real.apply(this, args);
    return draw(session, outside(() => real.apply(this, args)) as never, args);
  };

/** The form with a callback draws at once, and calls back in a recorded turn. */
const callingBack = (drawNow: (real: Callback) => Callback) => (real: Callback) => {
  const draw = drawNow(real);
  return (...args: unknown[]) => {
    const callback = args.at(-1);
    if (openSession() === undefined) return real(...args);
    if (typeof callback !== "function") return draw(...args);
    const drawn = draw(...args.slice(0, -1));
    setImmediate(() => callback(null, drawn));
    return undefined;
  };
};

export function hookDraws(hook: Hook): void {
  const uuid = drawing(value("crypto.randomUUID"));
  hook(Math, "random", drawing(value("Math.random")));
  hook(crypto, "randomUUID", uuid);
  hook(crypto, "randomInt", callingBack(drawing(value("crypto.randomInt"))));
  hook(crypto, "randomBytes", callingBack(drawing(whole)));
  hook(crypto, "randomFillSync", drawing(fill));
  hook(
    crypto,
    "randomFill",
    callingBack(() => crypto.randomFillSync),
  );
  for (const web of [crypto.webcrypto, globalThis.crypto]) {
    hook(web, "randomUUID", uuid);
    hook(web, "getRandomValues", drawing(whole));
  }
}
