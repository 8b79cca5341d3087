import { setTimeout as delay, type TimerOptions } from "node:timers/promises";
import * as timers from "timers";
import { performance as perf } from "perf_hooks";
import { setInterval } from "./clock.js";

const { now } = Date;
const { scheduler } = require("timers/promises");

interface Timers {
  setTimeout(callback: () => void): number;
  requestAnimationFrame?: () => void;
}

class Poller {
  #timer: ReturnType<typeof setTimeout> | undefined;

  async poll(count: number | undefined, started: Date): Promise<number> {
    await delay(1); // REAL
    await scheduler.wait(1); // REAL
    timers.setInterval(() => {}, 1); // REAL
    require("node:timers").setTimeout(() => {}, 1); // REAL
    setInterval(() => {}, 1);
    const start = <number>perf.now(); // REAL
    const dependencies = { setTimeout }; // REAL
    return count! / now() / 2; // REAL
  }

  setTimeout: Timers["setTimeout"] = () => 0;
}
