/** Which hooks there are. Each passes a call on unless the running code is in a session. */

import { reachKeptFunctions } from "../kept/index.js";
import { hookDraws } from "./draws.js";
import { hookFetch } from "./fetch.js";
import { guardOutside } from "./guards.js";
import { Layer } from "./layer.js";
import { hookReads } from "./reads.js";
import { hookTimers } from "./timers.js";

const inputs = new Layer((hook) => {
  hookReads(hook);
  hookDraws(hook);
  hookTimers(hook);
});
const calls = new Layer(hookFetch);
const guards = new Layer(guardOutside);

/** Gives the function that lets go of them. */
function hold(...layers: Layer[]): () => void {
  // Node loads `fetch` on first use, and it must not take our timers for the real ones.
  void globalThis.Response;
  const releases = layers.map((layer) => layer.hold());
  return () => {
    for (const release of releases) release();
  };
}

export function holdHooks(): () => void {
  const wereIn = inputs.isHeld;
  const release = hold(calls, inputs);
  if (!wereIn) reachKeptFunctions(() => inputs.isHeld);
  return release;
}

export const holdGuards = (): (() => void) => hold(calls, guards);
