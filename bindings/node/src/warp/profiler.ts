/** The real time that a `warp` context's tasks take, which its virtual clock does not show. */

import { Engine } from "../engine.js";
import { describe, nsToMs } from "../times.js";
import type { Clock } from "./clocks.js";
import { ExecutionContext } from "./context.js";

/** The tasks that share a name: `meta.name`, or else their callback's. */
export interface TaskProfile {
  name: string;
  count: number;
  totalMs: number;
  slowestMs: number;
  /** Of all the time measured, from 0 to 1. */
  share: number;
}

export interface ProfileReport {
  totalMs: number;
  /** In the order in which they ran. */
  tasks: { taskId: number; name: string; realMs: number }[];
  /** Costliest first. */
  byName: TaskProfile[];
  bottleneck: TaskProfile | undefined;
}

export class Profiler {
  readonly #tasks: ProfileReport["tasks"] = [];
  readonly #stop: () => void;

  /** Measures the tasks that run from now until `stop`. */
  constructor(context: ExecutionContext<Clock>) {
    if (!(context instanceof ExecutionContext))
      throw new TypeError(`a Profiler takes a warp context, not ${describe(context)}`);
    const real = Engine.system();
    this.#stop = context.scheduler.watch(({ id, meta }, callback) => {
      const name = String(meta?.name ?? (callback.name || "anonymous"));
      const task = { taskId: id, name, realMs: 0 };
      const startNs = real.nowNs();
      this.#tasks.push(task);
      return () => {
        task.realMs = nsToMs(real.nowNs() - startNs);
      };
    });
  }

  stop(): void {
    this.#stop();
  }

  getReport(): ProfileReport {
    const totalMs = this.#tasks.reduce((sum, { realMs }) => sum + realMs, 0);
    const profiles = new Map<string, TaskProfile>();
    for (const { name, realMs } of this.#tasks) {
      const profile = profiles.get(name) ?? { name, count: 0, totalMs: 0, slowestMs: 0, share: 0 };
      profile.count++;
      profile.totalMs += realMs;
      profile.slowestMs = Math.max(profile.slowestMs, realMs);
      profile.share = totalMs === 0 ? 0 : profile.totalMs / totalMs;
      profiles.set(name, profile);
    }
    const byName = [...profiles.values()].sort((a, b) => b.totalMs - a.totalMs);
    const tasks = this.#tasks.map((task) => ({ ...task }));
    return { totalMs, tasks, byName, bottleneck: byName[0] };
  }

  /** The tasks that took the most real time between them. */
  getBottleneck(): TaskProfile | undefined {
    return this.getReport().bottleneck;
  }

  formatReport(): string {
    const { totalMs, tasks, byName } = this.getReport();
    const lines = byName.map(
      ({ name, count, totalMs, share }) =>
        `${(share * 100).toFixed(0).padStart(4)}%${totalMs.toFixed(3).padStart(12)} ms${String(count).padStart(8)} x ${name}`,
    );
    return [`${tasks.length} tasks took ${totalMs.toFixed(3)} ms of real time`, ...lines].join(
      "\n",
    );
  }
}
