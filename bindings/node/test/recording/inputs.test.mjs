import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { execFileSync } from "node:child_process";
import nodeCrypto, { randomBytes, randomUUID } from "node:crypto";
import { statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { setTimeout as delay, setInterval as every, scheduler } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { effect, install, ReplayEngine, record, replay } from "tickline";
import { newPath, roundTrip, sleep } from "./fixtures.mjs";

test("reads of the clocks come back exactly", async () => {
  const before = Date.now();
  const reads = () => [
    Date.now(),
    new Date(),
    Date(),
    performance.now(),
    process.hrtime(),
    process.hrtime([1, 5]),
    process.hrtime.bigint(),
    process.uptime(),
    new Intl.DateTimeFormat("en", { second: "numeric", fractionalSecondDigits: 3 }).format(),
    globalThis.Temporal?.Now.plainTimeISO("UTC").toString(),
  ];
  const [now] = await roundTrip(reads, () => sleep(5));
  assert.ok(now >= before && now <= Date.now());
});

test("a Date is still a Date", async () => {
  const earlier = new Date(5);
  const seen = await roundTrip(() => {
    class Day extends Date {}
    const day = new Day();
    return [
      earlier instanceof Date,
      earlier.constructor === Date,
      day instanceof Day,
      +day,
      Date.UTC(1970),
    ];
  });
  assert.deepEqual(seen.slice(0, 3), [true, true, true]);
});

test("random draws come back exactly", async () => {
  const draws = await roundTrip(async () => [
    Math.random(),
    randomUUID(),
    globalThis.crypto.randomUUID(),
    randomBytes(9),
    await promisify(randomBytes)(4),
    nodeCrypto.randomInt(2 ** 40),
    nodeCrypto.getRandomValues(new Uint32Array(3)),
    globalThis.crypto.getRandomValues(new Uint8Array(8).subarray(2)),
    nodeCrypto.randomFillSync(new Uint16Array(8), 2, 4),
    await promisify(nodeCrypto.randomFill)(Buffer.alloc(8)),
  ]);
  assert.notEqual(draws[1], draws[2]);
});

test("timers of every kind fire in recorded order", async () => {
  const order = await roundTrip(async () => {
    const seen = [];
    for (let id = 0; id < 30; id++) setTimeout(() => seen.push(id), Math.random() * 8);
    clearTimeout(Number(setTimeout(() => seen.push("cleared"), 1)));
    setTimeout(() => seen.push("closed"), 1).close();
    clearImmediate(setImmediate(() => seen.push("cleared")));
    setImmediate((word) => seen.push(word), "immediate");
    const refreshed = setTimeout(() => seen.push("refreshed"), 3);
    const interval = setInterval(() => seen.push("tick"), 1);
    await delay(2);
    refreshed.refresh();
    await promisify(setTimeout)(2);
    await scheduler.wait(12);
    clearInterval(interval);
    for await (const _ of every(1)) if (seen.push("every") % 2) break;
    const aborted = delay(1e6, null, { signal: AbortSignal.timeout(2) });
    seen.push(await aborted.catch(({ name, cause }) => `${name} ${cause.name}`));
    return seen;
  });
  assert.equal(order.filter(Number.isInteger).length, 30);
  assert.deepEqual(
    ["cleared", "closed", "immediate"].filter((word) => order.includes(word)),
    ["immediate"],
  );
  assert.equal(order.at(-1), "AbortError TimeoutError");
});

test("a replay does not wait", async () => {
  const path = newPath();
  const clock = install({ toFake: ["setTimeout", "clearTimeout", "Date"] });
  const day = () => sleep(86_400_000).then(() => Date.now());
  const recording = record(path, day);
  await clock.tickAsync(86_400_000);
  assert.equal(await recording, 86_400_000);
  clock.uninstall();
  assert.equal(await replay(path, day), 86_400_000);
});

test("effects that end together keep their place among the program's microtasks", async () => {
  const after = effect("after", async (hops) => {
    while (hops-- > 0) await null;
  });
  await roundTrip(async () => {
    const seen = [];
    const worker = async (_, id) => {
      for (let step = 0; step < 5; step++) {
        await after(Math.floor(Math.random() * 6));
        seen.push(id);
        await null;
        seen.push(-id);
      }
    };
    await Promise.all(Array.from({ length: 8 }, worker));
    return seen;
  });
});

test("concurrent recordings stay apart", async () => {
  const work = effect("work", (id) => sleep(Math.random() * 5, id));
  const run = (id) => async () => [await work(id), Math.random(), await sleep(id % 4, Date.now())];
  const paths = Array.from({ length: 20 }, newPath);
  const noise = setInterval(() => Math.random(), 1);
  const recorded = await Promise.all(paths.map((path, id) => record(path, run(id))));
  const replayed = await Promise.all(paths.map((path, id) => replay(path, run(id))));
  clearInterval(noise);
  assert.deepEqual(replayed, recorded);
});

test("a program's own async context reaches its timers", async () => {
  const user = new AsyncLocalStorage();
  const ask = () => new Promise((resolve) => setTimeout(() => resolve(user.getStore())));
  assert.equal(await roundTrip(() => user.run("ada", ask)), "ada");
});

test("a replay waits for work that is not recorded", async () => {
  await roundTrip(async () => [(await readFile(new URL(import.meta.url))).length, Date.now()]);
});

test("a console that reads the clock is not part of the run", async (t) => {
  const path = newPath();
  await record(path, () => {});
  const debug = t.mock.method(console, "debug", () => Date.now());
  await replay(path, () => console.debug("added since"));
  assert.equal(debug.mock.callCount(), 1);
});

test("the globals are put back, and the file is its owner's alone", async () => {
  const globals = () => [
    Date,
    Date.now,
    Date.prototype.constructor,
    Math.random,
    setTimeout,
    randomUUID,
  ];
  const [before, path] = [globals(), newPath()];
  await replay(await record(path, () => path), () => {});
  assert.deepEqual(globals(), before);
  assert.equal(statSync(path).mode & 0o777, 0o600);
});

test("prepareRecording covers a function that a module keeps inside another", () => {
  const program = `
    const { prepareRecording, record, replay } = require("tickline");
    const loaded = () => Object.keys(require.cache).some((file) => file.endsWith("recording.js"));
    const before = loaded();
    prepareRecording();
    const newId = require("node:crypto").randomUUID.bind(null);
    record(process.argv[1], newId).then(async (id) =>
      console.log(before, loaded(), id === (await replay(process.argv[1], newId))));`;
  const output = execFileSync(process.execPath, ["-e", program, newPath()], { encoding: "utf8" });
  assert.equal(output, "false true true\n");
});

test("functions that modules took before any recording are recorded, from their first call", async () => {
  const program = fileURLToPath(new URL("../programs/kept.cjs", import.meta.url));
  const run = (...args) => execFileSync(process.execPath, [program, ...args], { encoding: "utf8" });
  const path = newPath();
  const recorded = run("record", path);
  assert.equal(run("replay", path), recorded);
  const names = new ReplayEngine(path).getTimeline().map(({ operationName }) => operationName);
  assert.deepEqual(names, [
    "crypto.randomUUID",
    "crypto.randomBytes",
    "Date.now",
    "Math.random",
    "process.hrtime",
    "Date.now",
    "crypto.randomUUID",
    ...["setTimeout", "setTimeout", "setTimeout", "setTimeout"],
    ...["crypto.randomBytes", "setImmediate", "setImmediate"],
  ]);
});
