// Waits an hour in the named way, and prints the nanoseconds that passed.
import { setTimeout } from "node:timers/promises";

const ways = {
  timer: () => setTimeout(3_600_000),
  atomics: () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3_600_000),
};

const [steady, wall] = [process.hrtime.bigint(), Date.now()];
await ways[process.argv[2]]();
console.log(`${process.hrtime.bigint() - steady} ${(Date.now() - wall) * 1e6}`);
