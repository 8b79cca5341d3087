import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { once } from "node:events";
import { createRequire } from "node:module";
import { performance as importedPerformance } from "node:perf_hooks";
import { afterEach, test } from "node:test";
import {
  setInterval as every,
  setImmediate as immediate,
  scheduler,
  setTimeout as sleep,
} from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { Temporal } from "temporal-polyfill";
import tickline, { createClock, install, timers, withGlobal } from "tickline";
import { SeededRNG } from "tickline/warp";

const require = createRequire(import.meta.url);
const YEAR_MS = 365 * 86_400_000;

let clock;
afterEach(() => clock?.uninstall());

test("import and require give the same functions, and install nothing", async () => {
  assert.equal(require("tickline").install, install);
  assert.equal(tickline.install, install);
  for (const entry of ["tickline", "tickline/warp"]) {
    const { default: _, ...imported } = await import(entry);
    assert.deepEqual(imported, { ...require(entry) });
  }
  assert.equal(globalThis.setTimeout, timers.setTimeout);
});

test("promise timers that were imported before each install follow the clock", async () => {
  for (let round = 0; round < 2; round++) {
    clock = install();
    const log = [];
    const note = (value) => log.push([value, Date.now()]);
    sleep(3_600_000, "slept").then(note);
    scheduler.wait(20).then(() => note("waited"));
    immediate("at once").then(note);
    const signal = AbortSignal.timeout(30);
    signal.onabort = () => note(signal.reason.name);
    await clock.tickAsync("1h");
    assert.deepEqual(log, [
      ["at once", 0],
      ["waited", 20],
      ["TimeoutError", 30],
      ["slept", 3_600_000],
    ]);
    clock.uninstall();
    assert.equal(await sleep(1, "real again"), "real again");
  }
});

test("an aborted promise timer rejects with an AbortError and leaves no timer", async () => {
  clock = install();
  const controller = new AbortController();
  const options = { signal: controller.signal };
  const waits = [
    sleep(5, 0, options),
    immediate(0, options),
    scheduler.wait(5, options),
    every(5, 0, options).next(),
  ];
  controller.abort("enough");
  waits.push(sleep(5, 0, options));
  for (const { reason } of await Promise.allSettled(waits)) {
    assert.deepEqual(
      [reason.name, reason.code, reason.cause],
      ["AbortError", "ABORT_ERR", "enough"],
    );
  }
  assert.equal(clock.countTimers(), 0);
});

test("a callback sees the async context in which it was armed", () => {
  clock = install();
  const storage = new AsyncLocalStorage();
  const seen = [];
  const look = () => seen.push(storage.getStore());
  storage.run("job", () => process.nextTick(look));
  storage.run("timeout", () => setTimeout(look, 1));
  storage.run("interval", () => setInterval(look, 2));
  setTimeout(look, 3);
  storage.run("ticker", () => clock.tick(4));
  assert.deepEqual(seen, ["job", "timeout", "interval", undefined, "interval"]);
});

test("a job runs at the time of the timer that queued it", () => {
  clock = install();
  const times = [];
  for (const delay of [10, 100])
    setTimeout(() => process.nextTick(() => times.push(Date.now())), delay);
  clock.tick(200);
  assert.deepEqual(times, [10, 100]);
});

test("an idle callback waits for other timers until its timeout, and for nothing once it is alone", () => {
  clock = createClock();
  const times = [];
  for (const timeout of [20, 500])
    clock.requestIdleCallback(() => times.push(clock.now), { timeout });
  clock.cancelIdleCallback(
    clock.requestIdleCallback(() => times.push("cancelled"), { timeout: 1 }),
  );
  clock.setTimeout(() => {}, 40);
  for (const length of [30, 30]) clock.tick(length);
  assert.deepEqual(times, [20, 60]);
});

test("an interval of 0 repeats each millisecond", () => {
  clock = install();
  let firings = 0;
  setInterval(() => firings++, 0);
  assert.deepEqual([clock.tick(10), firings], [10, 11]);
});

test("a runaway names its callback and where it was armed", () => {
  clock = install({ loopLimit: 100 });
  (function startPolling() {
    setInterval(function poll() {}, 5);
  })();
  assert.throws(clock.runAll, {
    message: "Aborting after running 100 timers, assuming an infinite loop!",
    stack: /Interval - poll\n +at startPolling .*install\.test\.mjs/,
  });
  assert.throws(() => clock.tick(Infinity), { stack: /Interval - poll/ });
  clock.reset();
  for (let chain = 0; chain < 200; chain++)
    setTimeout(function retry() {
      setTimeout(retry, 5);
    }, 5);
  assert.throws(clock.runAll, { stack: /Timeout - retry\n +at retry / });
});

test("exactly loopLimit timers is not an error", async () => {
  clock = createClock(0, 5);
  for (const runAll of [clock.runAll, clock.runAllAsync]) {
    clock.reset();
    for (let delay = 1; delay <= 5; delay++) clock.setTimeout(() => {}, delay);
    assert.equal(await runAll(), 5);
  }
});

test("a timer that was cleared, closed or disposed of is not revived by refresh", () => {
  clock = install();
  const fired = [];
  const ends = [
    clearTimeout,
    (handle) => clearTimeout(+handle),
    (handle) => handle.close(),
    (handle) => handle[Symbol.dispose](),
    () => {},
  ];
  for (const [index, end] of ends.entries()) {
    const handle = setTimeout(() => fired.push(index), 5);
    end(handle);
    handle.refresh();
  }
  clock.runAll();
  assert.deepEqual(fired, [4]);
});

test("a timer that has fired can be refreshed, and goes last among its ties", () => {
  clock = install();
  const fired = [];
  const first = setTimeout(() => fired.push("refreshed"), 5);
  setTimeout(() => fired.push("other"), 10);
  clock.tick(5);
  first.refresh();
  clock.tick(5);
  assert.deepEqual(fired, ["refreshed", "other", "refreshed"]);
});

test("refreshing a pending timer starts its delay again, and disturbs no other", () => {
  clock = install();
  const fired = [];
  const handles = [4, 4, 4, 6, 3].map((delay, index) =>
    setTimeout(() => fired.push(`${index}@${Date.now()}`), delay),
  );
  clock.tick(1);
  handles[4].refresh();
  clock.runAll();
  assert.deepEqual(fired, ["0@4", "1@4", "2@4", "4@4", "3@6"]);
});

test("faked dates and formatters are the real thing", () => {
  const before = new Date();
  clock = install({ now: "2030-01-02T00:00:00Z" });
  class Birthday extends Date {}
  class Formatter extends Intl.DateTimeFormat {}
  assert.deepEqual(Reflect.ownKeys(new Date()), []);
  assert.deepEqual(
    [before, new Date(), new Birthday()].map((date) => [
      date instanceof Date,
      date instanceof Birthday,
    ]),
    [
      [true, false],
      [true, false],
      [true, true],
    ],
  );
  assert.equal(new Birthday().toISOString(), "2030-01-02T00:00:00.000Z");
  for (const Kind of [Intl.DateTimeFormat, Formatter]) {
    const formatter = new Kind("en-GB", { timeZone: "UTC" });
    assert.ok(formatter instanceof Kind && formatter instanceof timers.Intl.DateTimeFormat);
    assert.deepEqual([formatter.format(), formatter.format(0)], ["02/01/2030", "01/01/1970"]);
  }
});

test("the performance object that was imported follows the clock", () => {
  clock = install();
  clock.tick(7.5);
  assert.deepEqual([importedPerformance.now(), performance.now()], [7.5, 7.5]);
  clock.uninstall();
  assert.equal(Object.hasOwn(importedPerformance, "now"), false);
});

test("dates span the whole range of Date", () => {
  for (const now of [-8.64e15, Date.UTC(1600, 0), Date.UTC(2262, 3, 10), 8.64e15 - 2 ** 31]) {
    clock = install({ now });
    let firedAt;
    setTimeout(
      () => {
        firedAt = new Date();
      },
      2 ** 31 - 1,
    );
    clock.runAll();
    assert.deepEqual(firedAt, new Date(now + 2 ** 31 - 1));
    clock.reset();
    assert.equal(Date.now(), now);
    clock.uninstall();
  }
});

test("ticks past the end of the timeline keep the date, the stopwatch and the timers", () => {
  clock = createClock(Date.UTC(2030, 0));
  const periodMs = 20 * 86_400_000;
  const dates = [];
  const interval = clock.setInterval(() => dates.push(clock.now), periodMs);
  assert.equal(clock.tick(600 * YEAR_MS), Date.UTC(2030, 0) + 600 * YEAR_MS);
  assert.deepEqual(
    dates,
    Array.from({ length: 10_950 }, (_, index) => Date.UTC(2030, 0) + (index + 1) * periodMs),
  );
  assert.deepEqual([clock.jump(400 * YEAR_MS), dates.length], [dates.at(-1), 10_951]);
  assert.equal(clock.performance.now(), 1000 * YEAR_MS);
  interval.close();
  assert.equal(clock.tick(Infinity), Infinity);
  clock.reset();
  assert.deepEqual([clock.tick(1), clock.hrtime()], [Date.UTC(2030, 0) + 1, [0, 1e6]]);
});

test("bad input throws an ordinary error and leaves the clock usable", async () => {
  clock = install();
  const refused = [
    [() => clock.tick(Number.NaN), /NaN/],
    [() => clock.tick(-1), /Negative/],
    [() => clock.jump("soon"), /soon/],
    [() => clock.tick({}), /object/],
    [() => clock.setSystemTime(new Date("never")), /invalid Date/],
    [() => clock.setSystemTime("03/04/2030"), /03\/04\/2030/],
    [() => clock.setTickMode({ mode: "fast" }), /fast/],
    [() => clock.wall(5).nowNs(), /String/],
    [() => process.nextTick("code"), /must be a function/],
    [() => install(), /twice/],
    [() => createClock(Number.NaN), /NaN/],
  ];
  for (const [attempt, message] of refused) assert.throws(attempt, { name: "TypeError", message });
  await assert.rejects(clock.tickAsync(-1), TypeError);
  assert.equal(await clock.tickAsync(5), 5);
});

test("a refused install changes nothing, and a second one is refused even without Date", () => {
  for (const config of [
    { timeZone: "Mars/Olympus" },
    { seed: -1 },
    { loopLimit: -1 },
    { shouldAdvanceTime: true, advanceTimeDelta: -1, seed: 1 },
  ]) {
    const { random } = Math;
    assert.throws(() => install(config), /Mars|seed|loopLimit|delta/);
    assert.deepEqual([globalThis.setTimeout, Math.random], [timers.setTimeout, random]);
  }
  clock = install({ toFake: ["setTimeout"] });
  assert.throws(() => install({ toFake: ["setTimeout"] }), /twice/);
});

test("timeZone sets the zone until uninstall, and throws in a worker thread", async () => {
  const offset = new Date(0).getTimezoneOffset();
  clock = install({ now: "2030-07-01T00:00:00Z", timeZone: "Asia/Kathmandu" });
  assert.deepEqual([new Date().getHours(), new Date().getMinutes()], [5, 45]);
  clock.uninstall();
  assert.equal(new Date(0).getTimezoneOffset(), offset);
  const source = `require(${JSON.stringify(require.resolve("tickline"))}).install({ timeZone: "Asia/Tokyo" })`;
  const [error] = await once(new Worker(source, { eval: true }), "error");
  assert.match(error.message, /worker thread/);
});

test("seed fakes Math.random with the stream that every language has", () => {
  const { random } = Math;
  clock = install({ seed: 42 });
  assert.deepEqual(
    [Math.random(), Math.random()],
    [new SeededRNG(42).random(), 1560200673 / 2 ** 32],
  );
  clock.uninstall();
  assert.equal(Math.random, random);
});

test("Temporal.Now reads the clock, and Temporal values are taken as dates and lengths", () => {
  const global = { Date, Temporal };
  clock = withGlobal(global).install({ now: Temporal.Instant.from("2030-01-31T12:00:00Z") });
  clock.tick(Temporal.Duration.from({ months: 1 }));
  clock.tick(0.5);
  assert.equal(String(global.Temporal.Now.instant()), "2030-02-28T12:00:00.0005Z");
  assert.equal(String(global.Temporal.Now.plainTimeISO("Asia/Tokyo")), "21:00:00.0005");
});

test("scheduler.postTask gives its callback's result, error or abort reason", async () => {
  const global = { Date, scheduler: { postTask() {} } };
  clock = withGlobal(global).install();
  const { postTask } = global.scheduler;
  const outcomes = Promise.allSettled([
    postTask(() => clock.now, { delay: 5 }),
    postTask(() => assert.fail("thrown")),
    postTask(() => {}, { signal: AbortSignal.abort("why") }),
  ]);
  clock.tick(5);
  assert.deepEqual(
    (await outcomes).map(({ value, reason }) => value ?? reason.message ?? reason),
    [5, "thrown", "why"],
  );
});

test("async ticks that overlap each get their own length of time", async () => {
  clock = install();
  assert.deepEqual(await Promise.all([clock.tickAsync(10), clock.tickAsync(20)]), [10, 30]);
});

test("a clock that has given back its memory goes on from where it was", () => {
  clock = install({ now: 1000 });
  for (let delay = 0; delay < 1000; delay++) setTimeout(() => {}, delay);
  clock.setSystemTime(5000);
  clock.runAll();
  clock.uninstall();
  clock.setTimeout(() => {}, 1);
  assert.deepEqual(
    [clock.runAll(), clock.performance.now(), clock.nowNs()],
    [6000, 1000, 2_000_000_000n],
  );
});
