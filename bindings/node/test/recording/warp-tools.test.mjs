import assert from "node:assert/strict";
import { test } from "node:test";
import {
  Debugger,
  DeterminismValidator,
  ExecutionContext,
  Profiler,
  TraceReplayer,
} from "tickline/warp";

const seeded = async (ctx) => {
  await ctx.sleep(ctx.random() * 100);
  return ctx.random();
};

test("validateReplay passes a seeded function, and finds one that is not", async () => {
  const { valid, trace } = await TraceReplayer.validateReplay(seeded, 7);
  assert.deepEqual([valid, trace.map(({ type }) => type)], [true, ["schedule", "execute"]]);
  let runs = 0;
  const { difference } = await new TraceReplayer().validateReplay((ctx) => ctx.sleep(++runs), 7);
  assert.equal(difference.message, "the traces differ at event 0: at time: expected 1, came 2");
});

test("traces are formatted and compared", async () => {
  const { trace } = await TraceReplayer.validateReplay((ctx) => ctx.sleep(5));
  assert.equal(
    TraceReplayer.formatTrace(trace),
    "        5 ms  schedule  macro task 1\n        5 ms  execute   macro task 1",
  );
  assert.deepEqual(TraceReplayer.compareTraces(trace, [...trace]), { equal: true });
  const { at, actual } = TraceReplayer.compareTraces(trace, trace.slice(0, 1)).difference;
  assert.deepEqual([at, actual], [1, undefined]);
});

test("assertDeterministic gives the first run and place that differ", async () => {
  const { assertDeterministic } = DeterminismValidator;
  assert.deepEqual(await assertDeterministic(seeded, 5, 1), { isDeterministic: true });
  let runs = 0;
  const { isDeterministic, firstDifference } = await assertDeterministic(() => ++runs > 3, 5, 1);
  const { run, at, expected, actual } = firstDifference;
  assert.deepEqual([isDeterministic, run, at, expected, actual], [false, 4, "result", false, true]);
  await assert.rejects(assertDeterministic(seeded, 1), RangeError);
});

test("assertNonDeterministic says whether the seed matters", async () => {
  const { assertNonDeterministic } = DeterminismValidator;
  assert.equal((await assertNonDeterministic(seeded, [3, 4])).firstDifference.seed, 4);
  assert.deepEqual(await assertNonDeterministic(() => 1), { isNonDeterministic: false });
});

test("a Debugger shows what has run, what is pending and what repeats", () => {
  const ctx = new ExecutionContext();
  const debug = new Debugger(ctx);
  ctx.timers.setInterval(() => {}, 10);
  ctx.scheduler.scheduleTask(3, () => {}, "micro");
  const before = debug.takeSnapshot("before");
  ctx.advanceBy(35);
  assert.deepEqual(
    [before.pendingTasks.map(({ time }) => time), debug.getSnapshots()],
    [[3, 10], [before]],
  );
  assert.deepEqual(debug.getSummary(), {
    time: 35,
    scheduledTasks: 5,
    executedTasks: 4,
    pendingTasks: 1,
    microTasks: 1,
    macroTasks: 3,
  });
  assert.deepEqual(debug.findPatterns(), [{ periodMs: 10, count: 3, startTime: 10, endTime: 30 }]);
  const lines = debug.visualizeTimeline().split("\n");
  assert.equal(lines[0], `        3 ms |*${"-".repeat(39)}| micro task 2`);
  assert.equal(lines[4], `       40 ms |${"-".repeat(39)}o| macro task 5, pending`);
});

test("a Profiler gives each task's real time, and adds it up by name", () => {
  const ctx = new ExecutionContext();
  const profiler = new Profiler(ctx);
  const crunch = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
  ctx.timers.setTimeout(crunch, 1e6);
  ctx.timers.setTimeout(crunch, 2e6);
  ctx.scheduler.scheduleTask(5, () => {}, "macro", { name: "tidy" });
  ctx.executeAll();
  profiler.stop();
  ctx.timers.setTimeout(crunch, 1);
  ctx.executeAll();
  const { tasks, byName } = profiler.getReport();
  assert.deepEqual(
    tasks.map(({ name }) => name),
    ["tidy", "crunch", "crunch"],
  );
  const crunching = byName.find(({ name }) => name === "crunch");
  assert.ok(crunching.totalMs >= 39 && crunching.count === 2);
  assert.equal(profiler.getBottleneck().totalMs, Math.max(crunching.totalMs, tasks[0].realMs));
  assert.match(profiler.formatReport(), /^3 tasks took .* 2 x crunch/s);
});
