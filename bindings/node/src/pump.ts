/** Runs a clock's async advances, one at a time, turning the real event loop between their steps. */

import { type Run, SETTLE } from "./advance.js";
import { Batch } from "./batch.js";
import type { Engine } from "./engine.js";
import { watchOwnWorkers } from "./loop.js";
import { ints, native } from "./native.js";
import { Int } from "./protocol.js";
import { real } from "./real.js";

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

watchOwnWorkers();

export class Pump {
  readonly #entries: Entry[] = [];
  readonly #batch = new Batch(() => this.#onImmediate());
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
      this.#schedule(true);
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
    this.#schedule();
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
    this.#batch.rest();
    this.engine.follower?.wake();
  }

  #schedule(mayGrow = false): void {
    if (this.#batch.left > 0) return;
    this.#mustPoll = false;
    this.#batch.queue(mayGrow && !this.engine.shared, this.engine.ownsImmediates);
  }

  #onImmediate(): void {
    const { engine } = this;
    const batch = this.#batch;
    if (this.#entries.length === 0 || this.#nap !== undefined) return;
    engine.hasNoImmediates = engine.ownsImmediates || batch.isAlone();
    // The first step counts the program's immediates. Any later one must leave them their turn.
    const overtakes = !engine.hasNoImmediates && !batch.hasJustBegun;
    if (this.#mustPoll || overtakes || batch.hasJustEnded) {
      const mayGrow = !this.#mustPoll && batch.hasJustEnded;
      this.#mustPoll = true;
      this.#schedule(mayGrow);
      return;
    }
    if (batch.hasJustBegun) ints[Int.HasPolled] = 1;
    engine.jobs.haveJustRun = false;
    const pauseMs = this.#step(this.#entries[0]);
    if (this.#entries.length === 0) return;
    if (pauseMs === SETTLE) this.#schedule(true);
    else this.#wait(pauseMs);
  }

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
      this.#schedule();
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
