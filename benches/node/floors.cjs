// What has no peer, beside the least that it could cost. Prints rows of a table.

const { AsyncResource } = require("node:async_hooks");
const { execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const { cpSync, mkdtempSync, rmSync, writeFileSync } = require("node:fs");
const { tmpdir } = require("node:os");
const { join } = require("node:path");
const { effect, record, share } = require("tickline");

const LIB = join(__dirname, "../../bindings/node/lib");
const folder = mkdtempSync(join(tmpdir(), "tickline-bench-"));
const row = (title, ns) => console.log(`| ${title} | ${Math.round(ns).toLocaleString("en")} |`);

/** The least elapsed time for one of `count` operations. */
async function best(count, round) {
  let least = Infinity;
  for (let rounds = 0; rounds < 7; rounds++) {
    const before = process.hrtime.bigint();
    await round(count);
    least = Math.min(least, Number(process.hrtime.bigint() - before));
  }
  return least / count;
}

const repeating = (body) => (count) => {
  for (let index = 0; index < count; index++) body();
};
const awaiting = (body) => async (count) => {
  for (let index = 0; index < count; index++) await body();
};

async function firing() {
  const { flush } = require(join(LIB, "tickline.node")).hotFunctions();
  row("A call into the addon that does nothing", await best(1e6, repeating(flush)));
  const context = new AsyncResource("Floor");
  const enter = () => context.runInAsyncScope(Math.abs, null);
  row("Entering an async context", await best(1e6, repeating(enter)));
  row(
    "A turn of the event loop",
    await best(
      1e4,
      awaiting(() => new Promise(setImmediate)),
    ),
  );
}

/** A package with `exports` that only loads the addon and, as any fake timers must, `performance`. */
function loading() {
  cpSync(join(LIB, "tickline.node"), join(folder, "tickline.node"));
  writeFileSync(join(folder, "package.json"), '{ "name": "empty", "exports": "./index.js" }');
  writeFileSync(join(folder, "index.js"), 'require("./tickline.node"); globalThis.performance;');
  const timed = `const before = process.cpuUsage(); require("empty");
    const { user, system } = process.cpuUsage(before); console.log(String(user + system));`;
  writeFileSync(join(folder, "timed.js"), timed);
  const time = () => Number(execFileSync(process.execPath, [join(folder, "timed.js")]));
  row(
    "Requiring a package that only loads the addon",
    1e3 * Math.min(...Array.from({ length: 15 }, time)),
  );
}

async function sharing() {
  const echo = spawn("cat");
  const roundTrip = () => echo.stdin.write("x") && once(echo.stdout, "data");
  row("A round trip to a child over a Unix socket", await best(1000, awaiting(roundTrip)));
  echo.stdin.end();
  await once(echo, "close");
  const timeline = share();
  timeline.spawn("perl", ["-e", "sleep 1 while 1"]);
  row(
    "A shared step, with one unmodified program",
    await best(1000, (count) => timeline.advance(count * 1000)),
  );
  await timeline.close();
}

async function recording() {
  const path = join(folder, "bench.mcap");
  const double = effect("double", async (value) => 2 * value);
  const recorded = (round) => (count) => record(path, () => round(count));
  row("`Date.now()`, recorded", await best(1e5, recorded(repeating(() => Date.now()))));
  row("An async effect, recorded", await best(1e4, recorded(awaiting(() => double(1)))));
  row(
    "An empty recording",
    await best(
      100,
      awaiting(() => record(path, () => {})),
    ),
  );
}

(async () => {
  console.log("\n| With no peer | ns |\n| --- | --: |");
  for (const part of [firing, loading, sharing, recording]) await part();
  rmSync(folder, { recursive: true });
})();
