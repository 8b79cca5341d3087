/** Dates and lengths of time as fake-timers takes them, and as the rest of tickline does. */

import {
  type DateLike,
  type Duration,
  dateNs,
  describe,
  durationNs,
  epochMs,
  nsToMs,
  split,
} from "../times.js";
import type { Loose } from "./target.js";

/** A duration, a `Temporal.Duration`, or `"ss"`, `"mm:ss"` or `"hh:mm:ss"`. */
export type TickLength = Duration | { total(options: never): number };

/** A number loses its fraction, as in fake-timers. No date is the epoch. */
export function startTime(date: DateLike | undefined): [ms: number, ns: number] {
  if (date === undefined || date === null || date === "") return [0, 0];
  const isExact = typeof date === "string" || typeof date === "bigint";
  return isExact ? split(dateNs(date)) : [Math.floor(epochMs(date)), 0];
}

export function tickMs(length: TickLength | undefined, clock: { Temporal?: Loose }): number {
  const ms = typeof length === "number" ? length : otherLengthMs(length, clock);
  if (ms >= 0) return ms;
  throw new TypeError(ms < 0 ? "Negative ticks are not supported" : "cannot tick by NaN");
}

function otherLengthMs(
  length: Exclude<TickLength, number> | undefined,
  clock: { Temporal?: Loose },
): number {
  if (!length) return 0;
  if (typeof length === "string" && /^[-\d:]+$/.test(length)) return clockFaceMs(length);
  if (typeof length === "string" || typeof length === "bigint") return nsToMs(durationNs(length));
  if (typeof length.total !== "function") throw new TypeError(`cannot tick by ${describe(length)}`);
  // Months and years have a length only from some date.
  const relativeTo = clock.Temporal?.Now.zonedDateTimeISO();
  return length.total({ unit: "millisecond", relativeTo } as never);
}

function clockFaceMs(text: string): number {
  if (!/^(\d\d:){0,2}\d\d?$/.test(text)) {
    throw new Error(
      `tick only understands numbers, 'm:s' and 'h:m:s'. Each part must be two digits, unlike ${describe(text)}`,
    );
  }
  const parts = text.split(":").map(Number);
  if (parts.some((part) => part >= 60)) throw new Error(`Invalid time ${text}`);
  return parts.reduce((seconds, part) => seconds * 60 + part) * 1000;
}
