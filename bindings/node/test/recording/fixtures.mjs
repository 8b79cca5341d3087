import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import http from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inspect } from "node:util";
import { gunzipSync } from "node:zlib";
import { ReplayEngine, record, replay } from "tickline";

const root = mkdtempSync(join(tmpdir(), "tickline-replay-"));
process.on("exit", () => rmSync(root, { recursive: true }));
let count = 0;

export const newPath = () => join(root, `${++count}.mcap`);
export const sleep = (ms, value) => new Promise((resolve) => setTimeout(resolve, ms, value));

/** Records `fn`, does `between`, replays it, and gives the result that both must have had. */
export async function roundTrip(fn, between) {
  const path = newPath();
  const recorded = await record(path, fn, { onError: assert.ifError });
  await between?.();
  assert.deepEqual(await replay(path, fn), recorded);
  return recorded;
}

export async function serve(handler) {
  const server = http.createServer(handler).listen(0, "127.0.0.1");
  await once(server.unref(), "listening");
  const stop = () => {
    server.closeAllConnections();
    return once(server.close(), "close");
  };
  return { url: `http://127.0.0.1:${server.address().port}`, stop };
}

/** All that a recording holds, as text. The file itself is compressed, and would hide a secret. */
export function contents(path) {
  const open = (_, value) => {
    if (value?.type !== "Buffer") return typeof value === "bigint" ? String(value) : value;
    const bytes = Buffer.from(value.data);
    return String(bytes[0] === 0x1f ? gunzipSync(bytes) : bytes);
  };
  const timeline = new ReplayEngine(path).getTimeline();
  return JSON.stringify(timeline, open) + inspect(timeline.map(({ error }) => error));
}
