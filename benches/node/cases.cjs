// Each case runs in a process of its own, on one implementation, and prints its best figure.
// Usage: node --expose-gc cases.cjs IMPLEMENTATION CASE

const [implementation, caseName] = process.argv.slice(2);
const { bigint: realNs } = process.hrtime;
const PACKAGES = { tickline: "tickline", "fake-timers": "@sinonjs/fake-timers" };
const BUDGET_NS = 700e6;

/** Processor time, since on a busy machine a slow round is also interrupted more than a quick one. */
function cpuNs() {
  const { user, system } = process.cpuUsage();
  return (user + system) * 1000;
}

let fired = 0;
const count = () => fired++;

/** Installs with each implementation's defaults, and gives `tick`, `tickAsync` and `uninstall`. */
function installer() {
  if (implementation in PACKAGES) return require(PACKAGES[implementation]).install;
  const { timers } = require("node:test").mock;
  return () => {
    timers.enable();
    return { tick: (ms) => timers.tick(ms), uninstall: () => timers.reset() };
  };
}

function delays(length) {
  let state = 1;
  return Array.from({ length }, () => {
    state = (state * 48271) % 2147483647;
    return 1 + (state % 1_000_000);
  });
}

/** The least time for one of `operations`, over as many rounds as fit the budget. */
async function best(operations, expectedFirings, round) {
  let least = Infinity;
  const started = realNs();
  for (let rounds = 0; rounds < 3 || realNs() - started < BUDGET_NS; rounds++) {
    fired = 0;
    const before = cpuNs();
    await round();
    least = Math.min(least, cpuNs() - before);
    if (fired !== expectedFirings) throw new Error(`${fired} firings, not ${expectedFirings}`);
  }
  return least / operations;
}

function installed(operations, expectedFirings, body) {
  const install = installer();
  return best(operations, expectedFirings, async () => {
    const clock = install();
    const pending = body(clock);
    if (pending) await pending;
    clock.uninstall();
  });
}

function armAndFire(length, shape = (delay) => delay) {
  const all = delays(length).map(shape);
  return installed(length, length, (clock) => {
    for (const delay of all) setTimeout(count, delay);
    clock.tick(2 ** 31 - 1);
  });
}

async function sleepOften(times, sleep) {
  for (let index = 0; index < times; index++, fired++) await sleep(1);
}

/** fake-timers has no `warp`. The nearest is a clock that is not installed, and `runAllAsync`. */
function isolated() {
  if (implementation === "tickline") {
    const { warp } = require("tickline/warp");
    return (program) => warp((context) => program((ms) => context.sleep(ms)));
  }
  const { createClock } = require(PACKAGES[implementation]);
  return (program) => {
    const clock = createClock(0, Infinity);
    program((ms) => new Promise((resolve) => clock.setTimeout(resolve, ms)));
    return clock.runAllAsync();
  };
}

function reads(read) {
  return installed(100_000, 100_000, (clock) => {
    clock.tick(7);
    for (let index = 0; index < 100_000; index++) if (read() === 7) fired++;
  });
}

/** Resident memory, so that what the addon holds outside the JavaScript heap counts too. */
function bytesEach(keepsHandles) {
  const all = delays(1_000_000);
  const handles = all.map(() => null);
  const clock = installer()();
  const resident = () => {
    for (let pass = 0; pass < 3; pass++) global.gc();
    return process.memoryUsage.rss();
  };
  const before = resident();
  for (let index = 0; index < all.length; index++) {
    const handle = setTimeout(count, all[index]);
    if (keepsHandles) handles[index] = handle;
  }
  const bytes = resident() - before;
  clock.uninstall();
  return bytes / handles.length;
}

const cases = {
  install() {
    const install = installer();
    // Each round ends with a turn of the loop, in which the clocks that it dropped are freed.
    return best(500, 2500, () => {
      for (let index = 0; index < 500; index++) {
        const clock = install();
        for (let delay = 1; delay <= 5; delay++) setTimeout(count, delay);
        clock.tick(5);
        clock.uninstall();
      }
      return new Promise(setImmediate);
    });
  },
  "1k": () => armAndFire(1000),
  "100k": () => armAndFire(100_000),
  "1M": () => armAndFire(1_000_000),
  equal: () => armAndFire(10_000, () => 5),
  descending: () => armAndFire(10_000, (_, index) => 10_000 - index),
  apart: () => armAndFire(10_000, (delay) => delay * 2000),
  rearmed() {
    const all = delays(100_000);
    return installed(100_000, 100_000, (clock) => {
      let armed = 0;
      const arm = () => setTimeout(again, (all[armed++] % 1000) + 1);
      const again = () => count() < 99_900 && arm();
      while (armed < 100) arm();
      // node:test reads the time of a tick's end inside its callbacks.
      while (fired < 100_000) clock.tick(1000);
    });
  },
  tiny() {
    const install = installer();
    return best(200, 600, async () => {
      for (let index = 0; index < 200; index++) {
        const clock = install();
        sleepOften(3, (ms) => new Promise((resolve) => setTimeout(resolve, ms)));
        await clock.tickAsync(3);
        clock.uninstall();
      }
    });
  },
  warp() {
    const run = isolated();
    return best(500, 500, () => run((sleep) => sleepOften(500, sleep)));
  },
  warps() {
    const run = isolated();
    return best(100, 300, async () => {
      for (let index = 0; index < 100; index++) await run((sleep) => sleepOften(3, sleep));
    });
  },
  cancelled() {
    const all = delays(10_000);
    return installed(10_000, 1000, (clock) => {
      const handles = all.map((delay) => setTimeout(count, delay));
      for (let index = 0; index < 10_000; index++)
        if (index % 10 !== 0) clearTimeout(handles[index]);
      clock.tick(1_000_000);
    });
  },
  sleeps: () =>
    installed(10_000, 10_000, (clock) => {
      (async () => {
        for (; fired < 10_000; fired++) await new Promise((resolve) => setTimeout(resolve, 1));
      })();
      return clock.tickAsync(10_000);
    }),
  interval: () =>
    installed(100_000, 100_000, (clock) => {
      setInterval(count, 1);
      clock.tick(100_000);
    }),
  // biome-ignore lint/complexity/useDateNow: the constructor is what is measured.
  date: () => reads(() => new Date().valueOf()),
  now: () => reads(() => Date.now()),
  memory: () => bytesEach(true),
  dropped: () => bytesEach(false),
  load() {
    const before = cpuNs();
    require(PACKAGES[implementation]);
    return cpuNs() - before;
  },
  first() {
    const before = cpuNs();
    const clock = installer()();
    setTimeout(count, 1);
    clock.tick(1);
    clock.uninstall();
    return cpuNs() - before;
  },
};

Promise.resolve(cases[caseName]()).then((figure) => console.log(figure));
