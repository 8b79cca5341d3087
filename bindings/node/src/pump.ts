/** Runs a clock's async advances, one at a time, turning the real event loop between their steps. */

import { type Run, SETTLE } from "./advance.js";
import type { Engine } from "./engine.js";
import { loopIsAt } from "./loop.js";
import { native } from "./native.js";
import { real } from "./real.js";

/** Node drains promises and ticks between immediates, so many queued at once settle as well as many turns. */
const LARGEST_BATCH = 128;

/** An advance gives way to any of a higher rank, whose caller it may be waiting for. */
export enum Rank {
  /** Skips on nobody's behalf, so it neither keeps the process alive nor ends with a test. */
  Background,
  Waiting,
  Explicit,
  /** Closing a timeline comes first, and goes on after a test ends. */
  Closing,
}

interface Entry {
  run: Run<unknown>;
  rank: Rank;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

const active = new Set<Pump>();

export class Pump {
  readonly #entries: Entry[] = [];
  #queued = 0;
  #batch = 1;
  #hasPolled = false;
  #mustPoll = false;
  #nap: NodeJS.Timeout | undefined;

  constructor(private readonly engine: Engine) {}

  submit<Result>(run: Run<Result>, rank: Rank): Promise<Result> {
    return new Promise((resolve, reject) => {
      // Explicit advances queue. The others nest, since an older one may be waiting for a newer.
      const goesAfter = (entry: Entry) =>
        entry.rank > rank || (entry.rank === rank && rank === Rank.Explicit);
      this.#entries.splice(this.#entries.findLastIndex(goesAfter) + 1, 0, {
        run,
        rank,
        resolve,
        reject,
      });
      active.add(this);
      this.#mustPoll = true;
      this.wake();
      this.#schedule(1);
    });
  }

  get isRunning(): boolean {
    return this.#entries.length > 0;
  }

  /** Cuts a wait short. */
  wake(): void {
    if (this.#nap === undefined) return;
    real.clearTimeout(this.#nap);
    this.#nap = undefined;
    this.#schedule(1);
  }

  /** Their promises never settle, since the test that awaited them is over. */
  cancel(ranks: Rank[]): void {
    for (const entry of this.#entries.filter(({ rank }) => ranks.includes(rank))) {
      this.#remove(entry);
      entry.run.return(undefined);
    }
    this.wake();
  }

  #remove(entry: Entry): void {
    this.#entries.splice(this.#entries.indexOf(entry), 1);
    if (this.#entries.length > 0) return;
    active.delete(this);
    this.engine.follower?.wake();
  }

  #schedule(count: number): void {
    if (this.#queued > 0) return;
    this.#batch = count;
    this.#hasPolled = true;
    this.#mustPoll = false;
    for (; this.#queued < count; this.#queued++) real.setImmediate(this.#onImmediate);
  }

  readonly #onImmediate = (): void => {
    this.#queued--;
    if (this.#entries.length === 0 || this.#nap !== undefined) return;
    const mayBatch = this.engine.ownsImmediates && !this.engine.shared;
    const nextBatch = mayBatch ? Math.min(this.#batch * 4, LARGEST_BATCH) : 1;
    // By the last of a batch, Node has stopped the handle that runs immediates, which reads as a change.
    if (this.#mustPoll || (this.#queued === 0 && this.#batch > 1)) {
      this.#schedule(this.#mustPoll ? 1 : nextBatch);
      return;
    }
    loopIsAt(this.#hasPolled, this.#queued > 0);
    this.#hasPolled = false;
    const pauseMs = this.#step(this.#entries[0]);
    if (this.#entries.length === 0) return;
    if (pauseMs === SETTLE) this.#schedule(nextBatch);
    else this.#wait(pauseMs);
  };

  #step(entry: Entry): number {
    try {
      const { done, value } = entry.run.next();
      if (!done) return value;
      entry.resolve(value);
    } catch (error) {
      entry.reject(error);
    }
    this.#remove(entry);
    return 0;
  }

  #wait(ms: number): void {
    this.#mustPoll = true;
    // Node's timers count whole milliseconds, and a step between processes takes far less.
    if (ms < 1) {
      if (ms > 0 || this.engine.shared) native.pause(ms, true);
      this.#schedule(1);
      return;
    }
    this.#nap = real.setTimeout(() => this.wake(), ms);
    if (this.#entries.every(({ rank }) => rank === Rank.Background) && this.engine.pending === 0)
      this.#nap.unref();
  }
}

export function submit<Result>(
  engine: Engine,
  run: Run<Result>,
  rank = Rank.Explicit,
): Promise<Result> {
  engine.pump ??= new Pump(engine);
  return engine.pump.submit(run, rank);
}

export function cancelAdvances(ranks: Rank[]): void {
  for (const pump of active) pump.cancel(ranks);
}
