// The entries are committed, so that each can explain an install that has built nothing.

module.exports = function explain(failure) {
  if (require("node:fs").existsSync(`${__dirname}/../lib/index.js`)) return failure;
  return new Error(
    `this copy of tickline, in ${__dirname}, has not been built\nhelp: install the packed tarball for this platform, or install from source with Rust on the PATH and without --ignore-scripts`,
  );
};
