// The first and the last of these fail on purpose, for what the runner then shows.

module.exports = ({ test, expect }, { timers, tickline }) => {
  let hold;

  test("times out", async () => {
    timers.useFakeTimers({ now: Date.UTC(2030, 0, 1), seed: 7 });
    hold = setTimeout.clock.hold();
    await timers.advanceTimersByTimeAsync(5000);
  }, 100);

  test("finds the earlier advance cancelled", async () => {
    hold.release();
    await timers.advanceTimersByTimeAsync(1);
    expect(Date.now()).toBe(Date.UTC(2030, 0, 1) + 1);
  });

  test("stalls", async () => {
    tickline.share().spawn("sh", ["-c", "while :; do :; done"], { host: "spinner" });
    await timers.advanceTimersByTimeAsync(1);
  }, 2500);
};
