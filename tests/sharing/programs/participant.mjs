// See ../README.md.

import { attach } from "tickline";

const name = process.argv.at(-1);
const clock = attach();
const [startNs, dateNs] = [clock.nowNs(), clock.wallNs()];
console.log(`${name} start`);
const interval = clock.interval("1s");
for (let tick = 0; tick < 3; tick++) {
  await interval.tick();
  console.log(`${name} tick ${clock.nowNs() - startNs}`);
}
await clock.sleepUntilWall(dateNs + 5_000_000_000n);
console.log(`${name} woke ${clock.nowNs() - startNs}`);
