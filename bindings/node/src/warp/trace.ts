export type TaskType = "micro" | "macro";

export interface TraceEvent {
  type: "schedule" | "execute";
  taskId: number;
  /** When the task is due, for `schedule`; when it ran, for `execute`. */
  time: number;
  taskType: TaskType;
  meta?: Record<string, unknown>;
}

export class TraceRecorder {
  #events: TraceEvent[] = [];

  constructor(public enabled = true) {}

  record(event: TraceEvent): void {
    if (this.enabled) this.#events.push(event);
  }

  /** A copy of the events so far, in order. */
  exportTrace(): TraceEvent[] {
    return this.#events.map((event) => ({ ...event }));
  }

  clear(): void {
    this.#events = [];
  }
}
