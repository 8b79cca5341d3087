import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { install } from "tickline";
import {
  DeterministicScheduler,
  ExecutionContext,
  SeededRNG,
  SystemClock,
  TimerManager,
  TraceRecorder,
  VirtualClock,
  warp,
} from "tickline/warp";

test("it skips whenever the function waits, and gives its result", async () => {
  const before = [setTimeout, Date];
  const result = await warp(async (ctx) => {
    assert.deepEqual([setTimeout, Date], before);
    await Promise.all([ctx.sleep(100), ctx.sleep(50)]);
    return ctx.clock.now();
  });
  assert.equal(result, 100);
});

test("concurrent runs and installed fake timers cannot disturb each other", async (t) => {
  const clock = install();
  t.after(clock.uninstall);
  const run = (periodMs) => async (ctx) => {
    for (let step = 0; step < 50; step++) await ctx.sleep(periodMs);
    return [ctx.clock.now(), ctx.random()];
  };
  const results = await Promise.all([
    warp(run(0.5), { seed: 1 }),
    warp(run(1000), { initialTime: 7 }),
  ]);
  assert.deepEqual(results, [
    [25, 2446961676 / 2 ** 32],
    [50_007, 2543965083 / 2 ** 32],
  ]);
  assert.equal(clock.now, 0);
});

test("timers that are pending when it returns do not run, and stay on the context", async () => {
  const fired = [];
  const context = await warp(async (ctx) => {
    const slept = ctx.sleep(10);
    ctx.timers.setTimeout(() => fired.push("tied"), 10);
    ctx.sleep(20).then(() => fired.push("slept"));
    await slept;
    return ctx;
  });
  await new Promise((resolve) => setTimeout(resolve, 10));
  assert.deepEqual(
    [fired, context.scheduler.pendingTasks().map(({ time }) => time)],
    [[], [10, 20]],
  );
  context.executeAll();
  await null;
  assert.deepEqual(fired, ["tied", "slept"]);
});

test("it rejects with the function's error, or a timer's", async () => {
  await assert.rejects(
    warp((ctx) => ctx.sleep(5).then(() => assert.fail("mine"))),
    /mine/,
  );
  const throwing = (ctx) => {
    ctx.timers.setTimeout(() => assert.fail("a timer's"), 1);
    return ctx.sleep(5);
  };
  await assert.rejects(warp(throwing), /a timer's/);
});

test("file work takes no virtual time, and an outside server does not time out", async (t) => {
  const server = fork(new URL("programs/slow-server.mjs", import.meta.url), ["30"]);
  t.after(() => server.kill());
  const [url] = await once(server, "message");
  await warp(async (ctx) => {
    const timeout = ctx.sleep(3_600_000).then(() => "timed out");
    await readFile(new URL(import.meta.url));
    assert.equal(ctx.clock.now(), 0);
    for (let round = 0; round < 3; round++) {
      assert.equal(
        await Promise.race([fetch(url).then((response) => response.text()), timeout]),
        "answer",
      );
    }
  });
});

test("sleep skips outside warp too, and no further than it must", async () => {
  const ctx = new ExecutionContext({ initialTime: 1000 });
  ctx.timers.setTimeout(() => assert.fail("too far"), 500);
  await ctx.sleep(100);
  await ctx.sleep(100);
  ctx.advanceBy(50);
  ctx.advanceTo(0);
  assert.equal(ctx.clock.now(), 1250);
});

test("tasks run by time, then micro before macro, then id, and are traced", () => {
  const [clock, trace, log] = [new VirtualClock(0), new TraceRecorder(), []];
  const scheduler = new DeterministicScheduler(clock, trace);
  const tasks = [
    [20, "macro"],
    [10, "macro"],
    [10, "micro"],
    [10, "macro"],
  ];
  for (const [index, [time, type]] of tasks.entries())
    scheduler.scheduleTask(time, () => log.push(index + 1), type);
  scheduler.executeUntilTime(15);
  assert.deepEqual([log, clock.now()], [[3, 2, 4], 15]);
  scheduler.scheduleTask(16, () => {}, "micro", { label: "last" });
  scheduler.executeAll();
  assert.deepEqual(trace.exportTrace().slice(-3), [
    { type: "schedule", taskId: 5, time: 16, taskType: "micro", meta: { label: "last" } },
    { type: "execute", taskId: 5, time: 16, taskType: "micro", meta: { label: "last" } },
    { type: "execute", taskId: 1, time: 20, taskType: "macro" },
  ]);
});

test("recordTrace turns the context's trace on", async () => {
  const run = (ctx) => ctx.sleep(5).then(() => ctx.trace.exportTrace().map(({ type }) => type));
  assert.deepEqual(
    [await warp(run, { recordTrace: true }), await warp(run)],
    [["schedule", "execute"], []],
  );
});

test("timeouts and intervals are set and cleared, and an endless one is named", () => {
  const clock = new VirtualClock();
  const scheduler = new DeterministicScheduler(clock);
  const timers = new TimerManager(scheduler, clock);
  const log = [];
  const interval = timers.setInterval(() => log.push(clock.now()), 10);
  timers.clearTimeout(timers.setTimeout(() => log.push("cleared"), 5));
  timers.setTimeout((id) => timers.clearInterval(id), 35, interval);
  scheduler.executeAll();
  assert.deepEqual(log, [10, 20, 30]);
  timers.setInterval(function heartbeat() {}, 0);
  assert.throws(() => scheduler.executeAll(), { stack: /Task - heartbeat/ });
  clock.reset(3);
  assert.deepEqual([clock.now(), scheduler.pendingTasks()], [3, []]);
});

test("setSeed starts the stream again", () => {
  const rng = new SeededRNG(42);
  rng.random();
  rng.setSeed(42);
  assert.equal(rng.random(), 84156073 / 2 ** 32);
});

test("the same code runs on the system clock", async () => {
  const run = async (ctx) => {
    const startMs = ctx.clock.now();
    await ctx.sleep(20);
    return ctx.clock.now() - startMs;
  };
  assert.ok((await warp(run, { clock: new SystemClock() })) >= 19.99);
});

test("bad input throws and leaves the clock usable", () => {
  const ctx = new ExecutionContext();
  assert.throws(() => ctx.advanceBy(-1), /never goes back/);
  assert.throws(() => ctx.advanceBy(Number.NaN), /NaN/);
  assert.throws(() => ctx.scheduler.scheduleTask(1, () => {}, "mini"), /"mini"/);
  assert.throws(() => ctx.timers.setTimeout("code"), /not a callback/);
  assert.throws(() => new VirtualClock(1e16), RangeError);
  ctx.advanceBy(1);
  assert.equal(ctx.clock.now(), 1);
});
