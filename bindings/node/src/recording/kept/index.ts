/**
 * Hands the hooks to code that took the real functions before they were in.
 *
 * Only a debugger can reach into a closure. Each likely use of such a function gets a breakpoint,
 * which swaps the function for its hook and removes itself. A hook passes every call on outside a
 * recording, so nothing is ever swapped back.
 */

import { promisify } from "node:util";

import type { Loose } from "../../fake/target.js";
import { real } from "../../real.js";
import type { Callback } from "../../timer.js";
import { outside } from "../session.js";
import { Debugger, type Frame } from "./debugger.js";
import { type Use, usesOfKept } from "./uses.js";

/** Starting the debugger takes a while, so it is kept for the next recording. */
const LINGER_MS = 60_000;

const hooks = new WeakMap<object, Callback>();
/** For `promisify(randomBytes)`, which shows only the name of what it wraps. */
const callingBack = new Map<string, Callback>();
const scanned = new Set<string>();
/** The uses that have not been reached, by each place just before them. */
const waiting = new Map<string, Use[]>();
/** The places that have a breakpoint, by its id. */
const breakpoints = new Map<string, string>();
let attached: Debugger | undefined;
let linger: NodeJS.Timeout | undefined;

export function noteHook(original: Callback, hook: Callback): void {
  if (!hooks.has(original)) hooks.set(original, hook);
  if (/^random(Bytes|Int|Fill)$/.test(original.name)) callingBack.set(original.name, hook);
}

/** Covers every script that has been loaded so far. `isNeeded` says whether hooks are still in. */
export function reachKeptFunctions(isNeeded: () => boolean): void {
  outside(() => {
    try {
      attached ??= new Debugger(onPause);
    } catch (error) {
      if (linger === undefined) warn(error as Error);
    }
    if (attached !== undefined) setBreakpoints(attached);
    linger ??= real.setTimeout(() => detachUnless(isNeeded), LINGER_MS).unref();
    linger.refresh();
  });
}

function warn({ message }: Error): void {
  real.process.emitWarning(
    `tickline cannot record functions that modules took before now, since it has no debugger: ${message}\nhelp: call prepareRecording() before loading them`,
  );
}

function setBreakpoints(debug: Debugger): void {
  for (const script of debug.scripts.splice(0)) {
    if (scanned.has(script.scriptId)) continue;
    scanned.add(script.scriptId);
    const source = debug.sourceOf(script);
    // tickline's own bundles keep the real functions on purpose.
    if (source.includes("/tickline.node")) continue;
    for (const use of usesOfKept(source)) {
      for (const location of debug.placesBefore(script, source, use.offset)) {
        const place = JSON.stringify(location);
        waiting.set(place, [...(waiting.get(place) ?? []), use]);
      }
    }
  }
  if (breakpoints.size === waiting.size) return;
  const covered = new Set(breakpoints.values());
  for (const place of waiting.keys()) {
    if (covered.has(place)) continue;
    const id = debug.breakAt(JSON.parse(place));
    if (id === undefined) waiting.delete(place);
    else breakpoints.set(id, place);
  }
}

function detachUnless(isNeeded: () => boolean): void {
  if (isNeeded() && waiting.size > 0) return void linger?.refresh();
  attached?.close();
  attached = undefined;
  breakpoints.clear();
}

function onPause(hit: string[], frame: Frame): void {
  for (const id of hit) {
    const place = breakpoints.get(id) ?? "";
    for (const { name, holder } of waiting.get(place) ?? []) {
      if (holder === undefined) attached?.visit(frame, name, hookFor);
      else attached?.visit(frame, holder, (object: Loose) => swapProperty(object, name));
    }
    waiting.delete(place);
    breakpoints.delete(id);
    attached?.removeBreakpoint(id);
  }
}

function hookFor(kept: Callback & Loose): Callback | undefined {
  const inner = kept?.[promisify.custom] === kept ? callingBack.get(kept?.name) : undefined;
  return inner === undefined ? hooks.get(kept) : (promisify(inner) as Callback);
}

function swapProperty(object: Loose, name: string): void {
  const hook = hookFor(object[name]);
  if (hook !== undefined) Reflect.set(object, name, hook);
}
