// tickline beside the published fake-timers.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import peer from "@sinonjs/fake-timers";
import tickline from "tickline";

const PROGRAMS = process.env.TICKLINE_STRESS ? 20_000 : 400;

test("random programs give the same log as on fake-timers", () => {
  // In a process of their own, since node:test turns on async hooks, under which no timer is packed.
  const program = fileURLToPath(new URL("programs/random-programs.mjs", import.meta.url));
  const lines = execFileSync(process.execPath, [program, PROGRAMS], { encoding: "utf8" });
  assert.ok(Number(lines) > 40 * PROGRAMS, "the programs have stopped doing anything");
});

test("every name that fake-timers fakes or documents on a clock is here", () => {
  assert.deepEqual(Object.keys(tickline.timers), Object.keys(peer.timers));
  const [theirs, ours] = [peer.createClock(), tickline.createClock()];
  const internal = ["isNearInfiniteLimit", "tickMode"];
  const differing = Object.keys(theirs).filter((name) => typeof ours[name] !== typeof theirs[name]);
  assert.deepEqual(differing, internal);
});
