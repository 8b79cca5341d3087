/** `record`, `replay` and `effect`. */

import { types } from "node:util";

import { describe } from "../times.js";
import {
  checkFunction,
  checkPath,
  openRecording,
  type Path,
  type RecordOptions,
  type ReplayOptions,
  rulesOf,
} from "./options.js";
import { RecordSession } from "./recorder.js";
import { ReplaySession } from "./replayer.js";
import { type Call, callSession, sessions } from "./session.js";
import type { DataClass } from "./values.js";

export interface EffectOptions {
  /** Classes that results may hold. An instance is rebuilt from its own enumerable fields. */
  classes?: readonly DataClass[];
}

export async function record<Result>(
  path: Path,
  fn: () => Result,
  { redact, onError }: RecordOptions = {},
): Promise<Awaited<Result>> {
  checkFunction(fn, "record");
  checkNotNested("record");
  const [file, rules] = [checkPath(path), rulesOf(redact)];
  let result!: Promise<Awaited<Result>>;
  const failure = await new Promise<Error | undefined>((resolve) => {
    const session = new RecordSession(file, rules, resolve);
    const end = () => session.endSoon();
    result = sessions.run(session, async (): Promise<Awaited<Result>> => await fn());
    result.then(end, end);
  });
  if (failure) onError?.(failure);
  return await result;
}

export async function replay<Result>(
  session: Path | Uint8Array,
  fn: () => Result,
  options: ReplayOptions = {},
): Promise<Awaited<Result>> {
  checkFunction(fn, "replay");
  checkNotNested("replay");
  return await new ReplaySession(openRecording(session), options).run(fn);
}

/** The outer one would miss the inner one's events, and a replay would reach the real world. */
export function checkNotNested(what: string): void {
  if (callSession() !== undefined)
    throw new Error(`cannot ${what} inside another recording or replay`);
}

export function effect<Fn extends (...args: never[]) => unknown>(
  name: string,
  fn: Fn,
  { classes }: EffectOptions = {},
): Fn {
  if (typeof name !== "string" || name === "")
    throw new TypeError(`an effect needs a name, not ${describe(name)}`);
  checkFunction(fn, "effect");
  const parameters = parameterNames(fn);
  const isAsync = types.isAsyncFunction(fn);
  function wrapped(this: unknown, ...args: never[]): unknown {
    const session = callSession();
    const real = () => fn.apply(this, args);
    if (session === undefined) return real();
    const call: Call = { kind: "effect", name, args, parameters, classes };
    return isAsync ? session.perform(call, real) : session.performAsIs(call, real);
  }
  const like = { name: { value: fn.name }, length: { value: fn.length } };
  return Object.defineProperties(wrapped, like) as unknown as Fn;
}

/** As far as they show, so that `(user, password) => ...` keeps its secret. */
function parameterNames(fn: object): string[] {
  const source = Function.prototype.toString.call(fn).replace(/\/\*.*?\*\/|\/\/[^\n]*/gs, "");
  const bare = /^(?:async\s+)?([\w$]+)\s*=>/.exec(source);
  if (bare) return [bare[1]];
  const parts = [""];
  let depth = 0;
  for (const letter of source.slice(source.indexOf("(") + 1)) {
    if ("([{".includes(letter)) depth++;
    if (")]}".includes(letter) && --depth < 0) break;
    if (letter === "," && depth === 0) parts.push("");
    else parts[parts.length - 1] += letter;
  }
  return parts.map((part) => /^[\s.]*([\w$]*)/.exec(part)?.[1] ?? "");
}
