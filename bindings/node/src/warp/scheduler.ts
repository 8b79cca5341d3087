import { runAll, runNow, tick } from "../advance.js";
import { Class, Goal } from "../protocol.js";
import { type Callback, Timer } from "../timer.js";
import { describe, nsToMs, split } from "../times.js";
import { Clock, LATEST_MS, toNs } from "./clocks.js";
import type { TaskType, TraceEvent, TraceRecorder } from "./trace.js";

/** How many tasks `executeAll` runs, beyond those that it found, before it takes them for endless. */
const LOOP_LIMIT = 100_000;

export interface Task {
  id: number;
  time: number;
  taskType: TaskType;
  meta?: Record<string, unknown>;
}

/** Is told that a task is about to run, and gives what to call once it has. */
type Watcher = (task: Task, callback: Callback) => () => void;

/** Runs tasks in order of time, then micro before macro, then id. */
export class DeterministicScheduler {
  readonly #clock: Clock;
  readonly #trace: TraceRecorder | undefined;
  readonly #tasks = new Map<number, [Task, Timer]>();
  #watchers: Watcher[] = [];
  #lastId = 0;

  constructor(clock: Clock, trace?: TraceRecorder) {
    if (!(clock instanceof Clock))
      throw new TypeError(`${describe(clock)} is not a VirtualClock or a SystemClock`);
    this.#clock = clock;
    this.#trace = trace;
  }

  /** Gives the task's id. A time in the past is due at once. */
  scheduleTask(
    time: number,
    callback: () => unknown,
    taskType: TaskType = "macro",
    meta?: Record<string, unknown>,
  ): number {
    if (taskType !== "micro" && taskType !== "macro")
      throw new TypeError(`${describe(taskType)} is not a type of task: use micro or macro`);
    const task = { id: 0, time, taskType, ...(meta && { meta }) };
    return this.#schedule(task, toNs(time, "a task's time"), callback, callback);
  }

  /** @internal `run` calls the user's `callback`, which is the one to blame for a runaway. */
  scheduleAt(timeNs: bigint, run: () => unknown, callback: Callback): number {
    return this.#schedule(
      { id: 0, time: nsToMs(timeNs), taskType: "macro" },
      timeNs,
      run,
      callback,
    );
  }

  /** @internal A negative delay counts as 0. */
  scheduleAfter(delayMs: number, run: () => unknown, callback: Callback): number {
    const { engine } = this.#clock;
    if (typeof delayMs === "number" && (delayMs | 0) === delayMs && delayMs >= 0) {
      const time = engine.nowMs() + delayMs;
      if (time < LATEST_MS)
        return this.#schedule({ id: 0, time, taskType: "macro" }, delayMs, run, callback);
    }
    const delayNs = toNs(delayMs, "a delay");
    return this.scheduleAt(engine.nowNs() + (delayNs > 0n ? delayNs : 0n), run, callback);
  }

  /** `due` is a time in nanoseconds or, which is quicker, a delay in whole milliseconds. */
  #schedule(task: Task, due: bigint | number, run: () => unknown, callback: Callback): number {
    if (typeof callback !== "function")
      throw new TypeError(`${describe(callback)} is not a callback`);
    const { engine } = this.#clock;
    task.id = this.#lastId + 1;
    const timer = new Timer(() => {
      this.#tasks.delete(task.id);
      if (this.#trace?.enabled) this.#record("execute", task, this.#clock.now());
      if (this.#watchers.length === 0) run();
      else this.#runWatched(task, run, callback);
    });
    const timerClass = task.taskType === "micro" ? Class.Immediate : Class.Ordinary;
    if (typeof due === "number") engine.armAfter(timer, due, timerClass);
    else engine.armAt(timer, due, timerClass);
    if (engine.watchdog.tracing) engine.watchdog.trace(timer, "Task", this.#schedule, callback);
    this.#lastId = task.id;
    this.#tasks.set(task.id, [task, timer]);
    if (this.#trace?.enabled) this.#record("schedule", task, task.time);
    return task.id;
  }

  /** Says whether the task was still pending. */
  cancelTask(id: number): boolean {
    const timer = this.#tasks.get(id)?.[1];
    this.#tasks.delete(id);
    if (timer === undefined || !this.#clock.engine.slots.has(timer)) return false;
    this.#clock.engine.cancel(timer);
    return true;
  }

  /** The tasks that have not run, in the order in which they will. */
  pendingTasks(): Task[] {
    const byTimer = new Map([...this.#tasks.values()].map(([task, timer]) => [timer, task]));
    return this.#clock.engine.listPending().flatMap(([timer]) => byTimer.get(timer) ?? []);
  }

  /** Runs tasks until there are none. Fails if they keep adding more without end. */
  executeAll(): void {
    const { engine } = this.#clock;
    engine.watchdog.limit = engine.pending + LOOP_LIMIT;
    runNow(runAll(engine, false));
  }

  /** Runs the tasks that are due by `time`, and moves the clock there. */
  executeUntilTime(time: number): void {
    runNow(tick(this.#clock.engine, Goal.To, ...split(toNs(time, "a time")), false));
  }

  /** @internal Gives the function that ends the watch. */
  watch(watcher: Watcher): () => void {
    this.#watchers.push(watcher);
    return () => {
      this.#watchers = this.#watchers.filter((other) => other !== watcher);
    };
  }

  #runWatched(task: Task, run: () => unknown, callback: Callback): void {
    const ends = this.#watchers.map((watcher) => watcher(task, callback));
    try {
      run();
    } finally {
      for (const end of ends) end();
    }
  }

  #record(type: TraceEvent["type"], { id, taskType, meta }: Task, time: number): void {
    this.#trace?.record({ type, taskId: id, time, taskType, ...(meta && { meta }) });
  }
}
