// What a replay must not reach. Everything that it aims at is made here.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import dgram from "node:dgram";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import http2 from "node:http2";
import { createRequire } from "node:module";
import net from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { Worker } from "node:worker_threads";
import { record, replay } from "tickline";
import { newPath, serve } from "./fixtures.mjs";

// Taken before any guard is in.
const require = createRequire(import.meta.url);
const { execFileSync } = require("node:child_process");
const { writeFileSync, rmSync } = require("node:fs");
const { writeFile } = require("node:fs/promises");

const empty = newPath();
await record(empty, () => {});

/** Each must fail the replay though the program catches it, and be refused after the replay too. */
async function assertRefused(ways) {
  for (const way of ways) {
    const attempt = async () => way();
    const caught = () => attempt().catch(() => {});
    await assert.rejects(replay(empty, caught), { sequence: 1 }, String(way));
    let [go, late] = [];
    await replay(empty, () => {
      late = new Promise((resolve) => {
        go = resolve;
      }).then(attempt);
    });
    go();
    await assert.rejects(late, /its replay has ended/, String(way));
  }
}

test("a replay never reaches the network", async () => {
  let requests = 0;
  const answer = (_, response) => response.end(String(++requests));
  const { url, stop } = await serve(answer);
  const { port } = new URL(url);
  const open = net.connect(port, "127.0.0.1");
  const server2 = http2.createServer(answer).listen(0, "127.0.0.1");
  await once(server2, "listening");
  const open2 = http2.connect(`http://127.0.0.1:${server2.address().port}`);
  const datagrams = dgram.createSocket("udp4");
  await assertRefused([
    () => fetch(url),
    () => http.get(url),
    () => net.connect(port, "127.0.0.1"),
    () => open.write("GET / HTTP/1.0\r\n\r\n"),
    () => open2.request({ ":path": "/" }),
    () => net.createServer().listen(0, "127.0.0.1"),
    () => datagrams.bind(0, "127.0.0.1"),
  ]);
  assert.equal(await (await fetch(url)).text(), "1");
  open.destroy();
  for (const each of [open2, server2, datagrams]) each.close();
  await stop();
});

test("a replay never reaches another process or thread", async () => {
  const child = spawn("cat");
  const worker = new Worker("", { eval: true });
  await assertRefused([
    () => spawn("true"),
    () => execFileSync("true"),
    () => child.kill(),
    () => process.kill(child.pid),
    () => new Worker("", { eval: true }),
    () => worker.postMessage("work"),
  ]);
  child.stdin.end();
  assert.deepEqual(await once(child, "exit"), [0, null]);
  assert.ok(worker instanceof Worker);
});

test("a replay reads files, and never changes one", async () => {
  const folder = newPath();
  const [kept, fresh] = [join(folder, "kept"), join(folder, "fresh")];
  fs.mkdirSync(folder);
  writeFileSync(kept, "as it was");
  const handle = await fs.promises.open(kept, "r+");
  await assertRefused([
    () => writeFileSync(fresh, "text"),
    () => writeFileSync(fresh, Buffer.from("bytes")),
    () => writeFile(fresh, "text"),
    () => new Promise((resolve) => fs.appendFile(kept, "more", resolve)),
    () => new Promise((resolve) => fs.writeFile(kept, "other", resolve)),
    () => rmSync(kept),
    () => fs.promises.rename(kept, fresh),
    () => fs.copyFileSync(kept, fresh),
    () => fs.mkdirSync(fresh),
    () => handle.write("more"),
    () => handle.truncate(),
  ]);
  await handle.close();
  const read = () => [fs.readdirSync(folder), fs.readFileSync(kept, "utf8")];
  assert.deepEqual(await replay(empty, read), [["kept"], "as it was"]);
});
