/** What only JavaScript knows of this thread's event loop. The core says what holds time. */

import type { ChildProcess } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import type { Worker } from "node:worker_threads";
import { ints, native } from "./native.js";
import { Int } from "./protocol.js";
import { real } from "./real.js";

const WRITES = /^(Simple)?(Write|Shutdown)Wrap$/;
const CONNECTS = /^(\w*ConnectWrap|GetAddrInfoReqWrap|GetNameInfoReqWrap)$/;
const ANCESTORS = "tickline.ancestors";

/** A real immediate on behalf of Node's own code, which counts as work until it has run. */
export function setRuntimeImmediate(
  callback: (...args: unknown[]) => void,
  args: unknown[],
): NodeJS.Immediate {
  const immediate = real.setImmediate(callback, ...args);
  ints[Int.RuntimeWork]++;
  real.setImmediate(() => ints[Int.RuntimeWork]--);
  return immediate;
}

/** Called by the addon during a step, when the answer could matter. */
export function countWaits(): void {
  ints.fill(0, Int.Connects, Int.Children + 1);
  let hasChildren = false;
  for (const name of real.process.getActiveResourcesInfo()) {
    if (name === "Immediate") ints[Int.Immediates]++;
    else if (name === "ProcessWrap") hasChildren = true;
    else if (WRITES.test(name)) ints[Int.Writes]++;
    else if (CONNECTS.test(name)) ints[Int.Connects]++;
  }
  if (!hasChildren) return;
  const handles: Partial<ChildProcess>[] = Reflect.get(real.process, "_getActiveHandles")();
  ints[Int.Children] = handles.filter(isAwaitedChild).length;
}

/** `exec` and `execFile` answer once, at the end. What `spawn` starts may be a server. */
function isAwaitedChild(handle: Partial<ChildProcess>): boolean {
  const { pid } = handle;
  if (pid === undefined || !handle.listeners?.("close").some(({ name }) => name === "exithandler"))
    return false;
  try {
    const variables = require("node:fs").readFileSync(`/proc/${pid}/environ`, "latin1");
    return !/(^|\0)TICKLINE_TIMELINE=[^\0]/.test(variables);
  } catch {
    return true;
  }
}

/** Counts this thread's workers and, if it is one itself, tells them from its siblings. */
export function watchOwnWorkers(): void {
  if (ints[Int.CountsWorkers]++ > 0) return;
  // A worker's process has this stub, and loading `node:worker_threads` to ask would take longer.
  if (Reflect.get(real.process.abort, "disabled")) {
    const threads: typeof import("node:worker_threads") = require("node:worker_threads");
    const ancestors = (threads.getEnvironmentData(ANCESTORS) ?? []) as number[];
    threads.setEnvironmentData(ANCESTORS, native.beginAsWorker(ancestors));
  }
  subscribe("worker_threads", (message) => {
    native.startedWorker();
    ints[Int.Workers]++;
    (message as { worker: Worker }).worker.once("exit", () => ints[Int.Workers]--);
  });
}
