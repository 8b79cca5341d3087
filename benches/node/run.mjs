// Times tickline beside fake-timers and node:test's mock timers. Arguments choose cases by name.

import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";

const CASES = fileURLToPath(new URL("cases.cjs", import.meta.url));

/** Each case, what it measures, and how many times better than each peer it is meant to be. */
const ROWS = [
  ["install", "install, five timers, uninstall (ns)", { "fake-timers": 10 }],
  ["1k", "arm and fire, 1k timers (ns each)", { "fake-timers": 5, "node:test": 2 }],
  ["100k", "arm and fire, 100k timers (ns each)", { "fake-timers": 5, "node:test": 2 }],
  ["1M", "arm and fire, 1M timers (ns each)", { "fake-timers": 5, "node:test": 2 }],
  ["equal", "10k timers, all equal (ns each)", { "fake-timers": 2, "node:test": 2 }],
  ["descending", "10k timers, descending (ns each)", { "fake-timers": 2, "node:test": 2 }],
  ["apart", "10k timers, over 23 days (ns each)", { "fake-timers": 2, "node:test": 2 }],
  [
    "rearmed",
    "100 timers that arm themselves again (ns a firing)",
    { "fake-timers": 2, "node:test": 2 },
  ],
  ["cancelled", "10k timers, 90% cancelled (ns each)", { "fake-timers": 5, "node:test": null }],
  ["sleeps", "a chain of awaited sleeps (ns each)", { "fake-timers": 5 }],
  ["tiny", "install, three awaited sleeps, uninstall (ns)", { "fake-timers": 2 }],
  ["warp", "awaited sleeps in warp (ns each)", { "fake-timers": 2 }],
  ["warps", "a warp with three sleeps (ns)", { "fake-timers": 2 }],
  ["interval", "one interval (ns a firing)", { "fake-timers": 2, "node:test": null }],
  ["date", "new Date() (ns)", { "fake-timers": 8 }],
  ["now", "Date.now() (ns)", { "fake-timers": 1 }],
  ["memory", "resident bytes a timer, handle kept", { "fake-timers": 3, "node:test": null }],
  ["dropped", "resident bytes a timer, handle dropped", { "fake-timers": 3, "node:test": null }],
  ["load", "require (ns)", { "fake-timers": 2 }],
  ["first", "require, and a first test (ns)", { "fake-timers": 2 }],
];

function measure(implementation, name) {
  const args = ["--expose-gc", "--no-warnings", CASES, implementation, name];
  return Number(execFileSync(process.execPath, args, { encoding: "utf8" }));
}

const show = (figure) =>
  figure.toLocaleString("en", { maximumFractionDigits: figure < 10 ? 1 : 0 });
const chosen = process.argv.slice(2);

console.log(`| Node ${process.versions.node} | tickline | fake-timers 15.5 | node:test |`);
console.log("| --- | --: | --: | --: |");
for (const [name, title, targets] of ROWS) {
  if (chosen.length > 0 && !chosen.includes(name)) continue;
  const best = {};
  for (
    let turn = 0;
    turn < ({ load: 15, first: 15, "1M": 1, memory: 1, dropped: 1 }[name] ?? 3);
    turn++
  ) {
    for (const implementation of ["tickline", ...Object.keys(targets)]) {
      best[implementation] = Math.min(
        best[implementation] ?? Infinity,
        measure(implementation, name),
      );
    }
  }
  const cells = ["fake-timers", "node:test"].map((peer) => {
    if (!(peer in targets)) return "";
    const target = targets[peer] === null ? "" : `; target ${targets[peer]}x`;
    return `${show(best[peer])} (${(best[peer] / best.tickline).toFixed(1)}x${target})`;
  });
  console.log(`| ${title} | ${show(best.tickline)} | ${cells.join(" | ")} |`);
}
