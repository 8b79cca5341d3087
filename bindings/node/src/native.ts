/**
 * The addon. Calls made for each timer take and give their numbers in shared registers, which costs a
 * fraction of passing them. The enums here mirror those in `native/src`.
 */

import type { Status } from "./timeline.js";

export enum Float {
  /** A time: whole milliseconds, rounded down... */
  Ms,
  /** ...and the nanoseconds left. */
  Ns,
  WallMs,
}

/** The deadline of the timer that has just fired. */
const DEADLINE_BYTE = 24;

export enum Int {
  Clock = 8,
  /** A timer's slot, an advance's number, or what a step came to. */
  Item,
  Mode,
  Detail,
  /** Arming and cancelling are queued here, and carried out before the next call of any kind. */
  EditedClock,
  EditCount,
  /** For each: a slot, a delay in milliseconds or -1 to cancel, and a class. */
  Edits,
}

export const MAX_EDITS = 256;

export enum Class {
  Immediate,
  Ordinary,
  Idle,
}

export enum Goal {
  /** A length of time to which nested advances add, and which may pass the end of the timeline. */
  Tick,
  /** A tick in which the timers on the way all fire at the end, in the order of their arming. */
  Jump,
  By,
  To,
  Suspend,
  /** The time is the limit, or NaN for none. */
  Until,
  Skip,
  /** Fire timers until dropped. */
  Drain,
  /** Let work finish, and fire nothing. */
  Settle,
  /** Ask spawned programs to end, and skip until they have. */
  Close,
}

/** What a step comes to. Anything from 0 up is the slot of a timer to fire. */
export enum Step {
  Done = -1,
  Settle = -2,
  Wait = -3,
  Check = -4,
}

/** What this thread's event loop has in hand. */
export enum Own {
  Idle,
  Working,
  Connecting,
}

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
  step(): void;
  end(): void;
  probeLoop(): void;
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
  newRng(seed: bigint): Opaque<"rng">;
  nextRandom(rng: Opaque<"rng">): number;

  /** These put the clock's number in a register. It lasts as long as what they return. */
  newVirtual(): Opaque<"clock">;
  newLive(): Opaque<"clock">;
  newCopy(clock: number): Opaque<"clock">;
  newSystem(): Opaque<"clock">;
  newAttached(): Opaque<"clock">;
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

  share(clock: number, name?: string): string;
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
export const floats = new Float64Array(buffer);
export const ints = new Int32Array(buffer);
export const firedDeadlineNs = new BigInt64Array(buffer, DEADLINE_BYTE, 1);
