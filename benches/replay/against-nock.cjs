// Records and replays 1,000 calls of fetch with tickline and with nock, from opening the file to the last body.
// Each round has a process of its own, since each library patches fetch.

const assert = require("node:assert/strict");
const { execFile } = require("node:child_process");
const { once } = require("node:events");
const { mkdtempSync, rmSync, writeFileSync } = require("node:fs");
const { createServer } = require("node:http");
const { tmpdir } = require("node:os");
const { join } = require("node:path");
const { promisify } = require("node:util");

const CALLS = 1000;
const ROUNDS = 5;
// nock 15 does not run on Node 20.
const NOCK = Number.parseInt(process.versions.node, 10) < 22 ? "nock14" : "nock";
const loadNock = () => require(NOCK).default ?? require(NOCK);

async function program(url) {
  let total = 0;
  for (let id = 0; id < CALLS; id++) total += (await (await fetch(`${url}/${id}`)).json()).id;
  assert.equal(total, (CALLS * (CALLS - 1)) / 2);
}

/** Each loads its library, and gives what is timed. */
const cases = {
  "nothing record": () => (_, url) => program(url),
  "tickline record":
    ({ record } = require("tickline")) =>
    (path, url) =>
      record(path, () => program(url)),
  "tickline replay":
    ({ replay } = require("tickline")) =>
    (path, url) =>
      replay(path, () => program(url)),
  "nock record":
    (nock = loadNock()) =>
    async (path, url) => {
      nock.recorder.rec({ dont_print: true, output_objects: true });
      await program(url);
      writeFileSync(path, JSON.stringify(nock.recorder.play()));
    },
  "nock replay":
    (nock = loadNock()) =>
    (path, url) => {
      nock.disableNetConnect();
      nock.load(path);
      return program(url);
    },
};

async function timeOne(name, path, url) {
  const run = cases[name]();
  void new Response();
  const start = performance.now();
  await run(path, url);
  console.log(performance.now() - start);
  process.exit();
}

async function compare() {
  const folder = mkdtempSync(join(tmpdir(), "tickline-bench-"));
  const server = createServer((request, response) => {
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ id: Number(request.url.slice(1)), name: "x".repeat(200) }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  const time = async (library, mode) => {
    const args = [__filename, `${library} ${mode}`, join(folder, library), url];
    return Number((await promisify(execFile)(process.execPath, args)).stdout);
  };
  const bestOf = async (mode, libraries) => {
    const best = Object.fromEntries(libraries.map((name) => [name, Number.POSITIVE_INFINITY]));
    for (let round = 0; round < ROUNDS; round++)
      for (const library in best)
        best[library] = Math.min(best[library], await time(library, mode));
    return best;
  };
  const recording = await bestOf("record", ["tickline", "nock", "nothing"]);
  server.close();
  const replaying = await bestOf("replay", ["tickline", "nock"]);
  rmSync(folder, { recursive: true });

  const packages = require("../../tests/replay/node-packages.json").dependencies;
  const version = packages[NOCK].split("@").at(-1);
  console.log(
    `${CALLS} calls, best of ${ROUNDS}, on Node ${process.version}, against nock ${version}`,
  );
  console.log(`unrecorded: ${recording.nothing.toFixed(0)} ms`);
  for (const [mode, { tickline, nock }] of Object.entries({ recording, replaying }))
    console.log(
      `${mode}: tickline ${tickline.toFixed(0)} ms, nock ${nock.toFixed(0)} ms, ${(nock / tickline).toFixed(1)}x`,
    );
}

if (process.argv.length > 2) timeOne(...process.argv.slice(2));
else compare();
