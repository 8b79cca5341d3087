import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { ReplayEngine, record, replay } from "tickline";
import { contents, newPath, roundTrip, serve, sleep } from "./fixtures.mjs";

const BINARY = Buffer.from(Array.from({ length: 70_000 }, (_, at) => (at * 7) % 256));
const routes = {
  binary: (response) => response.end(BINARY),
  gzip: (response) => response.setHeader("content-encoding", "gzip").end(gzipSync("packed")),
  br: (response) => response.setHeader("content-encoding", "br").end(brotliCompressSync("packed")),
  empty: (response) => response.writeHead(204).end(),
  odd: (response) => response.writeHead(799, "Odd").end("odd"),
  moved: (response) => response.writeHead(302, { location: "/gzip" }).end(),
  echo: async (response, request) => response.end(await buffer(request)),
  never() {},
  cut: (response) =>
    response.writeHead(200, { "content-length": 9 }).write("half", () => response.destroy()),
  slow: (response) => response.write("one\ntw", () => setTimeout(() => response.end("o"), 120)),
  events: (response) =>
    response.writeHead(200, { "content-type": "text/event-stream" }).write("data: 1\n\n"),
  jitter: (response) => setTimeout(() => response.end(), Math.random() * 10),
  session(response) {
    const headers = { "content-encoding": "gzip", "set-cookie": "sid=c00kie-value" };
    response.writeHead(200, headers).end(gzipSync('{"access_token":"t0ken-value","name":"Ada"}'));
  },
};
const upstream = () =>
  serve((request, response) => routes[/\w+/.exec(request.url)](response, request));

async function offline(program) {
  const { url, stop } = await upstream();
  return roundTrip(() => program(url), stop);
}

test("bodies, statuses and redirects come back as they were", async () => {
  const seen = await offline(async (url) => {
    const look = async (name) => {
      const response = (await fetch(`${url}/${name}`)).clone();
      const { status, statusText, ok, redirected } = response;
      const body = Buffer.from(await response.arrayBuffer());
      return {
        status,
        statusText,
        ok,
        redirected,
        url: response.url,
        body,
        headers: [...response.headers],
      };
    };
    return Promise.all(["binary", "gzip", "br", "empty", "odd", "moved", "slow"].map(look));
  });
  assert.deepEqual(seen[0].body, BINARY);
  assert.deepEqual(
    seen.slice(1).map(({ status, body }) => `${status} ${body}`),
    ["200 packed", "200 packed", "204 ", "799 odd", "200 packed", "200 one\ntwo"],
  );
  assert.ok(seen[5].redirected && seen[5].url.endsWith("/gzip"));
});

test("every kind of request body is sent, and matched", async () => {
  const echoes = await offline((url) => {
    const form = new FormData();
    form.set("file", new Blob(["form"]), "a.txt");
    const bodies = [
      "text",
      new Uint8Array([98]),
      new URLSearchParams({ a: "1" }),
      new Blob(["blob"]),
      new Blob(["stream"]).stream(),
      form,
    ];
    const sent = bodies.map((body) =>
      fetch(`${url}/echo`, { method: "POST", body, duplex: "half" }),
    );
    sent.push(fetch(new Request(`${url}/echo`, { method: "PUT", body: "request" })));
    return Promise.all(sent.map(async (response) => (await response).text()));
  });
  assert.match(echoes.splice(5, 1)[0], /filename="a.txt".*\r\nform\r\n/s);
  assert.deepEqual(echoes, ["text", "b", "a=1", "blob", "stream", "request"]);
});

test("another body fails the replay", async () => {
  const [{ url, stop }, path] = [await upstream(), newPath()];
  const post = (body) => () => fetch(`${url}/echo`, { method: "POST", body });
  await record(path, post("one"));
  await stop();
  await assert.rejects(replay(path, post("two")), /at body: expected "one", came "two"/);
});

test("failures and aborts come back as they were", async () => {
  const closed = await upstream();
  await closed.stop();
  const seen = await offline(async (url) => {
    const controller = new AbortController();
    const reason = new Error("enough");
    setTimeout(() => controller.abort(reason), 5);
    const cut = await fetch(`${url}/cut`);
    return Promise.all([
      fetch(closed.url).catch((error) => [error instanceof TypeError, error.cause.code]),
      fetch(`${url}/never`, controller).catch((error) => error === reason),
      fetch(`${url}/never`, { signal: AbortSignal.timeout(5) }).catch(({ name }) => name),
      fetch(`${url}/never`, { signal: AbortSignal.abort() }).catch(({ name }) => name),
      cut.text().catch(({ message }) => message),
    ]);
  });
  assert.deepEqual(seen, [
    [true, "ECONNREFUSED"],
    true,
    "TimeoutError",
    "AbortError",
    "terminated",
  ]);
});

test("a stream that never ends is read as it comes", async () => {
  const first = await offline(async (url) => {
    for await (const part of (await fetch(`${url}/events`)).body) return String(Buffer.from(part));
  });
  assert.equal(first, "data: 1\n\n");
});

test("concurrent calls end in recorded order", async () => {
  await offline(async (url) => {
    const order = [];
    const call = (_, id) => fetch(`${url}/jitter?${id}`).then(() => order.push(id));
    await Promise.all([
      ...Array.from({ length: 20 }, call),
      sleep(5).then(() => order.push("timer")),
    ]);
    return order;
  });
});

test("secrets are kept out in both directions, and inside compressed bodies", async () => {
  const [{ url, stop }, path] = [await upstream(), newPath()];
  const program = async () => {
    const headers = {
      authorization: "Bearer be4rer-value",
      cookie: "a=j4r-value",
      "content-encoding": "gzip",
    };
    const body = gzipSync('{"password":"pa55-value"}');
    const user = await (
      await fetch(`${url}/session?api_key=k3y-value`, { method: "POST", headers, body })
    ).json();
    await fetch(`${url}/empty/${user.access_token}`);
    return user;
  };
  assert.equal((await record(path, program)).access_token, "t0ken-value");
  await stop();
  assert.doesNotMatch(contents(path), /-value/);
  assert.deepEqual(await replay(path, program), { access_token: "__redacted__", name: "Ada" });
});

test("ReplayEngine replays by explicit calls, and shows the run", async () => {
  const [{ url, stop }, path] = [await upstream(), newPath()];
  const [now, random] = await record(path, async () => {
    const drawn = [Date.now(), Math.random()];
    await fetch(`${url}/echo`, { method: "POST", body: "hello" });
    return drawn;
  });
  await stop();
  const engine = new ReplayEngine(readFileSync(path));
  const program = (to) => async (mocks) => [
    mocks.mockDateNow(),
    mocks.mockMathRandom(),
    await (await mocks.mockFetch(to)).text(),
  ];
  assert.deepEqual(await engine.replay(program(`${url}/echo`)), [now, random, "hello"]);
  await assert.rejects(engine.replay(program(`${url}/other`)), { sequence: 3 });

  const timeline = engine.getTimeline();
  assert.deepEqual(
    timeline.map(({ sequence, type, operationName }) => `${sequence} ${type} ${operationName}`),
    [
      "1 read Date.now",
      "2 draw Math.random",
      `3 call POST ${url}/echo`,
      `4 complete POST ${url}/echo`,
    ],
  );
  assert.equal(timeline[2].durationMs, Number(timeline[3].timeNs - timeline[2].timeNs) / 1e6);
  assert.deepEqual(engine.getStateAt(2), {
    dateNowValues: [now],
    randomValues: [random],
    dbQueries: [],
    httpCalls: [],
  });
  assert.equal(engine.getStateAt(4).httpCalls[0].result.status, 200);
  assert.deepEqual(engine.getDiff(1, 2), {
    added: [{ path: "randomValues[0]", after: random }],
    removed: [],
    changed: [],
  });
  assert.deepEqual(engine.getDiff(2, 1).removed, [{ path: "randomValues[0]", before: random }]);
  assert.deepEqual(engine.getDiff(3, 4).changed, [
    { path: "httpCalls[0].status", before: "pending", after: "ok" },
  ]);
  assert.throws(() => engine.getStateAt(5), /its last is 4/);
  assert.throws(() => engine.getStateAt(-1), RangeError);
});
