import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import net from "node:net";
import { test } from "node:test";
import { effect, ReplayEngine, record, replay } from "tickline";
import { contents, newPath, roundTrip, sleep } from "./fixtures.mjs";

const price = effect("price", async (symbol) => symbol.length);

async function recorded(fn, options) {
  const path = newPath();
  await record(path, fn, options);
  return path;
}

test("results keep their types, and the function does not run in a replay", async () => {
  class Money {
    cents = 5n;
  }
  const values = [
    undefined,
    null,
    -0,
    Number.NaN,
    0.1,
    2 ** 60,
    2n ** 200n,
    "é\ud800",
    new Date(7),
  ];
  values.push(
    Buffer.from([0, 255]),
    new Float32Array([1.5]),
    new ArrayBuffer(2),
    /a/gi,
    new Money(),
  );
  values.push(new Map([[{ a: 1 }, new Set([2])]]), JSON.parse('{"__proto__": {"a": 1}}'));
  let calls = 0;
  const get = effect("get", async () => ++calls && values, { classes: [Money] });
  assert.equal(await roundTrip(get), values);
  assert.equal(calls, 1);
});

test("a function that answers at once does so in a replay", async () => {
  const now = effect("now", (fail) => {
    if (fail) throw new RangeError("no");
    return process.pid + Math.random();
  });
  const later = effect("later", () => sleep(1, "later"));
  await roundTrip(() => {
    assert.throws(() => now(true), RangeError);
    return Promise.all([now(false) + 1, later().then((word) => word.length)]);
  });
});

test("an error keeps its class, fields and cause", async () => {
  class Refused extends TypeError {
    code = 402;
    get isFinal() {
      return this.code === 402;
    }
  }
  const pay = effect("pay", async () => {
    throw new Refused("no funds", { cause: new SyntaxError("inner") });
  });
  const look = (error) => [
    error instanceof Refused,
    error.isFinal,
    error instanceof RangeError,
    String(error),
    error.cause instanceof SyntaxError,
  ];
  const seen = await roundTrip(() => pay().catch(look));
  assert.deepEqual(seen, [true, true, false, "TypeError: no funds", true]);
  await assert.rejects(replay(await recorded(() => pay().catch(() => {})), pay), Refused);
});

test("a different argument fails the replay, though the program catches it", async () => {
  const path = await recorded(async () => [Date.now(), await price("ACME")]);
  const strays = async () => [Date.now(), await price("ACNE").catch(() => 4)];
  await assert.rejects(replay(path, strays), {
    code: "TICKLINE_DIVERGED",
    sequence: 2,
    expected: 'call price ["ACME"]',
    actual: 'call price ["ACNE"]',
  });
});

test("an instance is compared by its fields", async () => {
  class Order {
    constructor(size) {
      this.size = size;
    }
  }
  const place = effect("place", async () => "placed");
  const path = await recorded(() => place(new Order(1)));
  await assert.rejects(
    replay(path, () => place(new Order(2))),
    /size: expected 1, came 2/,
  );
});

test("an extra call, a left-over event and another delay each fail it", async () => {
  const path = await recorded(() => sleep(2));
  const extra = () => sleep(2).then(() => Math.random());
  await assert.rejects(replay(path, extra), { sequence: 3, expected: "the end of the recording" });
  await assert.rejects(
    replay(path, () => {}),
    { sequence: 1, actual: /left over/ },
  );
  await assert.rejects(
    replay(path, () => sleep(3)),
    { sequence: 1, actual: /after 3ms/ },
  );
});

test("a program that waits for ever fails at the stall limit", async () => {
  const forever = () => new Promise(() => {});
  for (const fn of [() => {}, () => Date.now()])
    await assert.rejects(replay(await recorded(fn), forever, { stallLimit: 20 }), /has not acted/);
});

test("a program that throws early has its error as the cause", async () => {
  const cause = new Error("broke");
  await assert.rejects(
    replay(await recorded(() => price("A")), () => Promise.reject(cause)),
    { cause },
  );
});

test("secrets are kept out, the replay still matches, and it says what it handed over", async () => {
  const logIn = effect("log in", async (_user, password) => ({
    token: `t-${password}`,
    pin: 8642,
  }));
  const program = () => logIn("ada", "hunter2!", { note: "card 4111-1111" });
  const path = await recorded(program, {
    redact: { names: ["pin"], patterns: [/CARD ([\d-]+)/i] },
  });
  assert.doesNotMatch(contents(path), /hunter2|4111-1111|"pin":8642/);
  const told = [];
  const result = await replay(path, program, { onRedacted: (at) => told.push(at) });
  assert.deepEqual([result, told], [{ token: "__redacted__", pin: "__redacted__" }, [[2]]]);
  assert.match(contents(await recorded(program, { redact: false })), /t-hunter2!/);
});

test("the recorder's own failure is reported, and the program goes on", async () => {
  const socket = effect("socket", () => new net.Socket());
  const cases = [
    ["/dev/full", () => price("AB"), /No space left/],
    [`${newPath()}/below`, () => price("AB"), /No such file/],
    [newPath(), () => socket() && 2, /outcome of socket: a replay could not rebuild its Socket/],
  ];
  for (const [path, fn, why] of cases) {
    const errors = [];
    assert.equal(await record(path, fn, { onError: (error) => errors.push(error) }), 2);
    assert.match(errors.join(), why);
  }
});

test("bad input gets an error that names it", async () => {
  const path = await recorded(() => price("A"));
  await assert.rejects(
    record(5, () => {}),
    /5 is not a path/,
  );
  await assert.rejects(record(path), /record takes a function/);
  await assert.rejects(
    record(path, () => {}, { redact: { name: ["a"] } }),
    /"name" is not a way/,
  );
  await assert.rejects(
    record(newPath(), () => replay(path, () => {})),
    /inside another/,
  );
  await assert.rejects(
    replay(newPath(), () => {}),
    /No such file/,
  );
  assert.throws(() => effect(() => {}), /needs a name/);
  assert.throws(() => new ReplayEngine(Buffer.from("{}")), { code: "TICKLINE_DAMAGED" });
  const bytes = readFileSync(path);
  writeFileSync(path, bytes.subarray(0, bytes.length - 100));
  await assert.rejects(
    replay(path, () => price("A")),
    { code: "TICKLINE_DAMAGED" },
  );
});
