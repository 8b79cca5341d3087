// What every clock can do, on a private one and on the system's.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as realSleep } from "node:timers/promises";
import { attach, createClock, timers } from "tickline";

const SECOND_NS = 1_000_000_000n;

test("all that a timer makes runnable runs before the next fires", async () => {
  const clock = createClock();
  const log = [];
  clock.sleep(1n).then(async () => {
    for (let hop = 0; hop < 200; hop++)
      await new Promise(hop % 2 ? process.nextTick : queueMicrotask);
    log.push(["hopped", clock.nowNs()]);
  });
  clock.sleepUntil(2n).then(() => log.push(["next", clock.nowNs()]));
  await clock.advance(5n);
  assert.deepEqual(log, [
    ["hopped", 1n],
    ["next", 2n],
  ]);
});

test("ties fire by class, then in arming order", () => {
  const clock = createClock();
  const log = [];
  for (const name of ["idle", "ordinary", "immediate"])
    clock.timerAt(5, () => log.push(name), { class: name });
  clock.setTimeout(() => log.push("timeout"), 5);
  clock.advanceSync(5);
  assert.deepEqual(log, ["immediate", "ordinary", "timeout", "idle"]);
});

test("a sleep whose deadline has come needs no advance", async () => {
  const clock = createClock(10);
  await Promise.all([clock.sleep(0), clock.sleepUntil(new Date(3))]);
  assert.equal(clock.countTimers(), 0);
});

test("an interval that falls behind gives the first tick that it missed, and an aborted wait loses none", async () => {
  const clock = createClock();
  const interval = clock.interval("1s");
  const controller = new AbortController();
  const abandoned = assert.rejects(interval.tick({ signal: controller.signal }), {
    name: "AbortError",
  });
  controller.abort();
  await abandoned;
  await clock.suspend("3.5s");
  assert.equal(await interval.tick(), SECOND_NS);
  assert.equal(await clock.advanceUntil(interval.tick()), 4n * SECOND_NS);
});

test("advanceUntil gives the value of a promise, a predicate or an async predicate", async () => {
  const clock = createClock();
  let beats = 0;
  clock.setInterval(() => beats++, 1000);
  assert.equal(await clock.advanceUntil(clock.sleep("90s").then(() => "slept")), "slept");
  assert.equal(await clock.advanceUntil(() => beats >= 100 && clock.now), 100_000);
  assert.equal(await clock.advanceUntil(async () => beats >= 110 && clock.now), 110_000);
  assert.equal(await clock.advanceUntil(() => clock.sleep("2.5s").then(() => clock.now)), 112_500);
  assert.equal(clock.now, 112_500);
});

test("advanceUntil fails when its limit passes or its condition fails", async () => {
  const clock = createClock();
  await assert.rejects(
    clock.advanceUntil(() => false, { within: "1h" }),
    { code: "TICKLINE_NOT_REACHED" },
  );
  assert.equal(clock.now, 3_600_000);
  await assert.rejects(clock.advanceUntil(clock.sleep(5).then(() => assert.fail("mine"))), /mine/);
  await assert.rejects(clock.advanceUntil(5), /give a promise or a function/);
  await assert.rejects(
    clock.advanceUntil(() => true, { within: -1 }),
    TypeError,
  );
});

test("advanceUntil gives way to a tick that its promise waits for", async () => {
  const clock = createClock();
  const ticked = realSleep(5).then(() => clock.tickAsync(40));
  assert.equal(await clock.advanceUntil(ticked), 40);
});

test("a loop that spins on the date ends while time is skipping", async () => {
  const clock = createClock();
  const spin = () => {
    while (clock.Date.now() < 50);
    return true;
  };
  assert.equal(await clock.advanceUntil(clock.sleep(1).then(spin)), true);
});

test("a hold keeps time from moving until it is released", async () => {
  const clock = createClock();
  const hold = clock.hold();
  const advanced = clock.advance(5);
  await realSleep(20);
  assert.equal(clock.now, 0);
  hold.release();
  hold.release();
  await advanced;
  assert.equal(clock.now, 5);
});

test("a strict advance refuses to go back or to pass the end of time", async () => {
  const clock = createClock();
  await assert.rejects(clock.advance(-1), { name: "TypeError", message: /never goes back/ });
  await assert.rejects(clock.advance(1e300), RangeError);
  await assert.rejects(clock.sleep(Number.NaN), TypeError);
  assert.throws(() => clock.interval(0), /period/);
  assert.equal(clock.nowNs(), 0n);
});

test("with no timeline, attach gives the system clock", async () => {
  const clock = attach();
  clock.install();
  assert.equal(globalThis.Date, timers.Date);
  const startNs = clock.nowNs();
  await clock.sleep(15);
  const plannedNs = await clock.interval(5).tick();
  assert.ok(plannedNs >= startNs + 20_000_000n && clock.nowNs() >= plannedNs);
  assert.equal(clock.kind, "system");
  await assert.rejects(clock.advance(1), { code: "TICKLINE_UNSUPPORTED" });
  assert.throws(() => clock.wall().jump("+1s"), /takes no faults/);
});
