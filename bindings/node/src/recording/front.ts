/** The public names of record and replay. Their code is loaded by the first call. */

import { real } from "../real.js";
import type { Recording } from "./addon.js";
import type * as Bundle from "./bundle.js";
import type { Mocks, ReplayState, StateDiff, TimelineEntry } from "./mocks.js";
import type { Path, ReplayOptions } from "./options.js";

let bundle: typeof Bundle | undefined;

function load(): typeof Bundle {
  if (bundle !== undefined) return bundle;
  const loaded: typeof Bundle = require(`${__dirname}/recording.js`);
  // Timers may have been faked by now.
  Object.assign(loaded.real, real);
  bundle = loaded;
  return loaded;
}

/** Runs `fn`, gives its result, and writes all that it takes from outside to `path`. */
export const record: typeof Bundle.record = (...args) => load().record(...args);

/** Runs `fn` on a recording in place of the world, and gives its result. Fails if `fn` strays. */
export const replay: typeof Bundle.replay = (...args) => load().replay(...args);

/** Gives `fn` as a function whose calls are recorded, and answered from the recording in a replay. */
export const effect: typeof Bundle.effect = (...args) => load().effect(...args);

/** Makes the queries of a `pg` Pool or Client effects, and gives it back. */
export const wrapPg: typeof Bundle.wrapPg = (...args) => load().wrapPg(...args);

/** A middleware for Express and `node:http` that records each request into `folder`. */
export const recordRequests: typeof Bundle.recordRequests = (...args) =>
  load().recordRequests(...args);

/** Feeds a request that the middleware recorded to `handler`, and gives the response. */
export const replayRequest: typeof Bundle.replayRequest = (...args) =>
  load().replayRequest(...args);

/** Puts the hooks in now, so that modules loaded later keep them, however they keep them. */
export function prepareRecording(): void {
  load().holdHooks();
}

/** A recording to look into, and to replay by explicit calls. */
export class ReplayEngine {
  readonly #recording: Recording;

  /** `session` is a recording's path, or its bytes. */
  constructor(session: Path | Uint8Array) {
    this.#recording = load().openRecording(session);
  }

  /** As `replay`, from the start each time. */
  replay<Result>(fn: (mocks: Mocks) => Result, options?: ReplayOptions): Promise<Awaited<Result>> {
    return load().replayWithMocks(this.#recording, fn, options);
  }

  getTimeline(): TimelineEntry[] {
    return load().timelineOf(this.#recording);
  }

  /** All that the run had taken from outside, up to and including `sequence`. */
  getStateAt(sequence: number): ReplayState {
    return load().stateAt(this.#recording, sequence);
  }

  getDiff(from: number, to: number): StateDiff {
    return load().diffOf(this.#recording, from, to);
  }
}
