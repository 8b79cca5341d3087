// Two copies of the core in one process. `make test-node` builds the library.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { test } from "node:test";
import { setTimeout as realSleep } from "node:timers/promises";
import { createClock } from "tickline";

const library = createRequire(import.meta.url)("../../../build/node/library.node");
const ORDER = "c@10 js@20 c@20 js2@20 js@30 c@40 ";

function interleaved() {
  const clock = createClock();
  library.use(clock.external());
  library.arm("c", 40);
  clock.setTimeout(library.note, 20, "js");
  library.arm("c", 20);
  clock.setTimeout(library.note, 20, "js2");
  library.arm("c", 10);
  clock.setTimeout(library.note, 30, "js");
  return clock;
}

const ADVANCERS = {
  tick: (clock) => clock.tick(50),
  tickAsync: (clock) => clock.tickAsync(50),
  "the library": () => library.advanceTo(50),
  async "a thread of the library"(clock) {
    library.advanceOnThread(50);
    while (clock.now < 50) await realSleep(1);
  },
};

for (const [name, advance] of Object.entries(ADVANCERS)) {
  test(`a C library's timers fire in one order with JavaScript's, advanced by ${name}`, async () => {
    const clock = interleaved();
    await advance(clock);
    assert.deepEqual([library.log(), clock.Date.now(), clock.countTimers()], [ORDER, 50, 0]);
  });
}

test("a clock that a library holds cannot be reset", () => {
  assert.throws(interleaved().reset, /C library/);
});
