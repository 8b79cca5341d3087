// One of eight test files, which wait for each other and then use their timelines at the same time.

const { mkdirSync, readdirSync } = require("node:fs");

module.exports = ({ test, expect }, { timers, tickline, sleep }) => {
  test("keeps its own time", async () => {
    const number = Number(process.env.CROWD_NUMBER);
    const year = 2030 + number;
    timers.useFakeTimers({ now: Date.UTC(year, 0, 1) });
    const timeline = tickline.share();
    const script = `while sleep ${number + 1}h; do date -u +%Y-%H; done`;
    let output = "";
    timeline.spawn("sh", ["-c", script]).stdout.on("data", (data) => {
      output += data;
    });
    mkdirSync(`arrived/${number}`, { recursive: true });
    const nap = new Int32Array(new SharedArrayBuffer(4));
    for (let naps = 0; readdirSync("arrived").length < 8; naps++) {
      if (naps > 5000) throw new Error("the other files have not started");
      Atomics.wait(nap, 0, 0, 10);
    }

    const woke = sleep(5000).then(Date.now);
    await timers.advanceTimersByTimeAsync(23 * 3_600_000);
    await timeline.close();
    let expected = "";
    for (let hour = number + 1; hour < 24; hour += number + 1)
      expected += `${year}-${String(hour).padStart(2, "0")}\n`;
    expect([output, await woke]).toEqual([expected, Date.UTC(year, 0, 1, 0, 0, 5)]);
  }, 120_000);
};
