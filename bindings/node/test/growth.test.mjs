// Memory and what else a process holds, after much use. `make stress-node` runs the full sizes.

import assert from "node:assert/strict";
import { test } from "node:test";
import { run } from "./programs/alone.mjs";

const [TIMERS, INSTALLS, SHARES] = process.env.TICKLINE_STRESS
  ? [10_000_000, 100_000, 1000]
  : [1_000_000, 20_000, 40];

/** So that resident memory does not grow merely because the collector is in no hurry. */
const SMALL_HEAP = ["--max-semi-space-size=1", "--max-old-space-size=24"];

const HOLDINGS = `
  const fs = require("node:fs");
  async function holdings() {
    for (let pass = 0; pass < 4; pass++) await new Promise(setImmediate).then(() => gc());
    const count = (folder) => fs.readdirSync(folder).length;
    return {
      bytes: process.memoryUsage.rss(),
      heapBytes: process.memoryUsage().heapUsed,
      descriptors: count("/proc/self/fd"),
      threads: count("/proc/self/task"),
      children: fs.readFileSync("/proc/thread-self/children", "utf8"),
      listeners: process.listenerCount("exit"),
    };
  }`;

/** What the process holds after a quarter of the rounds, and after them all. */
function holdingsAround(rounds, round) {
  return JSON.parse(
    run(
      `${HOLDINGS}
      const seen = [];
      for (let count = 1; count <= ${rounds}; count++) {
        ${round}
        if (count === ${rounds / 4} || count === ${rounds}) seen.push(await holdings());
      }
      console.log(JSON.stringify(seen));`,
      ...SMALL_HEAP,
    ),
  );
}

function assertNoLeak([early, late], slackBytes) {
  const sizes = { bytes: 0, heapBytes: 0 };
  assert.deepEqual({ ...late, ...sizes }, { ...early, ...sizes });
  assert.ok(late.heapBytes - early.heapBytes < 500_000, `${early.heapBytes} to ${late.heapBytes}`);
  assert.ok(late.bytes - early.bytes < slackBytes, `${early.bytes} to ${late.bytes}`);
}

test("millions of timers fire in order, in bounded memory each", () => {
  const output = run(`${HOLDINGS}
    const before = await holdings();
    const clock = tickline.createClock();
    let [fired, lastMs, state] = [0, 0, 1];
    const check = () => {
      if (clock.now >= lastMs) fired++;
      lastMs = clock.now;
    };
    for (let count = 0; count < ${TIMERS}; count++)
      clock.setTimeout(check, (state = (state * 48271) % 2147483647));
    const { bytes } = await holdings();
    clock.tick(2 ** 31);
    console.log(JSON.stringify([fired, (bytes - before.bytes) / ${TIMERS}]));`);
  const [fired, bytesEach] = JSON.parse(output);
  assert.equal(fired, TIMERS);
  assert.ok(bytesEach < 150, `${bytesEach} bytes a timer`);
});

test("rounds of install and uninstall leak nothing, even if the loop never turns", () => {
  const round = `
    const clock = tickline.install({ seed: count });
    setTimeout(() => {}, 5);
    setInterval(() => {}, 2);
    clock.tick(3);
    clock.uninstall();`;
  assertNoLeak(holdingsAround(INSTALLS, round), 16 << 20);
});

test("rounds of share and close leak nothing", () => {
  const round = `
    const timeline = tickline.share();
    const path = timeline.env().TICKLINE_TIMELINE;
    timeline.spawn("sleep", ["1h"]);
    await timeline.advance("1m");
    await timeline.close();
    if (fs.existsSync(path)) throw new Error(path + " is still there");`;
  assertNoLeak(holdingsAround(SHARES, round), 16 << 20);
});
