import type { Callback } from "../timer.js";

const firstFile = (_: Error, frames: NodeJS.CallSite[]) => frames[0]?.getFileName();

/**
 * Whether `api` was called by Node's own code. Streams and `fetch` use the same `nextTick`,
 * `queueMicrotask` and `setImmediate` as everybody else, and would hang if made to wait for a tick.
 */
export function isCalledByNode(api: Callback): boolean {
  const { prepareStackTrace, stackTraceLimit } = Error;
  const trace: { stack?: unknown } = {};
  try {
    Error.prepareStackTrace = firstFile;
    Error.stackTraceLimit = 1;
    Error.captureStackTrace(trace, api);
    const file = trace.stack;
    // `util.promisify` calls on the user's behalf.
    return typeof file === "string" && file.startsWith("node:") && file !== "node:internal/util";
  } finally {
    Error.prepareStackTrace = prepareStackTrace;
    Error.stackTraceLimit = stackTraceLimit;
  }
}
