/** Timers. A program gets Node's own handles, which in a replay never fire by themselves. */

import { AsyncResource } from "node:async_hooks";
import timers from "node:timers";
import timersPromises from "node:timers/promises";
import { promisify } from "node:util";

import type { Loose } from "../../fake/target.js";
import { real as node } from "../../real.js";
import type { Callback } from "../../timer.js";
import { abortError } from "../../waits.js";
import { openSession, outside, type Session } from "../session.js";
import type { Hook } from "./layer.js";

type Kind = "setTimeout" | "setInterval" | "setImmediate";
interface WaitOptions {
  signal?: AbortSignal;
  ref?: boolean;
}

const LONGEST_MS = 2 ** 31 - 1;

/** A timeout may be cleared by its number. */
const keyOf = (handle: unknown) =>
  typeof handle === "object" && !(Symbol.toPrimitive in Object(handle)) ? handle : Number(handle);

function cancel(handle: unknown): void {
  openSession()?.timers.get(keyOf(handle))?.();
}

function start(session: Session, kind: Kind, set: Callback, run: Callback, delay: unknown): Loose {
  const given = Number(delay);
  const delayMs = kind === "setImmediate" ? 0 : given >= 1 && given <= LONGEST_MS ? given : 1;
  const repeats = kind === "setInterval";
  let id = 0;
  const fire = () => {
    if (!repeats) session.timers.delete(key);
    session.fire(id);
    run.call(handle);
  };
  const arm = () => {
    id = session.arm(kind, delayMs, repeats, fire);
    session.timers.set(key, () => {
      session.timers.delete(key);
      session.cancel(id);
    });
  };
  // It is set outside the session, in case another of our hooks is below.
  const bound = inThisContext(fire);
  const handle = outside(() =>
    (session.isReplay ? node[kind] : set)(bound, delay as number),
  ) as Loose;
  const key = keyOf(handle);
  if (session.isReplay) {
    if (kind === "setImmediate") node.clearImmediate(handle as NodeJS.Immediate);
    else node.clearTimeout(handle as NodeJS.Timeout);
  }
  arm();
  if (typeof handle === "object") followMethods(session, handle, arm);
  return handle;
}

function inThisContext(callback: () => void): () => void {
  const context = new AsyncResource("TicklineRecord");
  return () => context.runInAsyncScope(callback);
}

function followMethods(session: Session, handle: Loose, arm: () => void): void {
  for (const name of ["close", Symbol.dispose, "refresh"]) {
    const method = handle[name];
    if (typeof method !== "function") continue;
    const value = () => {
      cancel(handle);
      if (name === "refresh" && openSession() === session) arm();
      return method.call(handle);
    };
    Object.defineProperty(handle, name, { value, configurable: true, writable: true });
  }
}

const setting = (kind: Kind) => (real: Callback) => {
  const set = (...args: unknown[]) => {
    const session = openSession();
    const [callback, ...rest] = args;
    if (session === undefined || typeof callback !== "function") return real(...args);
    const delay = kind === "setImmediate" ? undefined : rest.shift();
    function run(this: unknown) {
      (callback as Callback).apply(this, rest);
    }
    return start(session, kind, real, run, delay);
  };
  if (kind === "setInterval") return set;
  const value = (...args: unknown[]) => (timersPromises[kind] as Callback)(...args);
  return Object.defineProperty(set, promisify.custom, { value });
};

const clearing = (real: Callback) => (handle: unknown) => {
  cancel(handle);
  return real(handle);
};

function wait(kind: Kind, delay: unknown, value: unknown, { signal, ref }: WaitOptions = {}) {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) throw abortError(signal);
    const onAbort = () => {
      (kind === "setImmediate" ? timers.clearImmediate : timers.clearTimeout)(handle);
      reject(abortError(signal as AbortSignal));
    };
    const onDue = () => {
      signal?.removeEventListener("abort", onAbort);
      resolve(value);
    };
    const handle = (timers[kind] as Callback)(onDue, delay) as NodeJS.Timeout & NodeJS.Immediate;
    if (ref === false) handle.unref();
    signal?.addEventListener("abort", onAbort, { once: true });
  });
}

async function* ticks(delay: number, value: unknown, { signal, ref }: WaitOptions = {}) {
  let due = 0;
  let wake = () => {};
  const onAbort = () => wake();
  const handle = timers.setInterval(() => {
    due++;
    wake();
  }, delay);
  if (ref === false) handle.unref();
  signal?.addEventListener("abort", onAbort);
  try {
    while (!signal?.aborted) {
      if (due === 0) {
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
      }
      for (; due > 0; due--) yield value;
    }
    throw abortError(signal);
  } finally {
    timers.clearInterval(handle);
    signal?.removeEventListener("abort", onAbort);
  }
}

function timeoutSignal(delay: number): AbortSignal {
  const controller = new AbortController();
  const reason = () => new DOMException("The operation was aborted due to timeout", "TimeoutError");
  timers.setTimeout(() => controller.abort(reason()), delay).unref();
  return controller.signal;
}

const inSession = (own: Callback) => (real: Callback) =>
  function (this: unknown, ...args: unknown[]) {
    return openSession() === undefined ? real.apply(this, args) : own(...args);
  };

export function hookTimers(hook: Hook): void {
  for (const holder of [globalThis, timers]) {
    for (const kind of ["setTimeout", "setInterval", "setImmediate"] as const) {
      hook(holder, kind, setting(kind));
      hook(holder, kind.replace("set", "clear"), clearing);
    }
  }
  const sleep: Callback = (delay, value, options) => wait("setTimeout", delay, value, options);
  const turn: Callback = (value, options) => wait("setImmediate", undefined, value, options);
  hook(timersPromises, "setTimeout", inSession(sleep));
  hook(timersPromises, "setImmediate", inSession(turn));
  hook(timersPromises, "setInterval", inSession(ticks));
  hook(
    timersPromises.scheduler,
    "wait",
    inSession((delay, options) => sleep(delay, undefined, options)),
  );
  hook(
    timersPromises.scheduler,
    "yield",
    inSession(() => turn()),
  );
  hook(AbortSignal, "timeout", inSession(timeoutSignal));
}
