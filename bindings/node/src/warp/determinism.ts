/** Checks that a function does the same each time that it is run with one seed. */

import { inspect } from "node:util";

import { addon, type Wire } from "../recording/addon.js";
import { encodeArguments } from "../recording/values.js";
import { describe } from "../times.js";
import { type ExecutionContext, warp } from "./context.js";
import type { TraceEvent } from "./trace.js";

type Program = (context: ExecutionContext) => unknown;
type Seed = number | bigint;

export interface RunDifference {
  /** The index of the first trace event that differs, or which end of the run does. */
  at: number | "result" | "endTime";
  expected: unknown;
  actual: unknown;
  message: string;
}

interface Run {
  trace: TraceEvent[];
  result: unknown;
  /** Taken at once, since a later run may change the result. */
  encoded: Wire;
  endTime: number;
}

const oneLine = (value: unknown) => inspect(value, { breakLength: Number.POSITIVE_INFINITY });

/** An error that `fn` throws is the caller's: a run that breaks proves nothing. */
async function run(fn: Program, seed: Seed): Promise<Run> {
  if (typeof fn !== "function") throw new TypeError(`${describe(fn)} is not a function to run`);
  const traced = async (context: ExecutionContext) => {
    const result = await fn(context);
    const trace = context.trace.exportTrace();
    return { trace, result, encoded: encodeArguments(result), endTime: context.clock.now() };
  };
  return await warp(traced, { seed, recordTrace: true });
}

function traceDifference(first: TraceEvent[], second: TraceEvent[]): RunDifference | undefined {
  const found = addon.firstDifference(first.map(encodeArguments), second.map(encodeArguments));
  if (found === null) return undefined;
  const [at, detail] = found;
  const message = `the traces differ at event ${at}: ${detail ?? "one of them has ended"}`;
  return { at, expected: first[at], actual: second[at], message };
}

function runDifference(first: Run, second: Run): RunDifference | undefined {
  const inTrace = traceDifference(first.trace, second.trace);
  if (inTrace) return inTrace;
  const ends = ({ encoded, endTime }: Run) => [encoded, endTime];
  const found = addon.firstDifference(ends(first), ends(second));
  if (found === null) return undefined;
  const at = found[0] === 0 ? "result" : "endTime";
  const message = `the runs differ in their ${at}: ${found[1]}`;
  return { at, expected: first[at], actual: second[at], message };
}

export class TraceReplayer {
  /** Runs `fn` twice with one seed, and compares the traces, the results and the end times. */
  static async validateReplay(
    fn: Program,
    seed: Seed = 0,
  ): Promise<{ valid: boolean; trace: TraceEvent[]; difference?: RunDifference }> {
    const first = await run(fn, seed);
    const difference = runDifference(first, await run(fn, seed));
    return { valid: !difference, trace: first.trace, ...(difference && { difference }) };
  }

  static compareTraces(
    first: TraceEvent[],
    second: TraceEvent[],
  ): { equal: boolean; difference?: RunDifference } {
    const difference = traceDifference(first, second);
    return { equal: !difference, ...(difference && { difference }) };
  }

  /** One line for each event. */
  static formatTrace(trace: TraceEvent[]): string {
    const line = ({ time, type, taskType, taskId, meta }: TraceEvent) =>
      `${`${time} ms`.padStart(12)}  ${type.padEnd(8)}  ${taskType} task ${taskId}${meta ? ` ${oneLine(meta)}` : ""}`;
    return trace.map(line).join("\n");
  }

  readonly validateReplay = TraceReplayer.validateReplay;
  readonly compareTraces = TraceReplayer.compareTraces;
  readonly formatTrace = TraceReplayer.formatTrace;
}

export class DeterminismValidator {
  /** Runs `fn` `runs` times with one seed. `run` is the first that differs, counting from 1. */
  static async assertDeterministic(
    fn: Program,
    runs = 3,
    seed: Seed = 0,
  ): Promise<{ isDeterministic: boolean; firstDifference?: RunDifference & { run: number } }> {
    if (!Number.isInteger(runs) || runs < 2)
      throw new RangeError(`it takes at least 2 runs to compare, not ${describe(runs)}`);
    const first = await run(fn, seed);
    for (let count = 2; count <= runs; count++) {
      const difference = runDifference(first, await run(fn, seed));
      if (difference)
        return { isDeterministic: false, firstDifference: { ...difference, run: count } };
    }
    return { isDeterministic: true };
  }

  /** The opposite check: that the seed matters. `seed` is the first whose run differs. */
  static async assertNonDeterministic(
    fn: Program,
    seeds: readonly Seed[] = [0, 1, 2, 3, 4],
  ): Promise<{ isNonDeterministic: boolean; firstDifference?: RunDifference & { seed: Seed } }> {
    if (!Array.isArray(seeds) || new Set(seeds).size < 2)
      throw new RangeError("it takes an array of at least 2 different seeds to compare");
    const first = await run(fn, seeds[0]);
    for (const seed of seeds.slice(1)) {
      const difference = runDifference(first, await run(fn, seed));
      if (difference) return { isNonDeterministic: true, firstDifference: { ...difference, seed } };
    }
    return { isNonDeterministic: false };
  }

  readonly assertDeterministic = DeterminismValidator.assertDeterministic;
  readonly assertNonDeterministic = DeterminismValidator.assertNonDeterministic;
}
