/** Durations and dates as people give them. Text is read by the core. */

import { native } from "./native.js";

/** Milliseconds, nanoseconds as a BigInt, or text such as `"90s"` and `"1h30m"`. */
export type Duration = number | bigint | string;

/** A `Date`, milliseconds or (as a BigInt) nanoseconds since the epoch, a Temporal value, or RFC 3339 text. */
export type DateLike = Date | number | bigint | string | { epochMilliseconds: number };

export const NS_PER_MS = 1e6;
const BIG_NS_PER_MS = 1_000_000n;

export function describe(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value);
  const isObject = typeof value === "object" && value !== null;
  return isObject ? Object.prototype.toString.call(value) : String(value);
}

export function msToNs(ms: number): bigint {
  const whole = Math.floor(ms);
  return BigInt(whole) * BIG_NS_PER_MS + BigInt(Math.round((ms - whole) * NS_PER_MS));
}

export function nsToMs(ns: bigint): number {
  return Number(ns / BIG_NS_PER_MS) + Number(ns % BIG_NS_PER_MS) / NS_PER_MS;
}

/** Whole milliseconds, rounded down, and the nanoseconds left: two numbers that lose nothing. */
export function split(ns: bigint): [ms: number, ns: number] {
  const rest = ((ns % BIG_NS_PER_MS) + BIG_NS_PER_MS) % BIG_NS_PER_MS;
  return [Number((ns - rest) / BIG_NS_PER_MS), Number(rest)];
}

export function durationNs(duration: Duration): bigint {
  if (typeof duration === "bigint") return duration;
  if (typeof duration === "string") return native.parseDuration(duration);
  if (Number.isFinite(duration)) return msToNs(duration);
  throw new TypeError(
    `${describe(duration)} is not a duration: give milliseconds, or text such as "90s"`,
  );
}

export function optionalDurationNs(duration: Duration | undefined): bigint | undefined {
  return duration === undefined ? undefined : durationNs(duration);
}

/** The milliseconds in a number, a `Date` from any realm, or a Temporal value. */
export function epochMs(date: unknown): number {
  const { getTime, epochMilliseconds } = Object(date);
  const ms = typeof getTime === "function" ? getTime.call(date) : (epochMilliseconds ?? date);
  if (Number.isFinite(ms)) return ms;
  const given = typeof getTime === "function" ? "an invalid Date" : describe(date);
  throw new TypeError(
    `now should be milliseconds since UNIX epoch, a Date or RFC 3339 text, not ${given}`,
  );
}

export function dateNs(date: DateLike): bigint {
  if (typeof date === "bigint") return date;
  return typeof date === "string" ? native.parseDate(date) : msToNs(epochMs(date));
}

export function seedOf(seed: number | bigint): bigint {
  const isWhole = typeof seed === "bigint" || Number.isInteger(seed);
  if (isWhole && BigInt.asUintN(64, BigInt(seed)) === BigInt(seed)) return BigInt(seed);
  throw new TypeError(`${describe(seed)} is not a seed: give a whole number from 0 to 2^64 - 1`);
}
