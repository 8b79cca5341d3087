// Starting up and freeing, in processes and threads of their own.

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { test } from "node:test";
import { Worker } from "node:worker_threads";
import { PACKAGE, run } from "./programs/alone.mjs";

test("a clock that nothing refers to is collected, whatever it has been used for", () => {
  const collected = run(`
    const callbacks = [];
    for (const use of [() => {}, (clock) => clock.external(), (clock) => tickline.share({ clock }).close()]) {
      await (async () => {
        const clock = tickline.createClock();
        const callback = () => {};
        clock.setTimeout(callback, 5);
        callbacks.push(new WeakRef(callback));
        await use(clock);
        await clock.tickAsync(1);
      })();
    }
    for (let pass = 0; pass < 3; pass++) await new Promise(setImmediate).then(() => gc());
    console.log(callbacks.map((callback) => callback.deref() === undefined).join());`);
  assert.equal(collected, "true,true,true");
});

test("a timer on the system clock fires though nothing refers to it, and then lets the process end", () => {
  const output = run(`
    tickline.withGlobal({ Date }).attach().timerAt(Date.now() + 50, () => console.log("fired"));
    setImmediate(gc);`);
  assert.equal(output, "fired");
});

test("the first fetch holds time while its parser is being compiled", () => {
  const slowCompiling = ["--no-liftoff", "--no-wasm-lazy-compilation"];
  const body = `
    const server = require("node:http").createServer((_, response) => response.end("answer"));
    await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
    const clock = tickline.createClock();
    const answer = fetch("http://127.0.0.1:" + server.address().port).then((response) => response.text());
    console.log(await clock.advanceUntil(answer, { within: "1h" }));
    process.exit();`;
  assert.equal(run(body, ...slowCompiling), "answer");
});

test("a worker that is terminated takes its timeline and its timers with it", async () => {
  const source = `
    const tickline = require(${PACKAGE});
    tickline.attach().timerEvery(1, () => {});
    const timeline = tickline.share({ skip: true });
    timeline.timerEvery(1, () => {});
    require("node:worker_threads").parentPort.postMessage(timeline.env().TICKLINE_TIMELINE);`;
  const worker = new Worker(source, { eval: true });
  const [path] = await once(worker, "message");
  assert.equal(existsSync(path), true);
  await worker.terminate();
  assert.equal(existsSync(path), false);
});

test("a worker may be terminated, or exit, at any point of an advance", async () => {
  const source = (advance) => `
    const clock = require(${PACKAGE}).install();
    setInterval(() => require("node:fs").stat(".", () => {}), 1);
    require("node:worker_threads").parentPort.postMessage("advancing");
    ${advance}`;
  const endings = [
    "clock.tickAsync(1e12)",
    "clock.hold(); clock.tick(5)",
    "clock.advanceUntil(() => false)",
  ];
  const codes = endings.map(async (advance) => {
    const worker = new Worker(source(advance), { eval: true });
    await once(worker, "message");
    return worker.terminate();
  });
  const exits = new Worker(source("setTimeout(process.exit, 5, 7); clock.tickAsync(9)"), {
    eval: true,
  });
  assert.deepEqual(await Promise.all([...codes, once(exits, "exit")]), [1, 1, 1, [7]]);
});

test("an advance in a worker waits for that worker's own workers, and not for its siblings", async () => {
  const spinner = new Worker(`require(${PACKAGE}); for (;;);`, { eval: true });
  const inner = `require(${PACKAGE}); require("node:fs").stat(".", () =>
    require("node:worker_threads").parentPort.postMessage(""))`;
  const source = `
    const { Worker, parentPort } = require("node:worker_threads");
    const clock = require(${PACKAGE}).install();
    let answeredAt;
    setTimeout(() => new Worker(${JSON.stringify(inner)}, { eval: true }).once("message", () => {
      answeredAt = Date.now();
    }), 5);
    clock.tickAsync(10).then(() => parentPort.postMessage(answeredAt));`;
  const answer = once(new Worker(source, { eval: true }), "message");
  assert.deepEqual(await answer.finally(() => spinner.terminate()), [5]);
});

test("among many timers, each keeps its handle, its number and its async context", () => {
  const output = run(`
    const storage = new (require("node:async_hooks").AsyncLocalStorage)();
    const clock = tickline.install();
    const seen = [];
    const look = () => seen.push(Date.now() + ":" + storage.getStore());
    for (let count = 0; count < 3000; count++) setTimeout(() => {}, 100);
    const stale = setTimeout(look, 1);
    clock.tick(1);
    setTimeout(look, 1);
    clearTimeout(stale);
    clearTimeout(Number(setTimeout(look, 2)));
    setTimeout(() => storage.enterWith("leaked"), 3);
    const refreshed = setTimeout(look, 4).unref();
    const left = setTimeout(look, 50);
    clock.tick(2);
    refreshed.refresh();
    setTimeout(look, 2);
    storage.run("mine", () => setTimeout(look, 3));
    storage.run("ticker", () => clock.tick(10));
    const [{ id, delay, callAt }] = clock.uninstall();
    console.log(...seen, id === Number(left), delay, callAt);`);
  assert.equal(output, "1:undefined 2:undefined 5:undefined 6:mine 7:undefined true 50 51");
});
