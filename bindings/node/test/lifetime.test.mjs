// Starting up and freeing, in processes and threads of their own.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { test } from "node:test";
import { Worker } from "node:worker_threads";

const PACKAGE = JSON.stringify(createRequire(import.meta.url).resolve("tickline"));

function run(body, ...flags) {
  const source = `const tickline = require(${PACKAGE}); (async () => { ${body} })();`;
  const options = { encoding: "utf8", timeout: 60_000 };
  return execFileSync(process.execPath, ["--expose-gc", ...flags, "-e", source], options).trim();
}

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
