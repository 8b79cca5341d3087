/** What this thread's event loop has in hand, which an async advance reports to the core. */

import { watchFirstFetch } from "./first-fetch.js";
import { hot, Int, ints, Own } from "./native.js";
import { real } from "./real.js";

/** A write that is stuck behind its reader may be waiting for a timer, so it is not work. */
const BLOCKED = /^(Simple)?(Write|Shutdown)Wrap$/;
/** These wait for another machine. */
const CONNECTING = /^(\w*ConnectWrap|GetAddrInfoReqWrap|GetNameInfoReqWrap)$/;

const firstFetch = watchFirstFetch();
let runtimeImmediates = 0;
/** The loop's count of active handles when it last polled, or -1 if it has just done so. */
let handlesAtPoll = -1;
/** The handle that runs immediates is active while we have some queued. */
let ownHandles = 0;
let handlesAtCount = -1;
let socketsAtCount = false;

/** A real immediate on behalf of Node's own code, which counts as work until it has run. */
export function setRuntimeImmediate(
  callback: (...args: unknown[]) => void,
  args: unknown[],
): NodeJS.Immediate {
  runtimeImmediates++;
  const immediate = real.setImmediate(callback, ...args);
  real.setImmediate(() => runtimeImmediates--);
  return immediate;
}

export function loopIsAt(hasPolled: boolean, hasImmediatesQueued: boolean): void {
  if (hasPolled) handlesAtPoll = -1;
  ownHandles = hasImmediatesQueued ? 1 : 0;
}

/** Whether a TCP connection is open, on which an answer from outside could be due. */
export function hasSockets(): boolean {
  if (handlesAtCount !== handlesAtPoll) {
    handlesAtCount = handlesAtPoll;
    socketsAtCount = real.process.getActiveResourcesInfo().includes("TCPSocketWrap");
  }
  return socketsAtCount;
}

export function observeLoop(alwaysPoll: boolean): Own {
  ints[Int.Mode] = alwaysPoll ? -1 : ownHandles;
  hot.probeLoop();
  const handles = ints[Int.Detail];
  if (handlesAtPoll < 0) handlesAtPoll = handles;
  // A handle that has started since the last poll is not yet among the descriptors probed.
  if (ints[Int.Mode] !== 0 || handles !== handlesAtPoll || runtimeImmediates > 0)
    return Own.Working;
  const requests = ints[Int.Item];
  const own = requests === 0 ? Own.Idle : classify(requests);
  return own === Own.Idle && firstFetch.connecting > 0 ? Own.Working : own;
}

/** Crypto and zlib work is counted by libuv but has no name, so work is whatever is left over. */
function classify(requests: number): Own {
  handlesAtCount = -1;
  const names = real.process.getActiveResourcesInfo();
  const count = (pattern: RegExp) => names.filter((name) => pattern.test(name)).length;
  const connecting = count(CONNECTING);
  if (requests > connecting + count(BLOCKED)) return Own.Working;
  return connecting > 0 ? Own.Connecting : Own.Idle;
}
