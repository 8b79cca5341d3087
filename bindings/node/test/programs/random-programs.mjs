// Seeded random programs, which must give the same log here as on the published fake-timers.
// Usage: node random-programs.mjs COUNT

import assert from "node:assert/strict";
import peer from "@sinonjs/fake-timers";
import tickline from "tickline";
import { SeededRNG } from "tickline/warp";

const PROGRAMS = Number(process.argv[2]);
const DELAYS = [0, 0, 1, 1, 2, 5, 5, 10, 16, 33, 100, 2.7, "7", -3, undefined, Number.NaN, 2 ** 31];
const PERIODS = [1, 3, 5, 10, 16, 2.7, "7", undefined];
const LENGTHS = [0, 0, 1, 2, 5, 10, 16, 40, 150];
const CLEARERS = {
  setTimeout: "clearTimeout",
  setInterval: "clearInterval",
  setImmediate: "clearImmediate",
  requestAnimationFrame: "cancelAnimationFrame",
  requestIdleCallback: "cancelIdleCallback",
};

/** Draws its next move as it goes, so the first difference changes all that follows. */
class Program {
  log = [];
  /** The first line after which time went back. */
  wentBackAt;
  #elapsedMs = 0;
  #armed = [];
  #names = 0;
  /** Callbacks stop acting after this many, so that every program ends. */
  #fuel = 60;
  #depth = 0;
  #ticks = 0;

  constructor(implementation, seed) {
    this.rng = new SeededRNG(seed);
    this.clock = implementation.createClock(this.pick([0, 5, -1000, 1.9e12, 4e13]), 100_000);
    // With this many timers pending, tickline keeps further ones in another form.
    for (let count = seed % 15 === 0 ? 2100 : 0; count > 0; count--)
      this.clock.setTimeout(() => {}, 1e9);
    // fake-timers loses fractions of a millisecond in nested ticks and when the date is set.
    this.usesFractions = seed % 4 === 0;
  }

  pick(choices) {
    return choices[Math.floor(this.rng.random() * choices.length)];
  }

  note(...words) {
    const elapsedMs = this.clock.performance.now();
    if (elapsedMs < this.#elapsedMs - 1) this.wentBackAt ??= this.log.length - 1;
    this.#elapsedMs = elapsedMs;
    const elapsed = this.usesFractions ? "" : elapsedMs;
    this.log.push(`${words.join(" ")} at ${this.clock.Date.now()} ${elapsed}`);
  }

  /** `source` is "timer", "job" or "promise". */
  callback(source = "timer") {
    const name = `c${this.#names++}`;
    return (...args) => {
      this.note(name, this.usesFractions ? "" : JSON.stringify(args));
      if (this.#fuel-- <= 0) return;
      for (let count = this.pick([0, 1, 1, 2]); count > 0; count--) this.act(source);
      // Inside a tick, fake-timers runs these only once it has moved on to the next timer's time.
      if (source !== "job" && this.#ticks > 0) this.clock.runMicrotasks();
      // A job that throws is never removed by fake-timers.
      if (source === "timer" && this.rng.random() < 0.04) throw new Error(`from ${name}`);
    };
  }

  arm(method, ...rest) {
    this.#armed.push({ method, handle: this.clock[method](this.callback(), ...rest) });
  }

  armInterval() {
    const callback = this.callback();
    let left = this.pick([1, 2, 6]);
    const handle = this.clock.setInterval(() => {
      if (--left === 0) this.clear(entry);
      callback();
    }, this.pick(PERIODS));
    const entry = { method: "setInterval", handle };
    this.#armed.push(entry);
  }

  clear(entry) {
    if (entry === undefined) return;
    this.clock[CLEARERS[entry.method]](this.pick([entry.handle, Number(entry.handle)]));
    entry.isCleared = true;
  }

  /** fake-timers would revive a cleared timer. */
  refresh(entry) {
    if (entry?.handle.refresh === undefined || entry.isCleared) return;
    entry.handle.refresh();
    // fake-timers changes the deadline while the timer is in its heap, and can leave that out of order.
    const heap = this.clock.timerHeap;
    for (const timer of heap?.timers.splice(0) ?? []) heap.push(timer);
  }

  act(source) {
    const { clock } = this;
    this.pick([
      () => this.arm("setTimeout", this.pick(DELAYS)),
      () => this.arm("setTimeout", this.pick(DELAYS)),
      () => this.arm("setTimeout", this.pick(DELAYS), "one", 2),
      () => this.armInterval(),
      () => this.arm("setImmediate", "one"),
      () => this.arm("requestAnimationFrame"),
      () => {
        // fake-timers fires a lone one that is not yet due at its own time, then turns the clock back.
        if (source === "program")
          this.arm("requestIdleCallback", this.pick([undefined, { timeout: 0 }]));
      },
      () => clock.nextTick(this.callback("job"), 3),
      () => clock.queueMicrotask(this.callback("job")),
      () => Promise.resolve().then(this.callback("promise")),
      () => this.clear(this.pick(this.#armed)),
      () => this.refresh(this.pick(this.#armed)),
      () => {
        if (!this.usesFractions || source === "program")
          clock.setSystemTime(clock.now + this.pick([-500, 7, 86_400_000]));
      },
      () => {
        if (source !== "timer" || this.#depth > 0) return;
        this.#depth++;
        this.attempt(this.pick(["tick", "next"]));
        this.#depth--;
      },
    ])();
  }

  length() {
    return (
      this.pick(LENGTHS) + (this.usesFractions && this.#depth === 0 ? this.pick([0, 0.25, 0.6]) : 0)
    );
  }

  attempt(method) {
    const ticks = /^(tick|jump|runTo)/.test(method) ? 1 : 0;
    const ended = (outcome) => {
      this.#ticks -= ticks;
      this.note(method, outcome.message ?? outcome);
    };
    this.#ticks += ticks;
    try {
      const result = this.clock[method](this.length()) ?? "done";
      // How many microtasks it takes for the promise to settle is not promised.
      const later = (outcome) => new Promise(setImmediate).then(() => ended(outcome));
      return result instanceof Promise ? result.then(later, later) : ended(result);
    } catch (error) {
      return ended(error);
    }
  }

  async run() {
    const moves = ["tick", "tick", "next", "runAll", "runToLast", "runToFrame", "jump"];
    const asyncMoves = ["tickAsync", "tickAsync", "nextAsync", "runAllAsync", "runToLastAsync"];
    for (let round = 0; round < 8; round++) {
      for (let count = this.pick([1, 2, 5]); count > 0; count--) this.act("program");
      await this.attempt(this.pick([...moves, ...asyncMoves, "runMicrotasks"]));
      await new Promise(setImmediate);
      this.note("pending", this.clock.countTimers(), this.usesFractions || this.clock.hrtime());
      if (this.rng.random() < 0.03) {
        this.clock.reset();
        this.#armed = [];
        this.#elapsedMs = 0;
      }
    }
    return this.log;
  }
}

let lines = 0;
for (let seed = 0; seed < PROGRAMS; seed++) {
  const [theirs, ours] = [new Program(peer, seed), new Program(tickline, seed)];
  await theirs.run();
  await ours.run();
  assert.equal(ours.wentBackAt, undefined, `time went back with seed ${seed}`);
  // Once in thousands of programs, fake-timers fires a lone idle callback and then turns time back.
  const [expected, actual] = [theirs, ours].map(({ log }) => log.slice(0, theirs.wentBackAt));
  const at = expected.findIndex((line, index) => line !== actual[index]);
  const near = (log) => [
    `seed ${seed}`,
    ...(at < 0 ? log : log.slice(Math.max(at - 6, 0), at + 3)),
  ];
  assert.deepEqual(near(actual), near(expected));
  lines += expected.length;
}
console.log(lines);
