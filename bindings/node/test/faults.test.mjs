// The typed calls. The conformance scenarios hold the same rows as text.

import assert from "node:assert/strict";
import { test } from "node:test";
import { createClock, install } from "tickline";

const START = "2030-01-01T00:00:00Z";
const START_NS = 1_893_456_000_000_000_000n;

/** Each row gives the offsets in milliseconds, or the dates, that it has seen on the way. */
const ROWS = {
  "jumps add up": [({ wall, offset }) => [wall.jump("+7s"), wall.jump(-90_000), offset()], -83_000],
  "a drift builds up": [
    ({ wall, after, offset }) => [wall.drift(300), after("1h"), offset()],
    1080,
  ],
  "drift 0 keeps what has built up": [
    ({ wall, after, offset }) => [
      wall.drift("-2500ppm"),
      after("20m"),
      wall.drift(0),
      after("1h"),
      offset(),
    ],
    -3000,
  ],
  "a slew is slewed back": [
    ({ wall, after, offset }) => [
      wall.jump("+6s", { slew: "20s", undoAfter: "5m" }),
      ...["10s", "50s", "250s", "10s"].flatMap((length) => [after(length), offset()]),
    ],
    3000,
    6000,
    3000,
    0,
  ],
  "a later fault ends a slew part-way": [
    ({ wall, after, offset }) => [
      wall.jump("+6s", { slew: "20s" }),
      after("5s"),
      wall.drift(0),
      after("1m"),
      offset(),
    ],
    1500,
  ],
  "an undo takes back its own change alone": [
    ({ wall, after, offset }) => [
      wall.drift(1000),
      wall.jump("+6s", { undoAfter: "100s" }),
      after("200s"),
      offset(),
    ],
    200,
  ],
  "a leap second is inserted": [
    ({ wall, after, date }) => [
      wall.set("2030-06-30T23:59:50Z"),
      wall.leap("insert"),
      after("20s"),
      date(),
    ],
    "2030-07-01T00:00:09.000Z",
  ],
  "a leap second is deleted": [
    ({ wall, after, date }) => [
      wall.set(new Date("2030-06-30T23:59:50Z")),
      wall.leap("delete"),
      after("20s"),
      date(),
    ],
    "2030-07-01T00:00:11.000Z",
  ],
  "2038 passes": [
    ({ wall, after, date }) => [wall.set("2038-01-19T03:14:00Z"), after("10s"), date()],
    "2038-01-19T03:14:10.000Z",
  ],
  "a leap day comes": [
    ({ wall, after, date }) => [wall.set("2032-02-28T23:59:59Z"), after("2s"), date()],
    "2032-02-29T00:00:01.000Z",
  ],
  "a host's offset adds to the common one, and reset clears both": [
    ({ clock, wall, offset }) => [
      wall.jump("+1h"),
      clock.wall("a").jump("-10m"),
      offset("a"),
      offset("b"),
      wall.reset(),
      offset("a"),
    ],
    3_000_000,
    3_600_000,
    0,
  ],
};

for (const [name, [steps, ...expected]] of Object.entries(ROWS)) {
  test(name, () => {
    const clock = createClock(START);
    const seen = steps({
      clock,
      wall: clock.wall(),
      after: (length) => clock.advanceSync(length),
      offset: (host) => Number(clock.wall(host).nowNs() - clock.nowNs()) / 1e6,
      date: () => new clock.Date().toISOString(),
    });
    assert.deepEqual(
      seen.filter((value) => value !== undefined),
      expected,
    );
  });
}

test("a wait for a date ends by drift, and by a step with no advance", async () => {
  const clock = createClock(START);
  clock.wall().drift("+50000ppm");
  await clock.advanceUntil(clock.sleepUntilWall("2030-01-01T00:00:03Z"));
  assert.equal(clock.nowNs() - START_NS, 2_857_142_858n);
  const reached = clock.wall("db").sleepUntil("2031-01-01T00:00:00Z");
  clock.wall("db").jump("400d");
  await reached;
  assert.equal(clock.nowNs() - START_NS, 2_857_142_858n);
});

test("an installed Date reads the wall, while timers and the stopwatch stay true", (t) => {
  const clock = install({ now: 0 });
  t.after(clock.uninstall);
  let seen;
  setTimeout(() => {
    seen = [Date.now(), performance.now()];
  }, 1000);
  clock.wall().jump("+1h");
  assert.equal(Date.now(), 3_600_000);
  clock.wall().drift("10%");
  clock.runAll();
  assert.deepEqual(seen, [3_601_100, 1000]);
});

test("typed jitter draws as its text does, and a copy draws on from the same point", () => {
  const draws = (clock) => Array.from({ length: 20 }, () => clock.tick("5m") % 300_000);
  const [typed, text] = [createClock(START), createClock(START)];
  typed.wall().jitter(
    [
      { low: 0, weight: 2 },
      { low: "1ms", high: "80ms" },
    ],
    { every: "5m", seed: 7 },
  );
  text.wall().apply("jitter 0[2],1ms:80ms --every 5m --seed 7");
  const expected = draws(text);
  assert.ok(new Set(expected).size > 2);
  assert.deepEqual(draws(typed), expected);
  assert.deepEqual(draws(typed.copy()), draws(typed));
  typed.wall().jitter("off");
  assert.equal(typed.wallNs(), typed.nowNs());
});

test("a refused fault says why and changes nothing", () => {
  const clock = createClock(START);
  const wall = clock.wall();
  assert.throws(() => wall.jump("+6s", { slew: "11s" }), /at least 12s/);
  assert.throws(() => wall.jump("+6s", { for: "5m" }), /"for" is not an option/);
  assert.throws(() => wall.drift(Number.NaN), /NaN/);
  assert.throws(() => wall.jitter("0:1s"), /needs a period/);
  assert.throws(() => clock.wall("db").leap("insert"), /common to all hosts/);
  assert.equal(clock.wallNs(), START_NS);
});
