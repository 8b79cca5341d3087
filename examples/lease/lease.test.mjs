// A C++ engine and a Python service, in their own processes, through one virtual day.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, openSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { install, share } from "tickline";

const beside = (path) => fileURLToPath(new URL(path, import.meta.url));
const engineProgram = beside("../../build/examples/lease/engine");
const python = beside("../../.tools/venv/bin/python");
const firstLine = async (stream) => String(await once(stream, "data")).trim();

test("a lease outlives two snapshots, and is lost in the third", async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "lease-"));
  t.after(() => rmSync(folder, { recursive: true }));
  const stdio = ["ignore", "pipe", openSync(join(folder, "log"), "a")];

  const clock = install({ now: Date.UTC(2030, 0, 1) });
  const timeline = share();
  try {
    const engine = timeline.spawn(engineProgram, [], { host: "engine", stdio });
    const port = await timeline.advanceUntil(firstLine(engine.stdout), { within: "1s" });
    timeline.spawn(python, [beside("service.py"), port], { host: "service", stdio });
    await clock.tickAsync(24 * 3_600_000);
  } finally {
    await timeline.close();
    clock.uninstall();
  }

  const log = readFileSync(join(folder, "log"), "utf8");
  process.stdout.write(log);
  assert.equal(log, readFileSync(beside("expected.log"), "utf8"));
});

test("with no timeline, the same two programs run on the real clock", async (t) => {
  const start = (program, args) => {
    const child = spawn(program, args);
    t.after(() => child.kill());
    return child;
  };
  const before = Math.floor(Date.now() / 1000) * 1000;
  const engine = start(engineProgram, []);
  const service = start(python, [beside("service.py"), await firstLine(engine.stdout)]);
  const lines = await Promise.all([firstLine(engine.stderr), firstLine(service.stderr)]);

  assert.deepEqual(
    lines.map((line) => line.slice(20)),
    ["engine   granted lease 1", "service  holding lease 1"],
  );
  for (const line of lines) {
    const date = Date.parse(`${line.slice(0, 19)}Z`);
    assert.ok(before <= date && date <= Date.now(), line);
  }
});
