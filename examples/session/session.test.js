const { once } = require("node:events");
const { tmpdir } = require("node:os");
const { share } = require("tickline");

const socket = `${tmpdir()}/sessions-${process.pid}.sock`;
let timeline, url;

beforeAll(async () => {
  jest.useFakeTimers({ now: new Date("2030-01-01T00:00:00Z") });
  timeline = share();
  timeline.spawn("redis-server", ["--port", "0", "--unixsocket", socket, "--save", ""]);
  const api = timeline.spawn("python3", [`${__dirname}/service.py`, socket], { host: "api" });
  url = String(await once(api.stdout, "data")).trim();
  await timeline.advance(0); // returns once both have started
});

afterAll(() => timeline.close());

const ask = async (path, method) => (await fetch(url + path, { method })).text();

test("a session lasts five minutes", async () => {
  await ask("/alice", "POST");
  await jest.advanceTimersByTimeAsync(299_000);
  expect(await ask("/alice")).toBe("logged in at 2030-01-01 00:04:59");
  await jest.advanceTimersByTimeAsync(2_000);
  expect(await ask("/alice")).toBe("logged out at 2030-01-01 00:05:01");
});

test("a remembered one lasts a month", async () => {
  await ask("/bob?remember", "POST");
  // One step, where an advance would run Redis's own timer 25 million times.
  await timeline.suspend("29d");
  expect(await ask("/bob")).toBe("logged in at 2030-01-30 00:05:01");
  await timeline.suspend("2d");
  expect(await ask("/bob")).toBe("logged out at 2030-02-01 00:05:01");
});
