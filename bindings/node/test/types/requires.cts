// Compiled, not run: the published types, as a user's CommonJS module sees them.

import tickline = require("tickline");

const clock: tickline.Clock = tickline.withGlobal(globalThis).install();
clock.tick(5) satisfies number;
// @ts-expect-error: it takes a config.
tickline.install(5);
