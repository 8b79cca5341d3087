// See ../README.md. It links tickline only if it has no preload.

import { readFileSync, writeSync } from "node:fs";
import { connect } from "node:net";

const host = process.env.TICKLINE_HOST;
if (!process.env.LD_PRELOAD) (await import("tickline")).attach().install();

function ask() {
  const socket = connect(Number(readFileSync(process.argv[2], "utf8")), "127.0.0.1");
  const end = (outcome) => {
    clearTimeout(timeout);
    socket.destroy();
    writeSync(1, `${Date.now()} ${host} ${outcome}\n`);
    setTimeout(ask, 1000);
  };
  const timeout = setTimeout(end, 2000, "timeout");
  socket.once("data", () => end("answer")).write(host);
}
setTimeout(ask, 1000);
