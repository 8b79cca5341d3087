/** What users give to `record` and `replay`, and its checks. */

import { fileURLToPath } from "node:url";

import { ownError } from "../native.js";
import { type Duration, describe } from "../times.js";
import { addon, type Recording, type Rules } from "./addon.js";

export type Path = string | URL;

/** Rules to add to the built-in ones. */
export interface Redaction {
  /** Fields, headers, parameters and columns to redact. Case and punctuation do not count. */
  names?: readonly string[];
  /** Names to leave alone, which the built-in rules would redact. */
  keep?: readonly string[];
  /** Secrets to redact wherever they stand. They are not written to the recording. */
  values?: readonly string[];
  /** What these match is redacted, or their first group if they have one. */
  patterns?: readonly (string | RegExp)[];
}

export interface RecordOptions {
  /** `false` turns redaction off. */
  redact?: Redaction | boolean;
  /** Told, when the run ends, if the recorder failed. That goes to standard error in any case. */
  onError?: (error: Error) => void;
}

export interface ReplayOptions {
  /** How long, in real time, the program may take over its next act. By default 10 seconds. */
  stallLimit?: Duration;
  /** Told the events at which the program was handed a redacted value, if there were any. */
  onRedacted?: (sequences: number[]) => void;
}

/** Runs a call to the addon. */
export function own<Result>(call: () => Result): Result {
  try {
    return call();
  } catch (error) {
    throw ownError(error);
  }
}

export function checkFunction(value: unknown, taker: string): void {
  if (typeof value !== "function")
    throw new TypeError(`${taker} takes a function, not ${describe(value)}`);
}

export function checkPath(path: Path): string {
  if (typeof path === "string" && path !== "") return path;
  if (typeof (path as URL | undefined)?.href === "string") return fileURLToPath(String(path));
  throw new TypeError(`${describe(path)} is not a path`);
}

export function openRecording(session: Path | Uint8Array): Recording {
  const source = ArrayBuffer.isView(session) ? session : checkPath(session);
  return own(() => new addon.Recording(source));
}

export function rulesOf(redact: RecordOptions["redact"] = true): Rules {
  if (typeof redact !== "boolean" && (typeof redact !== "object" || redact === null))
    throw new TypeError(`redact must be false or an object of rules, not ${describe(redact)}`);
  const rules = Object.entries(redact).flatMap(([option, texts = []]) => {
    if (!Array.isArray(texts)) throw new TypeError(`redact.${option} must be an array`);
    return texts.map((text): [string, string] => [option, ruleText(option, text)]);
  });
  return own(() => new addon.Rules(redact !== false, rules));
}

function ruleText(option: string, rule: string | RegExp): string {
  if (typeof rule === "string") return rule;
  if (option !== "patterns" || typeof rule?.source !== "string")
    throw new TypeError(`redact.${option} holds ${describe(rule)}, which is not text`);
  const flags = rule.flags.replace(/[^ims]/g, "");
  return flags ? `(?${flags})${rule.source}` : rule.source;
}
