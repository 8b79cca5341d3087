/** What `ReplayEngine` does: a replay by explicit calls, and views of a recording. */

import { describe } from "../times.js";
import type { Recording } from "./addon.js";
import { checkFunction, own, type ReplayOptions } from "./options.js";
import { queryCall } from "./pg.js";
import { ReplaySession } from "./replayer.js";
import { exchange, type HttpRequest } from "./responses.js";
import { checkNotNested } from "./runs.js";
import { decode } from "./values.js";

/** Each takes the next event, which must be of its kind. */
export interface Mocks {
  mockDateNow(): number;
  mockMathRandom(): number;
  /** Only the URL is compared, and the method if one is given. */
  mockFetch(url: string | URL, init?: { method?: string }): Promise<Response>;
  /** Only the SQL is compared, and the parameters if they are given. */
  // biome-ignore lint/suspicious/noExplicitAny: rows are whatever the query selects.
  mockDbQuery(sql: string, params?: unknown[]): Promise<{ rows: any[]; rowCount: number }>;
}

export interface TimelineEntry {
  /** Counts from 1. */
  sequence: number;
  /** `read`, `draw`, `arm`, `fire`, `cancel`, `call`, `complete`, `input`, `fault`, `checkpoint` or `note`. */
  type: string;
  /** Its own name, or that of the timer or call that it ends. */
  operationName: string;
  /** From the start of a timer or call to its end. For other events, 0. */
  durationMs: number;
  timeNs: bigint;
  /** For a call: `http`, `db`, `effect` and so on. */
  kind?: string;
  value?: unknown;
  error?: unknown;
  redacted: boolean;
}

export interface RecordedCall {
  sequence: number;
  name: string;
  arguments: Record<string, unknown>;
  status: "pending" | "ok" | "failed" | "cancelled";
  result?: unknown;
  error?: unknown;
}

export interface ReplayState {
  dateNowValues: number[];
  randomValues: number[];
  dbQueries: RecordedCall[];
  httpCalls: RecordedCall[];
}

export interface Change {
  /** Such as `httpCalls[0].result`. */
  path: string;
  before?: unknown;
  after?: unknown;
}

export interface StateDiff {
  added: Change[];
  removed: Change[];
  changed: Change[];
}

export async function replayWithMocks<Result>(
  recording: Recording,
  fn: (mocks: Mocks) => Result,
  options: ReplayOptions = {},
): Promise<Awaited<Result>> {
  checkFunction(fn, "replay");
  checkNotNested("replay");
  const session = new ReplaySession(recording, options);
  const mocks: Mocks = {
    mockDateNow: () => session.read("Date.now"),
    mockMathRandom: () => session.draw("Math.random"),
    async mockFetch(url, { method } = {}) {
      const given = { url: new URL(url).href, ...(method && { method: method.toUpperCase() }) };
      const args = { method: "GET", ...session.nextArguments("http"), ...given } as HttpRequest;
      return exchange(session, args, () => Promise.reject());
    },
    async mockDbQuery(sql, params) {
      const args = { ...session.nextArguments("db"), sql, ...(params && { params }) };
      return session.perform(queryCall(args));
    },
  };
  return await session.run(() => fn(mocks));
}

export function timelineOf(recording: Recording): TimelineEntry[] {
  const moments: Record<string, never>[] = decode(own(() => recording.timeline()));
  return moments.map(({ name, duration_ns, time_ns, ...rest }) => ({
    ...(rest as unknown as TimelineEntry),
    operationName: name,
    durationMs: Number(duration_ns ?? 0) / 1e6,
    timeNs: BigInt(time_ns),
  }));
}

export function stateAt(recording: Recording, sequence: number): ReplayState {
  checkSequence(sequence);
  return decode(own(() => recording.stateAt(sequence)));
}

export function diffOf(recording: Recording, from: number, to: number): StateDiff {
  checkSequence(from);
  checkSequence(to);
  return decode(own(() => recording.diff(from, to)));
}

function checkSequence(sequence: number): void {
  if (!Number.isSafeInteger(sequence) || sequence < 0)
    throw new RangeError(
      `${describe(sequence)} is not a sequence number: give a whole number from 0`,
    );
}
