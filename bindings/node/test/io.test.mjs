// Real I/O while everything is faked.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { pbkdf2 } from "node:crypto";
import { once } from "node:events";
import { createReadStream, readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { get } from "node:http";
import { connect, createServer } from "node:net";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { afterEach, test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Worker } from "node:worker_threads";
import { gzip } from "node:zlib";
import { createClock, install } from "tickline";
import { serve } from "./programs/serve.mjs";

const THIS_FILE = fileURLToPath(import.meta.url);

const EMPTY_MODULE = new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0]);
/** It answers after some work of its own and some in the thread pool. */
const WORKER = `const { parentPort } = require("node:worker_threads");
  const { pbkdf2, pbkdf2Sync } = require("node:crypto");
  parentPort.on("message", () => {
    pbkdf2Sync("word", "salt", 1000, 16, "sha256");
    pbkdf2("word", "salt", 1000, 16, "sha256", () => parentPort.postMessage("done"));
  });`;

let worker;
function askWorker() {
  worker ??= new Worker(WORKER, { eval: true }).on("online", () => worker.unref());
  worker.postMessage("work");
  return once(worker, "message");
}

let clock;
afterEach(() => clock.uninstall());

test("fetch, response bodies and file streams complete, while the user's jobs wait", async (t) => {
  clock = install();
  const ran = [];
  process.nextTick(() => ran.push("tick"));
  queueMicrotask(() => ran.push("microtask"));
  setImmediate(() => ran.push("immediate"));
  const url = await serve(t, (request, response) => request.pipe(response));
  for (const body of ["one", "two", "x".repeat(1e6), "four"]) {
    assert.equal(await (await fetch(url, { method: "POST", body })).text(), body);
  }
  assert.equal(await new Response(new Blob(["blob"])).text(), "blob");
  assert.equal(await text((await once(get(url), "response"))[0]), "");
  assert.equal(
    await text(createReadStream(THIS_FILE, { highWaterMark: 64 })),
    readFileSync(THIS_FILE, "utf8"),
  );
  assert.deepEqual(ran, []);
  clock.tick(0);
  assert.deepEqual(ran, ["tick", "microtask", "immediate"]);
});

test("a faked function that Node has kept still serves it after uninstall", async (t) => {
  clock = install();
  const kept = process.nextTick;
  clock.uninstall();
  const { nextTick } = process;
  process.nextTick = kept;
  t.after(() => Object.assign(process, { nextTick }));
  assert.equal(await text(Readable.from(["flowed"])), "flowed");
});

const WORK = {
  "WebAssembly.compile": () => WebAssembly.compile(EMPTY_MODULE),
  "WebAssembly.instantiate": () => WebAssembly.instantiate(EMPTY_MODULE),
  ...(process.platform === "linux" && { "a worker's answer": askWorker }),
  readFile: () => readFile(THIS_FILE),
  "a file stream": () => text(createReadStream(THIS_FILE, { highWaterMark: 1024 })),
  pbkdf2: () => promisify(pbkdf2)("word", "salt", 100, 16, "sha256"),
  gzip: () => promisify(gzip)("x".repeat(1e5)),
  "a fetch from this process": async (url) => (await fetch(url)).text(),
};

for (const [name, work] of Object.entries(WORK)) {
  test(`a timer armed after ${name} is fired by the same advance, every time`, async (t) => {
    const url = await serve(t, (_, response) => response.end("answer"));
    clock = install();
    for (let round = 0; round < 30; round++) {
      const startMs = Date.now();
      let firedAfterMs;
      // Enough timers first that the advance is queueing its turns in batches.
      for (let count = 0; count < round; count++) setTimeout(() => {}, 1);
      setTimeout(async () => {
        await work(url);
        setTimeout(() => {
          firedAfterMs = Date.now() - startMs;
        }, 10);
      }, 10);
      await clock.tickAsync(20);
      assert.equal(firedAfterMs, 20);
    }
  });
}

test("a chain of real immediates holds time, and an endless one does not", async () => {
  clock = install({ toFake: ["setTimeout", "Date"] });
  const turn = () => new Promise(setImmediate);
  const chain = async () => {
    for (let count = 0; count < 50; count++) await turn();
    return Date.now();
  };
  // The second advance has immediates of its own queued all the while.
  const [chained] = await Promise.all([chain(), clock.tickAsync(5), createClock().tickAsync(5)]);
  assert.equal(chained, 0);
  const poll = async () => {
    while (Date.now() < 10) await turn();
  };
  await Promise.all([poll(), clock.tickAsync(5)]);
});

test("skipping goes at real speed for the output of execFile, and past a child that is spawned", async () => {
  clock = install({ toFake: ["Date"] });
  const output = promisify(execFile)("sh", ["-c", "sleep 0.05; echo late"]);
  assert.equal((await clock.advanceUntil(output, { within: "1h" })).stdout, "late\n");
  const server = spawn("cat");
  await clock.advanceUntil(clock.sleep("1h"));
  server.stdin.end();
});

test("runAllAsync waits for work after the last timer", async () => {
  clock = install();
  setTimeout(() => readFile(THIS_FILE).then(() => setTimeout(() => {}, 10)), 10);
  assert.equal(await clock.runAllAsync(), 20);
});

test("waitForIo turns the waiting off, and work that outlasts the stall limit is named", async () => {
  let isDone = false;
  const work = promisify(pbkdf2)("word", "salt", 3_000_000, 16, "sha256").then(() => {
    isDone = true;
  });
  clock = install({ waitForIo: false });
  assert.deepEqual([await clock.tickAsync(5), isDone], [5, false]);
  clock.uninstall();
  clock = install({ stallLimit: 5 });
  await assert.rejects(clock.tickAsync(5), {
    code: "TICKLINE_STALLED",
    message: /crypto work.*waitForIo/,
  });
  await work;
  assert.equal(await clock.tickAsync(5), 5);
});

test("a request that is never answered times out, and a write stuck behind its reader holds nothing", async (t) => {
  const url = await serve(t, () => {});
  const deaf = createServer({ pauseOnConnect: true }).listen(0, "127.0.0.1");
  await once(deaf, "listening");
  const writer = connect(deaf.address().port, "127.0.0.1");
  const [reader] = await once(deaf, "connection");
  t.after(() => [writer.destroy(), reader.destroy(), deaf.close()]);
  writer.write(Buffer.alloc(2 ** 26));
  clock = install();
  const refused = assert.rejects(fetch(url, { signal: AbortSignal.timeout(5000) }), {
    name: "TimeoutError",
  });
  assert.equal(await clock.tickAsync(5000), 5000);
  await refused;
});
