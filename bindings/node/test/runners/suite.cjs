// The tests that Jest and Vitest both run. `timers` is `jest` or `vi`.

module.exports = (runner, { timers, tickline, sleep, screen }) => {
  const { describe, test, expect, beforeAll, beforeEach, afterAll, afterEach } = runner;
  const START_MS = Date.UTC(2030, 0, 1);
  afterEach(() => timers.useRealTimers());

  describe("fake timers", () => {
    beforeEach(() => void timers.useFakeTimers({ now: START_MS }));

    test("every timer call runs on tickline", async () => {
      const elapsedMs = () => Number(setTimeout.clock.nowNs() / 1_000_000n) - START_MS;
      const moves = [
        ["advanceTimersByTime", 5, 5],
        ["advanceTimersByTimeAsync", 7, 7],
        ["advanceTimersToNextTimer", undefined, 10],
        ["advanceTimersToNextTimerAsync", undefined, 10],
        ["runOnlyPendingTimers", undefined, 20],
        ["runOnlyPendingTimersAsync", undefined, 20],
        ["runAllTimers", undefined, 50],
        ["runAllTimersAsync", undefined, 50],
        ["runAllTicks", undefined, 0],
      ];
      for (const [method, argument, expectedMs] of moves) {
        timers.useFakeTimers({ now: START_MS });
        setTimeout(() => {}, 10);
        setTimeout(() => setTimeout(() => {}, 30), 20);
        await timers[method](argument);
        expect([method, elapsedMs(), Date.now() - START_MS]).toEqual([
          method,
          expectedMs,
          expectedMs,
        ]);
      }
      timers.setSystemTime(new Date(5000));
      expect([new Date(), timers.getTimerCount()]).toEqual([new Date(5000), 2]);
      expect(timers.getRealSystemTime()).toBeGreaterThan(1e12);
      timers.clearAllTimers();
      expect(timers.getTimerCount()).toBe(0);
      timers.useRealTimers();
      expect(setTimeout.clock).toBeUndefined();
    });

    test("imported promise timers and signals follow the clock", async () => {
      const slept = sleep(3_600_000, "slept");
      // The jsdom of Jest 29 has no such function.
      const signal = AbortSignal.timeout?.(1000) ?? { aborted: screen !== undefined };
      await timers.advanceTimersByTimeAsync(3_600_000);
      expect([await slept, signal.aborted]).toEqual(["slept", true]);
    });

    test("errors and arrays are the test's own kind", async () => {
      expect(() => timers.advanceTimersByTime(Number.NaN)).toThrow(TypeError);
      expect(() => setTimeout.clock.wall().jump("soon")).toThrow(TypeError);
      await expect(setTimeout.clock.advance("400000d")).rejects.toBeInstanceOf(RangeError);
      expect(() => tickline.install()).toThrow(TypeError);
      expect(process.hrtime()).toStrictEqual([0, 0]);
    });

    test("timeZone works, or throws in a worker thread, and seed fakes Math.random", () => {
      const useZone = () => timers.useFakeTimers({ now: START_MS, timeZone: "Asia/Tokyo" });
      if (require("node:worker_threads").isMainThread) {
        useZone();
        expect(new Date().getHours()).toBe(9);
      } else {
        expect(useZone).toThrow("worker thread");
      }
      timers.useFakeTimers({ seed: 42 });
      expect(Math.random()).toBe(84156073 / 2 ** 32);
    });

    if (screen) {
      test("Testing Library's waitFor advances the clock", async () => {
        setTimeout(() => document.body.append("loaded"), 60_000);
        await screen.findByText("loaded", {}, { timeout: 100_000, interval: 1000 });
        expect(Date.now() - START_MS).toBe(60_000);
      });
    }
  });

  describe("a timeline made in beforeAll", () => {
    let timeline;
    let output = "";
    beforeAll(() => {
      timeline = tickline.share();
      timeline.wall().set(START_MS);
      const child = timeline.spawn("sh", ["-c", "while sleep 3600; do date -u +%H; done"]);
      child.stdout.on("data", (data) => {
        output += data;
      });
    });
    afterAll(() => timeline.close());

    for (const [hours, expected] of [
      [1, "01\n"],
      [2, "01\n02\n"],
    ]) {
      test(`is rejoined for hour ${hours}`, async () => {
        timers.useFakeTimers();
        await timers.advanceTimersByTimeAsync(3_600_000);
        expect([output, Date.now()]).toEqual([expected, START_MS + hours * 3_600_000]);
      });
    }
  });
};
