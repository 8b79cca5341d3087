/** One recording or replay, as the hooks see it, and which one the running code belongs to. */

import { AsyncLocalStorage } from "node:async_hooks";

import type { Loose } from "../fake/target.js";
import type { Wire } from "./addon.js";
import type { DataClass } from "./values.js";

export interface Call {
  kind: "http" | "http-body" | "db" | "db-connection" | "effect";
  name: string;
  args: unknown;
  /** What the items of `args` are called, for redaction. */
  parameters?: readonly string[];
  /** Classes that the outcome may hold. */
  classes?: readonly DataClass[];
}

/** Wraps the outcome of an effect that returned or threw at once. */
export const AT_ONCE = "sync";

/**
 * Whatever comes from outside reaches the program in a turn of the event loop of its own, when
 * recording as in replay. So all that one event makes runnable runs before the next.
 */
export interface Session {
  readonly isReplay: boolean;
  readonly isOpen: boolean;
  /** How to cancel each pending timer, by its handle. */
  readonly timers: Map<unknown, () => void>;
  read<Value extends Wire>(source: string, real: () => Value): Value;
  draw<Value extends Wire>(source: string, real: () => Value): Value;
  /** `bytes` hold a real draw, which a replay overwrites. */
  drawBytes(source: string, bytes: Uint8Array): void;
  /** A replay calls `run` when the timer's turn comes. A recording is told by `fire`. */
  arm(name: string, delayMs: number, repeats: boolean, run: () => void): number;
  fire(timer: number): void;
  cancel(timer: number): void;
  perform<Result>(call: Call, real: () => Result | PromiseLike<Result>): Promise<Result>;
  /** As `perform`, but gives a promise only if `real` does. */
  performAsIs(call: Call, real: () => unknown): unknown;
  /** The program does what cannot be recorded. A recording stops, and a replay fails. */
  refuse(what: string, help: string): void;
}

/** Runners load modules afresh, and an effect from one copy must see another's sessions. */
const STORAGE = Symbol.for("tickline.sessions@0.1.0");
if (!(STORAGE in globalThis))
  Object.defineProperty(globalThis, STORAGE, {
    value: new AsyncLocalStorage(),
    configurable: true,
  });
export const sessions: AsyncLocalStorage<Session | undefined> = (globalThis as Loose)[STORAGE];

/** The session that gets the running code's reads, draws and timers. */
export function openSession(): Session | undefined {
  const session = sessions.getStore();
  return session?.isOpen ? session : undefined;
}

/** The session that gets its calls. What is left of a replayed program stays off the real world. */
export function callSession(): Session | undefined {
  const session = sessions.getStore();
  return session?.isOpen || session?.isReplay ? session : undefined;
}

export function outside<Result>(body: () => Result): Result {
  return sessions.getStore() === undefined ? body() : sessions.run(undefined, body);
}
