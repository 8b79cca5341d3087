import assert from "node:assert/strict";
import { fork, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { attach, createClock, install, ReplayEngine, share } from "tickline";
import { serve } from "./programs/serve.mjs";

const START_MS = Date.UTC(2030, 0, 1);
const WITH_IPC = { stdio: ["ignore", "inherit", "inherit", "ipc"], preload: false };

const program = (name) => fileURLToPath(new URL(`programs/${name}.mjs`, import.meta.url));

/** An installed, shared clock that lasts as long as the test. */
function shared(context, options) {
  const clock = install({ now: START_MS });
  const timeline = share(options);
  context.after(() => timeline.close().finally(clock.uninstall));
  return { clock, timeline };
}

function messagesOf(child) {
  const messages = [];
  child.on("message", (message) => messages.push(message));
  return messages;
}

test("an installed Date in a service reads its host's wall, and unrefed timers let it exit", async (t) => {
  const { clock, timeline } = shared(t);
  timeline.wall("api").jump("+6s");
  const service = timeline.spawn(process.execPath, [program("service")], {
    ...WITH_IPC,
    host: "api",
  });
  const messages = messagesOf(service);
  await clock.tickAsync(2000);
  assert.deepEqual(
    messages,
    [1000, 2000].map((elapsed) => ({ beat: START_MS + 6000 + elapsed, elapsed })),
  );
  assert.equal(Date.now(), START_MS + 2000);
  const [participant] = timeline.status().participants;
  assert.deepEqual([participant.pid, participant.host], [service.pid, "api"]);
  assert.deepEqual(await timeline.advanceUntil(once(service, "exit"), { within: "1s" }), [0, null]);
});

test("a request to a server inside the advancer is answered before time moves", async (t) => {
  const { clock, timeline } = shared(t);
  const url = await serve(t, (_, response) => response.end(String(Date.now() - START_MS)));
  const messages = messagesOf(
    timeline.spawn(process.execPath, [program("service"), url], WITH_IPC),
  );
  await clock.tickAsync(2600);
  assert.deepEqual(messages.at(-1), { answer: "2500" });
});

test("advanceUntil a fetch ends at the instant of the answer", async (t) => {
  const { timeline } = shared(t);
  const server = timeline.spawn(process.execPath, [program("slow-server"), "60000"], WITH_IPC);
  const [url] = await timeline.advanceUntil(once(server, "message"));
  for (const minutes of [1, 2, 3]) {
    const response = await timeline.advanceUntil(fetch(url), { within: "1h" });
    assert.deepEqual([await response.text(), Date.now()], ["answer", START_MS + minutes * 60_000]);
  }
});

test("an advance waits for an outside server's answer to the advancer itself", async (t) => {
  const server = fork(program("slow-server"), ["30"]);
  t.after(() => server.kill());
  const [url] = await once(server, "message");
  const { clock } = shared(t);
  const answeredAt = fetch(url).then(() => Date.now() - START_MS);
  await clock.tickAsync(60_000);
  assert.equal(await answeredAt, 0);
});

test("an unmodified program is preloaded, and skip moves time for it", async (t) => {
  const { timeline } = shared(t, { skip: true });
  const child = timeline.spawn("sh", ["-c", "sleep 3600; date -u +%FT%T"]);
  assert.equal(await text(child.stdout), "2030-01-01T01:00:00\n");
});

test("env puts a program from another launcher on the timeline", async (t) => {
  const { timeline } = shared(t);
  timeline.wall("db").jump("-1d");
  const child = spawn("date", ["-u", "+%F"], { env: { ...process.env, ...timeline.env("db") } });
  assert.equal(await text(child.stdout), "2029-12-31\n");
});

test("a spawned program that fails ends an advanceUntil, and one that is missing reports an error", async (t) => {
  const { timeline } = shared(t);
  const [error] = await once(timeline.spawn("no-such-program"), "error");
  assert.equal(error.code, "ENOENT");
  timeline.spawn("sh", ["-c", "sleep 5; exit 3"], { host: "api" });
  await assert.rejects(
    timeline.advanceUntil(() => false, { within: "1h" }),
    {
      code: "TICKLINE_PROGRAM_FAILED",
      message: /"api".*status 3/,
    },
  );
});

test("on a shared clock, runAll counts only this process's timers, setSystemTime sets the common wall and reset is refused", async (t) => {
  const { clock, timeline } = shared(t);
  timeline.spawn("sh", ["-c", "while sleep 1; do :; done"]);
  setTimeout(() => {}, 2500);
  assert.equal(await clock.runAllAsync(), START_MS + 2500);
  setTimeout(() => {}, 1000);
  assert.equal(clock.runAll(), START_MS + 3500);
  clock.setSystemTime(5000);
  assert.equal(timeline.wall("any").nowNs(), 5_000_000_000n);
  assert.throws(clock.reset, /shared/);
});

test("a timeline outlives uninstall, and fake timers rejoin it without their old timers", async (t) => {
  const timeline = share();
  t.after(() => timeline.close());
  const startNs = timeline.nowNs();
  for (const round of [1n, 2n]) {
    const clock = install();
    setTimeout(() => assert.fail("an earlier test's timer"), 1500);
    await clock.tickAsync(1000);
    assert.equal(BigInt(Date.now()) * 1_000_000n, startNs + round * 1_000_000_000n);
    clock.uninstall();
  }
  await timeline.suspend("30d");
  assert.throws(() => share(), /still open/);
});

test("close lets programs end in their own time, kills the rest, and leaves a private clock", async () => {
  const clock = createClock(START_MS);
  const timeline = share({ clock });
  const polite = timeline.spawn("sh", [
    "-c",
    "trap 'sleep 30; exit 7' TERM; while sleep 1; do :; done",
  ]);
  const stubborn = timeline.spawn("sh", ["-c", "trap '' TERM; sleep 9999"]);
  const path = timeline.env().TICKLINE_TIMELINE;
  await timeline.advance("1s");
  await Promise.all([timeline.close(), timeline.close()]);
  assert.deepEqual([polite.exitCode, stubborn.signalCode, existsSync(path)], [7, "SIGKILL", false]);
  assert.throws(() => timeline.spawn("true"), /closed/);
  clock.reset();
  assert.equal(clock.tick(1), START_MS + 1);
});

test("a process that exits without closing leaves no files and no programs", async () => {
  const source = `
    const timeline = require("tickline").share();
    const child = timeline.spawn("sleep", ["9999"], { stdio: "inherit" });
    console.log(timeline.env().TICKLINE_TIMELINE);
    process.exit();`;
  // The pipe ends only when the spawned program, which has it too, is gone.
  const path = await text(
    spawn(process.execPath, ["-e", source], { cwd: new URL(".", import.meta.url) }).stdout,
  );
  assert.match(path, /tickline/);
  assert.equal(existsSync(path.trim()), false);
});

test("a live timeline runs at real speed with another date", async (t) => {
  const timeline = share({ live: true });
  t.after(() => timeline.close());
  timeline.wall().set("2040-06-01T00:00:00Z");
  await timeline.sleep(5);
  assert.equal(await text(timeline.spawn("date", ["-u", "+%F"]).stdout), "2040-06-01\n");
  await assert.rejects(timeline.advance(1), /live/);
  assert.throws(() => share({ clock: attach() }), /only a virtual clock/);
});

test("a trace has the timers of every process, and a path that cannot be written shares nothing", async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "tickline-trace-"));
  t.after(() => rmSync(folder, { recursive: true }));
  const clock = createClock();
  assert.throws(() => share({ clock, trace: join(folder, "absent/trace.mcap") }), /No such file/);
  const trace = join(folder, "trace.mcap");
  const timeline = share({ clock, trace });
  timeline.spawn("sleep", ["5"]);
  clock.setTimeout(() => {}, 7000);
  await clock.tickAsync(10_000);
  await timeline.close();
  const types = new ReplayEngine(trace).getTimeline().map(({ type }) => type);
  assert.deepEqual(types, ["arm", "arm", "fire", "fire"]);
});
