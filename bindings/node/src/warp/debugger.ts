/** Looks into a `warp` context: what has run, what is pending, and what keeps repeating. */

import { describe } from "../times.js";
import type { Clock } from "./clocks.js";
import { ExecutionContext } from "./context.js";
import type { Task } from "./scheduler.js";
import type { TraceEvent } from "./trace.js";

export interface Snapshot {
  label: string | undefined;
  time: number;
  pendingTasks: Task[];
  executedTasks: number;
}

export interface Summary {
  time: number;
  scheduledTasks: number;
  executedTasks: number;
  pendingTasks: number;
  microTasks: number;
  macroTasks: number;
}

/** Tasks that ran at equal steps. A period of 0 is a loop in which time does not move. */
export interface Pattern {
  periodMs: number;
  count: number;
  startTime: number;
  endTime: number;
}

const BAR_WIDTH = 40;

export class Debugger {
  readonly #context: ExecutionContext<Clock>;
  readonly #snapshots: Snapshot[] = [];

  /** Turns the context's trace on, so it sees all that happens from now. */
  constructor(context: ExecutionContext<Clock>) {
    if (!(context instanceof ExecutionContext))
      throw new TypeError(`a Debugger takes a warp context, not ${describe(context)}`);
    this.#context = context;
    context.trace.enabled = true;
  }

  getPendingTasks(): Task[] {
    return this.#context.scheduler.pendingTasks();
  }

  takeSnapshot(label?: string): Snapshot {
    const { time, executedTasks } = this.getSummary();
    const snapshot = { label, time, pendingTasks: this.getPendingTasks(), executedTasks };
    this.#snapshots.push(snapshot);
    return snapshot;
  }

  getSnapshots(): Snapshot[] {
    return [...this.#snapshots];
  }

  getSummary(): Summary {
    const executed = this.#events("execute");
    const microTasks = executed.filter(({ taskType }) => taskType === "micro").length;
    return {
      time: this.#context.clock.now(),
      scheduledTasks: this.#events("schedule").length,
      executedTasks: executed.length,
      pendingTasks: this.getPendingTasks().length,
      microTasks,
      macroTasks: executed.length - microTasks,
    };
  }

  /** One line for each task that has run (`*`) or is pending (`o`), placed by its time. */
  visualizeTimeline(): string {
    const rows = [
      ...this.#events("execute").map((event) => ({ ...event, id: event.taskId, mark: "*" })),
      ...this.getPendingTasks().map((task) => ({ ...task, mark: "o" })),
    ];
    if (rows.length === 0) return "no tasks";
    const start = rows.reduce((least, { time }) => Math.min(least, time), rows[0].time);
    const span = rows.reduce((most, { time }) => Math.max(most, time), start) - start || 1;
    const lines = rows.map(({ time, id, taskType, mark }) => {
      const column = Math.round(((time - start) / span) * (BAR_WIDTH - 1));
      const bar = `${"-".repeat(column)}${mark}`.padEnd(BAR_WIDTH, "-");
      return `${`${time} ms`.padStart(12)} |${bar}| ${taskType} task ${id}${mark === "o" ? ", pending" : ""}`;
    });
    return lines.join("\n");
  }

  /** Stretches in which at least `leastCount` tasks in a row ran at equal steps, longest first. */
  findPatterns(leastCount = 3): Pattern[] {
    const times = this.#events("execute").map(({ time }) => time);
    // To the nanosecond, so that a period such as 0.1 ms is not lost to rounding.
    const stepTo = (index: number) => Math.round((times[index] - times[index - 1]) * 1e6) / 1e6;
    const patterns: Pattern[] = [];
    for (let first = 0, last = 1; last < times.length; last++) {
      if (stepTo(last + 1) === stepTo(last)) continue;
      const [count, startTime, endTime] = [last - first + 1, times[first], times[last]];
      if (count >= leastCount) patterns.push({ periodMs: stepTo(last), count, startTime, endTime });
      first = last;
    }
    return patterns.sort((a, b) => b.count - a.count);
  }

  #events(type: TraceEvent["type"]): TraceEvent[] {
    return this.#context.trace.exportTrace().filter((event) => event.type === type);
  }
}
