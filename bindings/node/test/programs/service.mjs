// An ordinary service, put on the timeline by `install`. It reports over IPC.

import { setTimeout as sleep } from "node:timers/promises";
import { attach } from "tickline";

attach().install();
process.channel.unref();
setInterval(() => process.send({ beat: Date.now(), elapsed: performance.now() }), 1000).unref();
await sleep(2500);
if (process.argv[2])
  process.send({
    answer: await (await fetch(process.argv[2], { signal: AbortSignal.timeout(1) })).text(),
  });
