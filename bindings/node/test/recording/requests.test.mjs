import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { readdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { effect, recordRequests, replayRequest } from "tickline";
import { contents, newPath, serve, sleep } from "./fixtures.mjs";

const express = createRequire(import.meta.url)("express");
const stock = effect("stock", (item) => sleep(Math.random() * 5, `${item} ${Math.random()}`));

/** The middleware, and a wait for the path of a request's recording. */
function recording(options) {
  const [folder, events] = [newPath(), new EventEmitter().setMaxListeners(0)];
  const onRecorded = (path, request) => events.emit(request.originalUrl ?? request.url, path);
  const middleware = recordRequests(folder, { onRecorded, ...options });
  return { folder, middleware, pathOf: async (url) => (await once(events, url))[0] };
}

function shop(middleware) {
  const app = express().use(middleware, express.json());
  app.all("/:item", async (request, response) => {
    if (request.params.item === "broken") throw new Error(`broke at ${Date.now()}`);
    const [left, { body, ip }] = [await stock(request.params.item), request];
    response.set("x-id", crypto.randomUUID()).json({ left, name: body?.name, ip, at: new Date() });
  });
  return app.use((error, _request, response, _next) => response.status(500).send(error.message));
}

test("concurrent requests to Express each replay byte for byte", async () => {
  const { middleware, pathOf } = recording();
  const app = shop(middleware);
  const { url, stop } = await serve(app);
  const ask = async (_, id) => {
    const body = JSON.stringify({ name: "n".repeat(id * 5000), password: "hunter2!" });
    const post = { method: "POST", headers: { "content-type": "application/json" }, body };
    const path = pathOf(`/item${id}`);
    const response = await fetch(`${url}/item${id}`, id % 2 ? post : {});
    return [await path, response.headers.get("x-id"), await response.text()];
  };
  const served = await Promise.all(Array.from({ length: 12 }, ask));
  await stop();
  for (const [path, id, text] of served) {
    const { status, headers, body } = await replayRequest(path, app);
    assert.deepEqual([status, headers["x-id"], String(body)], [200, id, text]);
    assert.doesNotMatch(contents(path), /hunter2/);
  }
});

test("only the failing requests are kept, if so asked", async () => {
  const { folder, middleware, pathOf } = recording({ only: "failing" });
  const app = shop(middleware);
  const { url, stop } = await serve(app);
  const path = pathOf("/broken");
  await (await fetch(`${url}/fine`)).text();
  const text = await (await fetch(`${url}/broken`)).text();
  await stop();
  const { status, body } = await replayRequest(await path, app);
  assert.deepEqual([status, String(body), readdirSync(folder).length], [500, text, 1]);
});

test("a node:http handler that listens for its body replays", async () => {
  const { middleware, pathOf } = recording();
  const handler = (request, response) => {
    let body = "";
    request.on("data", (chunk) => {
      body += chunk;
    });
    request.on("end", () =>
      response.writeHead(201, { "X-At": Date.now() }).end(body + Math.random()),
    );
  };
  const { url, stop } = await serve((...exchange) =>
    middleware(...exchange, () => handler(...exchange)),
  );
  for (const init of [{}, { method: "PUT", body: "hello" }]) {
    const path = pathOf("/");
    const response = await fetch(url, init);
    const { status, headers, body } = await replayRequest(await path, handler);
    assert.deepEqual(
      [status, String(headers["x-at"]), String(body)],
      [201, response.headers.get("x-at"), await response.text()],
    );
  }
  await stop();
});

test("a request whose client goes away counts as failing", async () => {
  const { middleware, pathOf } = recording({ only: "failing" });
  const controller = new AbortController();
  const { url, stop } = await serve((...exchange) => {
    middleware(...exchange, () => Math.random());
    controller.abort();
  });
  const path = pathOf("/");
  await assert.rejects(fetch(url, controller));
  assert.equal((await replayRequest(await path, () => Math.random())).isComplete, false);
  await stop();
});

test("what cannot be recorded is reported, and still served", async () => {
  const notAFolder = newPath();
  writeFileSync(notAFolder, "");
  for (const [folder, size, why] of [
    [notAFolder, 5, /Not a directory/],
    [newPath(), 9 << 20, /large/],
  ]) {
    const events = new EventEmitter();
    const middleware = recordRequests(folder, { onError: (error) => events.emit("told", error) });
    const { url, stop } = await serve((request, response) =>
      middleware(request, response, async () =>
        response.end(String((await buffer(request)).length)),
      ),
    );
    const told = once(events, "told");
    const response = await fetch(url, { method: "POST", body: Buffer.alloc(size) });
    assert.equal(await response.text(), String(size));
    assert.match((await told)[0].message, why);
    await stop();
  }
});
