// This file and index.mjs are committed, so that an install that has built nothing can say so.

try {
  require.resolve("./api.js");
} catch {
  throw new Error(
    `this copy of tickline, in ${__dirname}, has not been built\nhelp: install the packed tarball for this platform, or install from source with Rust on the PATH and without --ignore-scripts`,
  );
}
module.exports = require("./api.js");
