// Compiled, not run: the published types, as a user's ES module sees them.

import type { ChildProcess } from "node:child_process";
import FakeTimers, { attach, type Clock, install, share } from "tickline";
import { SystemClock, warp } from "tickline/warp";

const clock: Clock = install({ now: new Date(), toFake: ["Date", "setTimeout"], seed: 1 });
const timeline = share({ clock, stallLimit: "5s" });
timeline.spawn("python3", ["service.py"], { host: "api", stdio: "inherit" }) satisfies ChildProcess;
(await timeline.advanceUntil(fetch("http://127.0.0.1/"), { within: "1h" })) satisfies Response;
(await clock.tickAsync("01:00")) satisfies number;
(await attach().interval(1000).tick()) satisfies bigint;
(await warp(async (ctx) => ctx.clock.now(), { clock: new SystemClock() })) satisfies number;
timeline.wall("api").jump("+6s", { slew: "20s", undoAfter: "5m" });
clock.clearTimeout(FakeTimers.createClock().setTimeout(() => {}, 5));

// @ts-expect-error: there is no such thing to fake.
install({ toFake: ["setTimeOut"] });
// @ts-expect-error: a drift cannot be slewed.
timeline.wall().drift(300, { slew: "20s" });
