// The JavaScript runner: see ../README.md.

import { readFileSync } from "node:fs";
import { createClock } from "tickline";
import { SeededRNG } from "tickline/warp";

let clock = createClock();
const timers = new Map();
const reactions = new Map();

function fire(name, ...details) {
  console.log([name, clock.nowNs(), ...details].join(" "));
  const waiting = reactions.get(name) ?? [];
  reactions.delete(name);
  for (const words of waiting) run(words);
}

const commands = {
  start(ns) {
    clock = createClock(BigInt(ns));
  },
  at: (name, ns) =>
    timers.set(
      name,
      clock.timerAt(BigInt(ns), () => fire(name)),
    ),
  every: (name, ns) =>
    timers.set(
      name,
      clock.timerEvery(BigInt(ns), (plannedNs) => fire(name, plannedNs)),
    ),
  at_wall: (name, ns) =>
    timers.set(
      name,
      clock.wall().timerAt(BigInt(ns), () => fire(name)),
    ),
  on: (name, ...words) => reactions.set(name, [...(reactions.get(name) ?? []), words]),
  cancel: (name) => timers.get(name).cancel(),
  advance_to: (ns) => clock.advanceToSync(BigInt(ns)),
  suspend: (ns) => clock.suspendSync(BigInt(ns)),
  now: () => console.log(`now ${clock.nowNs()}`),
  fault: (...words) => clock.wall().apply(words.join(" ")),
  wall: () => console.log(`wall ${clock.wallNs()}`),
  host_fault: (host, ...words) => clock.wall(host).apply(words.join(" ")),
  host_wall: (host) => console.log(`wall ${clock.wall(host).nowNs()}`),
  rng(seed, count) {
    const rng = new SeededRNG(BigInt(seed));
    const draws = Array.from({ length: Number(count) }, () => rng.random() * 2 ** 32);
    console.log(`rng ${draws.join(" ")}`);
  },
};

function run([command, ...words]) {
  try {
    commands[command](...words);
  } catch (error) {
    if (!error.code?.startsWith("TICKLINE_")) throw error;
    console.log("error");
  }
}

for (const line of readFileSync(0, "utf8").split("\n").filter(Boolean)) run(line.split(" "));
