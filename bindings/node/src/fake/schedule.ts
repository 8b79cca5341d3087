/** JavaScript's rules for `setTimeout` and its kin. */

import type { AsyncResource } from "node:async_hooks";
import { isEmpty } from "../context.js";
import type { Engine } from "../engine.js";
import { Class } from "../protocol.js";
import { MANY } from "../slots.js";
import type { Callback, Timer } from "../timer.js";
import { CLEARED, Handle } from "./handle.js";
import type { FakeMethod, Target } from "./target.js";

/** Ids start far above those of real timers, so that the two can be told apart. */
const FIRST_ID = 1e12;
/** A longer delay overflows, and counts as 1 ms. */
const MAX_DELAY_MS = 2 ** 31 - 1;

export type Kind = "Timeout" | "Interval" | "Immediate" | "AnimationFrame" | "IdleCallback";

let nextSerial = 0;

/** A timer that had not fired when its clock was uninstalled. */
export interface PendingTimer {
  id: number;
  type: Kind;
  func: Callback;
  args: unknown[];
  delay: number;
  createdAt: number;
  callAt: number;
}

/** A delay as `parseInt` reads it, with 0 for anything that is not a positive number. */
export function delayOf(delay: unknown): number {
  const isPlain = typeof delay === "number" && (delay | 0) === delay;
  const ms = isPlain ? delay : Number.parseInt(delay as string, 10);
  return ms > MAX_DELAY_MS ? 1 : ms > 0 ? ms | 0 : 0;
}

export function checkCallback(callback: unknown): void {
  if (typeof callback === "function") return;
  if (callback === undefined) throw new Error("Callback must be provided to timer calls");
  throw new TypeError(
    `[ERR_INVALID_CALLBACK]: Callback must be a function. Received ${String(callback)} of type ${typeof callback}`,
  );
}

function apiName(verb: "set" | "clear", kind: Kind): FakeMethod {
  const isRequest = kind === "AnimationFrame" || kind === "IdleCallback";
  return ((isRequest ? { set: "request", clear: "cancel" }[verb] : verb) + kind) as FakeMethod;
}

/** The timers of one fake clock. */
export class Schedule {
  shouldClearNativeTimers = false;
  /** False once the clock has left a shared timeline, which goes on without it. */
  open = true;
  /** Only timers whose number somebody has seen. */
  #byId: Map<number, Handle> | undefined;
  /** Idle callbacks. Those with a timeout are armed as timeouts. */
  #idle: WeakSet<Handle> | undefined;
  #sweepAt = 64;
  #hasWarned = false;

  constructor(
    readonly engine: Engine,
    readonly target: Target,
  ) {}

  /** `api` is the function that the user called, for a runaway's stack. */
  add(kind: Kind, callback: Callback, delay: unknown, args: unknown[], api: Callback): Handle {
    checkCallback(callback);
    const handle = new Handle(
      this,
      kind,
      callback,
      delayOf(delay),
      nextSerial++,
      args.length > 0 ? args : undefined,
    );
    this.#arm(handle);
    // An interval runs away long after it was armed.
    const { watchdog } = this.engine;
    if (watchdog.tracing || kind === "Interval") watchdog.trace(handle, kind, api);
    else if (handle.slot >= MANY && kind === "Timeout" && args.length === 0)
      this.#tryToPack(handle);
    return handle;
  }

  unpack(callback: Callback, lowBits: number, delayMs: number): Handle {
    const serial = nextSerial - ((nextSerial - lowBits) >>> 0);
    return new Handle(this, "Timeout", callback, delayMs, serial, undefined, null);
  }

  /** What the target's own `setTimeout` would return: an object or a number. */
  present(handle: Handle): Handle | number {
    return this.target.handlesAreObjects ? handle : this.idOf(handle);
  }

  idOf(handle: Handle): number {
    const id = FIRST_ID + handle.serial;
    this.#byId ??= new Map();
    if (this.#byId.size >= this.#sweepAt) this.#sweep(this.#byId);
    this.#byId.set(id, handle);
    return id;
  }

  rearm(handle: Handle): void {
    this.engine.cancel(handle);
    this.#arm(handle);
  }

  cancel(handle: Handle): void {
    handle.delayMs = CLEARED;
    this.engine.cancel(handle);
  }

  clear(kind: Kind, given: unknown): void {
    if (!given) return;
    const handle = given instanceof Handle ? given : this.#find(kind, given);
    if (handle === undefined || !handle.belongsTo(this)) return;
    if (handle.kind !== kind && this.engine.slots.has(handle)) this.#checkKind(kind, handle);
    this.cancel(handle);
  }

  /** The timers that are still armed, in the order in which they would fire. */
  pending(): [handle: Handle, remainingMs: number][] {
    const isOurs = ([timer]: [Timer, number]) => timer instanceof Handle && timer.belongsTo(this);
    return this.engine.listPending().filter(isOurs) as [Handle, number][];
  }

  describePending(): PendingTimer[] {
    return this.pending().map(([{ serial, kind, callback, args, delayMs }, remainingMs]) => {
      const callAt = this.engine.wallMs() + remainingMs;
      const id = FIRST_ID + serial;
      return {
        id,
        type: kind,
        func: callback,
        args: args ?? [],
        delay: delayMs,
        createdAt: callAt - delayMs,
        callAt,
      };
    });
  }

  /** Takes its timers and jobs off a timeline that outlives it. */
  close(): void {
    for (const [handle] of this.pending()) this.engine.cancel(handle);
    this.engine.jobs.clear();
    this.open = false;
  }

  #arm(handle: Handle): void {
    if (!this.open) return;
    const { engine } = this;
    const { kind, delayMs } = handle;
    // Without this, a callback that arms itself again would keep a tick from ending.
    const firstMs = delayMs === 0 && (engine.ticking || engine.isAttached) ? 1 : delayMs;
    const timerClass =
      kind === "Immediate"
        ? Class.Immediate
        : kind === "IdleCallback"
          ? Class.Idle
          : Class.Ordinary;
    if (kind === "Interval") handle.periodMs = delayMs || 1;
    engine.armAfter(handle, firstMs, timerClass);
  }

  #tryToPack(handle: Handle): void {
    const { engine } = this;
    // A clock that others move may have other schedules, whose timers would pass for ours.
    if (engine.follower !== undefined || !isEmpty(handle.context as AsyncResource)) return;
    handle.context = null;
    engine.slots.pack(handle, this);
  }

  #sweep(byId: Map<number, Handle>): void {
    for (const [id, handle] of byId) if (!this.engine.slots.has(handle)) byId.delete(id);
    this.#sweepAt = 64 + 2 * byId.size;
  }

  #find(kind: Kind, given: unknown): Handle | undefined {
    const id = Number(given);
    if (id >= FIRST_ID) return this.#byId?.get(id);
    const name = apiName("clear", kind);
    if (this.shouldClearNativeTimers) {
      this.target.callReal(name, given);
    } else if (!this.#hasWarned) {
      this.#hasWarned = true;
      const frames = new Error().stack?.split("\n").slice(1).join("\n");
      console.warn(
        `tickline: ${name} was given a real timer, which will still fire.\nhelp: pass shouldClearNativeTimers to clear it\n${frames}`,
      );
    }
    return undefined;
  }

  #checkKind(kind: Kind, handle: Handle): void {
    const isTimeout = (some: Kind) => some === "Timeout" || some === "Interval";
    if (isTimeout(kind) && isTimeout(handle.kind)) return;
    if (kind === "IdleCallback" && this.#idle?.has(handle)) return;
    throw new Error(
      `Cannot clear timer: timer created with ${apiName("set", handle.kind)}() but cleared with ${apiName("clear", kind)}()`,
    );
  }

  addIdle(callback: Callback, timeout: unknown, api: Callback): Handle {
    const deadline = {
      didTimeout: true,
      timeRemaining: () => (this.engine.countTimers() > 0 ? 50 : 0),
    };
    const kind = delayOf(timeout) === 0 ? "IdleCallback" : "Timeout";
    const handle = this.add(kind, callback, timeout, [deadline], api);
    this.#idle ??= new WeakSet();
    this.#idle.add(handle);
    return handle;
  }

  /** After a tick, an idle callback that is the only timer left has nothing to wait for. */
  runLoneIdle(): void {
    if (this.#idle === undefined || this.engine.pending !== 1) return;
    const handle = this.pending()[0]?.[0];
    if (handle === undefined || !this.#idle.has(handle)) return;
    this.engine.cancel(handle);
    handle.run();
    this.engine.jobs.run();
  }
}
