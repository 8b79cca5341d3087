/**
 * The firing loop, which carries out what the core's driver decides.
 *
 * Each advance is a generator, so that its sync and async forms are one piece of code. It yields
 * `SETTLE`, or the real milliseconds to wait.
 */

import type { Engine } from "./engine.js";
import { floats, native } from "./native.js";
import { Flag, Float, Goal, Step } from "./protocol.js";
import type { Timer } from "./timer.js";

/** Let promises and ticks run. */
export const SETTLE = -1;

const STRICT_GOALS = [Goal.By, Goal.To, Goal.Suspend];

export type Run<Result = unknown> = Generator<number, Result, void>;

/** When `engine.ticking` is set, and when faked jobs run. Suites written for fake-timers see both. */
export enum Style {
  /** It is set throughout. After a timer come promises, then jobs. An error waits for the end. */
  Tick,
  /** It is set for a timer and its jobs. Promises come after. */
  Single,
  /** It is set for a timer, its jobs and its promises. */
  Skip,
}

export interface Plan {
  goal: Goal;
  ms: number;
  ns: number;
  style: Style;
  /** Asked before each step. */
  isOver?: () => boolean;
  /** Called before each timer runs. */
  onFire?: (timer: Timer) => void;
  /** Tests an advance-until's condition. Says whether that has started work. */
  check?: () => boolean;
  /** Called once the goal is reached, even if a timer has thrown. */
  onEnd?: () => void;
}

/** Gives the date at its end. */
export function* drive(engine: Engine, plan: Plan, isAsync: boolean): Run<number> {
  const { style, isOver, onFire } = plan;
  const { jobs } = engine;
  const errors: unknown[] = [];
  const advance = engine.begin(plan.goal, plan.ms, plan.ns, isAsync);
  const skips = plan.goal === Goal.Skip || plan.goal === Goal.Until ? 1 : 0;
  engine.skips += skips;
  // fake-timers lets the next timer in ahead of promises that a job resolves. Law 2 does not.
  const settlesJobs = engine.shared || style === Style.Skip || STRICT_GOALS.includes(plan.goal);
  // The pump turns the loop before it starts an advance, as we do after each timer.
  let hasSettled = !settlesJobs;
  let isTicking = style === Style.Tick;
  const flags = style === Style.Skip ? Flag.Skips : 0;
  if (isTicking) engine.ticking = true;
  try {
    // fake-timers starts a sync tick over, after its first timer, if its first jobs set the date back.
    let startsOver = false;
    if (isTicking && !isAsync && !settlesJobs && jobs.count > 0) {
      const startMs = engine.wallMs();
      startsOver = jobs.run() && engine.wallMs() < startMs;
    }
    for (;;) {
      if (isOver?.()) break;
      if (jobs.run()) {
        if (isAsync && settlesJobs) yield SETTLE;
        continue;
      }
      const step = engine.step(advance, isAsync, flags);
      if (step >= 0) {
        const timer = engine.take(step);
        onFire?.(timer);
        if (style === Style.Tick) {
          try {
            timer.run();
          } catch (error) {
            if (errors.length === 0) errors.push(error);
          }
          if (isAsync) yield SETTLE;
          if (startsOver) engine.ticking = true;
          startsOver = false;
        } else {
          engine.ticking = isTicking = true;
          timer.run();
          jobs.run();
          if (style === Style.Single) engine.ticking = false;
          if (isAsync) yield SETTLE;
          engine.ticking = isTicking = false;
        }
      } else if (step === Step.Done) {
        break;
      } else if (step === Step.Wait) {
        yield floats[Float.Ms];
      } else if (step === Step.Settle) {
        if (!hasSettled) yield engine.shared ? 0 : SETTLE;
      } else if (step === Step.Turn) {
        yield 0;
      } else if (plan.check?.()) {
        yield 0;
      }
      hasSettled = step >= 0 && !settlesJobs;
    }
  } finally {
    if (isTicking) engine.ticking = false;
    engine.skips -= skips;
    engine.end(advance);
  }
  plan.onEnd?.();
  if (errors.length > 0) throw errors[0];
  return engine.wallMs();
}

/** Moves to a goal, firing every timer on the way even if one throws. */
export function tick(engine: Engine, goal: Goal, ms: number, ns: number, isAsync: boolean): Run {
  return drive(engine, { goal, ms, ns, style: Style.Tick }, isAsync);
}

/** Lets work in this process and in the others finish, without moving time. */
export function* settle(engine: Engine, isAsync: boolean): Run<void> {
  if (isAsync || engine.shared)
    yield* drive(engine, { goal: Goal.Settle, ms: 0, ns: 0, style: Style.Single }, isAsync);
  else engine.jobs.run();
}

/** Fires this process's next timer, if it has one. Jobs that its promises add are left waiting. */
export function* next(engine: Engine, isAsync: boolean): Run<void> {
  yield* settle(engine, isAsync);
  let fired = false;
  const onFire = () => {
    fired = true;
  };
  const isOver = () => fired || engine.pending === 0;
  if (!isOver())
    yield* drive(
      engine,
      { goal: Goal.Drain, ms: 0, ns: 0, style: Style.Single, isOver, onFire },
      isAsync,
    );
}

/** Fires this process's timers until it has none, or until the watchdog's limit is passed. */
export function* runAll(engine: Engine, isAsync: boolean): Run<void> {
  const { watchdog } = engine;
  let fired = 0;
  let last: Timer | undefined;
  const onFire = (timer: Timer) => {
    watchdog.approach(fired++);
    last = timer;
  };
  const isOver = () => {
    if (engine.pending === 0) return true;
    if (fired >= watchdog.limit) throw watchdog.error(last ?? engine.listPending()[0][0]);
    return false;
  };
  try {
    do {
      yield* drive(
        engine,
        { goal: Goal.Drain, ms: 0, ns: 0, style: Style.Single, isOver, onFire },
        isAsync,
      );
      yield* settle(engine, isAsync);
    } while (engine.pending > 0);
  } finally {
    watchdog.rest();
  }
}

/** Carries out a sync advance, which yields only to wait for another thread or process. */
export function runNow<Result>(run: Run<Result>): Result {
  for (;;) {
    const { done, value } = run.next();
    if (done) return value;
    native.pause(Math.max(value, 0), false);
  }
}
