/** Advances that move time whenever everything waits. */

import { drive, type Plan, type Run, Style } from "./advance.js";
import type { Engine } from "./engine.js";
import { Goal } from "./protocol.js";
import { Rank, submit } from "./pump.js";
import { throwUncaught } from "./real.js";
import { describe, split } from "./times.js";

/** A promise to wait for, or a predicate, which may be async, to test until it gives a truthy value. */
export type Condition<Value> = PromiseLike<Value> | (() => Value | PromiseLike<Value>);

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === "function";
}

export function skipUntil(
  engine: Engine,
  isOver: () => boolean,
  rank: Rank,
  style = Style.Skip,
): Promise<unknown> {
  return submit(
    engine,
    drive(engine, { goal: Goal.Skip, ms: 0, ns: 0, style, isOver }, true),
    rank,
  );
}

/** Skips until the function returned is called. A callback's error is uncaught, and skipping goes on. */
export function skipInBackground(engine: Engine, style: Style): () => void {
  let stopped = false;
  const start = () =>
    skipUntil(engine, () => stopped, Rank.Background, style).catch((error) => {
      throwUncaught(error);
      if (!String(error?.code).startsWith("TICKLINE_")) start();
    });
  start();
  return () => {
    stopped = true;
    engine.pump?.wake();
  };
}

export function advanceUntil<Value>(
  engine: Engine,
  condition: Condition<Value>,
  withinNs?: bigint,
): Promise<Value> {
  let outcome: (() => Value) | undefined;
  let isOver = false;
  let isTesting = false;
  const end = (result: () => Value) => {
    outcome = result;
    engine.pump?.wake();
  };
  const fail = (error: unknown) =>
    end(() => {
      throw error;
    });

  let check: () => boolean;
  if (isThenable(condition)) {
    condition.then((value) => end(() => value as Value), fail);
    check = () => {
      isOver = outcome !== undefined;
      return false;
    };
  } else if (typeof condition === "function") {
    const accept = (value: unknown) => {
      isTesting = false;
      if (value) end(() => value as Value);
    };
    // An async predicate may itself need time to pass, so time is not stopped for it.
    check = () => {
      if (isTesting) return false;
      const value = condition();
      isTesting = isThenable(value);
      if (isThenable(value)) value.then(accept, fail);
      else accept(value);
      return isTesting;
    };
  } else {
    throw new TypeError(
      `cannot advance until ${describe(condition)}: give a promise or a function`,
    );
  }

  const [ms, ns] = withinNs === undefined ? [Number.NaN, 0] : split(withinNs);
  const stopsAtOnce = !isThenable(condition);
  const plan: Plan = {
    goal: Goal.Until,
    ms,
    ns,
    style: Style.Skip,
    check,
    isOver: () => isOver || (stopsAtOnce && outcome !== undefined),
  };
  function* run(): Run<Value> {
    yield* drive(engine, plan, true);
    return (outcome as () => Value)();
  }
  return submit(engine, run(), Rank.Waiting);
}
