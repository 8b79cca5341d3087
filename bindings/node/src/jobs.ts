/** Faked `nextTick` and `queueMicrotask` jobs, which run between timers. */

import type { Watchdog } from "./runaway.js";
import type { Timer } from "./timer.js";

export class Jobs {
  /** How many of the user's jobs wait. */
  count = 0;
  /** Some have run, and the promises that they resolved have not. */
  haveJustRun = false;
  /** Each job, and whether it is the user's. A map's iterator sees what is added on the way. */
  #queue: Map<Timer, boolean> | undefined;

  constructor(private readonly watchdog: Watchdog) {}

  add(job: Timer): void {
    this.#push(job, true);
    this.count++;
  }

  /** Adds a job of Node's own, which runs with the next tick or at its real turn, if that is first. */
  addRuntime(job: Timer, scheduleReal: (run: () => void) => void): void {
    this.#push(job, false);
    // Node must get its job even if the clock forgets it.
    scheduleReal(() => {
      this.#queue?.delete(job);
      if (job.refed) runOnce(job);
    });
  }

  /** Runs every job, and those that they add. Says whether there were any. */
  run(): boolean {
    if (this.#queue === undefined) return false;
    this.haveJustRun = true;
    this.#drain(this.#queue);
    return true;
  }

  clear(): void {
    this.#queue?.clear();
    this.#queue = undefined;
    this.count = 0;
  }

  #push(job: Timer, isUsers: boolean): void {
    this.#queue ??= new Map();
    this.#queue.set(job, isUsers);
  }

  #drain(queue: Map<Timer, boolean>): void {
    const { watchdog } = this;
    const wasTracing = watchdog.tracing;
    let ran = 0;
    try {
      for (const [job, isUsers] of queue) {
        queue.delete(job);
        if (isUsers) this.count--;
        if (isUsers) watchdog.approach(ran++);
        runOnce(job);
        if (ran > watchdog.limit && this.count > 0) throw watchdog.error(job);
      }
    } finally {
      if (!wasTracing) watchdog.rest();
      if (this.#queue?.size === 0) this.#queue = undefined;
    }
  }
}

function runOnce(job: Timer): void {
  job.refed = false;
  job.run();
}
