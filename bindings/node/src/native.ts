/** The addon, and the registers that it shares with JavaScript. */

import { Float } from "./protocol.js";
import type { Status } from "./timeline.js";

declare const opaque: unique symbol;
/** A value that only the addon can read. */
export type Opaque<Name> = { readonly [opaque]: Name };

export interface FaultArguments {
  kind: "jump" | "set" | "drift" | "jitter" | "leap" | "reset" | "text";
  ns?: bigint;
  ppm?: number;
  text?: string;
  choices?: { low: bigint; high: bigint; weight: number }[];
  seed?: bigint;
  slewNs?: bigint;
  undoAfterNs?: bigint;
}

interface Hot {
  arm(): void;
  flush(): void;
  read(): void;
  begin(): void;
  step(countWaits: () => void): void;
  end(): void;
}

interface Cold {
  registerBuffer(): ArrayBuffer;
  hotFunctions(): Hot;
  setPreloadPath(path: string): void;
  canShare(): boolean;
  realDateMs(): number;
  parseDuration(text: string): bigint;
  parseDate(text: string): bigint;
  nextTickNs(plannedNs: bigint, periodNs: bigint, nowNs: bigint): bigint;
  /** Blocks for at most `ms` of real time. */
  pause(ms: number, endsOnIo: boolean): void;
  beginAsWorker(ancestors: number[]): number[];
  startedWorker(): void;
  newRng(seed: bigint): Opaque<"rng">;
  nextRandom(rng: Opaque<"rng">): number;

  /** These give the number of a clock, which lasts as long as `owner`. */
  newVirtual(owner: object): number;
  newLive(owner: object): number;
  newCopy(owner: object, clock: number): number;
  newSystem(owner: object): number;
  newAttached(owner: object): number;
  /** Says whether any clock is left. */
  sweep(): boolean;
  isSystem(clock: number): boolean;
  restart(clock: number, wallNs: bigint): void;
  shed(clock: number): void;
  nowNs(clock: number): bigint;
  seed(clock: number): bigint;
  setSeed(clock: number, seed: bigint): void;
  setStallLimit(clock: number, limitNs: bigint): void;
  setTestTimeout(clock: number, timeoutMs: number): void;
  /** Each slot, then the milliseconds that it has left, in firing order. */
  listPending(clock: number): number[];
  lastRemaining(clock: number): [ms: number, ns: number] | null;
  hold(clock: number): Opaque<"hold">;
  release(hold: Opaque<"hold">): void;
  external(clock: number): Opaque<"tickline_clock">;
  follow(
    clock: number,
    resource: { hasRef(): boolean },
    onDue: () => void,
    onFired: () => void,
  ): void;
  keepAlive(clock: number, keeps: boolean): void;
  takeDue(clock: number): void;

  /** No host is this process's own wall, and the empty one is the common wall. */
  wallNs(clock: number, host?: string): bigint;
  setDate(clock: number, wallNs: bigint): void;
  applyFault(clock: number, host: string | undefined, fault: FaultArguments): void;
  armAtWall(clock: number, slot: number, host: string | undefined, wallNs: bigint): void;

  share(clock: number, name?: string, trace?: string): string;
  prepare(clock: number, host: string, preload: boolean, ldPreload: string): Opaque<"launch">;
  checkProgram(program: string, searchPath?: string, directory?: string): void;
  launchVariables(launch: Opaque<"launch">): [name: string, value: string][];
  spawned(clock: number, launch: Opaque<"launch">, pid: number, command: string): void;
  exited(clock: number, pid: number, code: number | null, signal: number): void;
  status(clock: number): Status;
  close(clock: number): void;
}

function load(): Cold {
  const path = `${__dirname}/tickline.node`;
  try {
    return require(path);
  } catch (cause) {
    throw new Error(
      `cannot load tickline's native addon from ${path}\nhelp: install the packed tarball for this platform, or install from source with Rust on the PATH and without --ignore-scripts`,
      { cause },
    );
  }
}

const addon = load();

/** An error made in Rust belongs to Node's main realm, and would fail `instanceof` under Jest. */
export function ownError(thrown: unknown): Error {
  const { code, message } = thrown as { code: string; message: string };
  if (code === "TICKLINE_OUT_OF_RANGE") return Object.assign(new RangeError(message), { code });
  const isBadInput = code === "TICKLINE_INVALID_INPUT" || /(Expected|InvalidArg)$/.test(code);
  return Object.assign(isBadInput ? new TypeError(message) : new Error(message), { code });
}

/** Their callers pass what they throw through `ownError`. */
export const hot = addon.hotFunctions();

export const native = {} as Cold;
for (const [name, call] of Object.entries(addon)) {
  Reflect.set(native, name, (...args: unknown[]) => {
    try {
      return call(...args);
    } catch (error) {
      throw ownError(error);
    }
  });
}

const buffer = addon.registerBuffer();
export const floats = new Float64Array(buffer, 0, Float.DeadlineNs);
export const ints = new Int32Array(buffer);
export const firedDeadlineNs = new BigInt64Array(buffer, 8 * Float.DeadlineNs, 1);
