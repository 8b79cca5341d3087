import type { Callback } from "../timer.js";

/** These call what the user has given them: `promisify`, emitters, and our own timers. */
const GO_BETWEENS = new Set(["node:internal/util", "node:events", "node:async_hooks"]);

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
    return typeof file === "string" && file.startsWith("node:") && !GO_BETWEENS.has(file);
  } finally {
    Error.prepareStackTrace = prepareStackTrace;
    Error.stackTraceLimit = stackTraceLimit;
  }
}
