// Takes functions in the ways that packages do, before tickline is loaded, then records or replays.

const crypto = require("node:crypto");
const { randomUUID, randomBytes: bytes } = require("node:crypto");
const { setTimeout: sleep } = require("node:timers/promises");
const { promisify } = require("node:util");

const { now } = Date;
const random = Math.random;
const realNs = process.hrtime.bigint;
const later = globalThis.setTimeout;
const bytesLater = promisify(crypto.randomBytes);
const native = { randomUUID: crypto.randomUUID };

class Stamper {
  constructor() {
    this.read = Date.now;
  }

  stamp() {
    return this.read();
  }
}
const stamper = new Stamper();
const draw = () => random();
// The compiler takes a constant for granted.
for (let count = 0; count < 100_000; count++) draw();

async function program() {
  const first = [[1].map((one) => one), randomUUID(), bytes(4), now(), draw(), String(realNs())];
  const second = [stamper.stamp(), native.randomUUID()];
  await sleep(1);
  await new Promise((resolve) => later(resolve, 1));
  return [first, second, await bytesLater(4)];
}

const [verb, path] = process.argv.slice(2);
require("tickline")
  [verb](path, program)
  .then((result) => console.log(JSON.stringify(result)));
