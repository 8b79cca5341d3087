// See ../README.md.

import { createClock, share } from "tickline";

const clock = createClock("2030-01-01T00:00:00Z");
const startNs = clock.nowNs();
const timeline = share({ clock });
const commands = [[]];
for (const word of process.argv.slice(2)) {
  if (word === "--") commands.push([]);
  else commands.at(-1).push(word);
}
for (const [host, program, ...args] of commands) {
  timeline.spawn(program, args, { host, preload: false, stdio: "inherit" });
}
clock.setTimeout(() => console.log(`advancer timer ${clock.nowNs() - startNs}`), 2000);
await timeline.advance("4s");
timeline.wall().jump("+500ms");
await timeline.advance("2s");
console.log(`advancer done ${clock.nowNs() - startNs}`);
await timeline.close();
