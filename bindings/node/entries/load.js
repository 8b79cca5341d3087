// The entries are committed, so that each can explain an install that has built nothing.

module.exports = function load(name) {
  const path = `../lib/${name}.js`;
  try {
    return require(path);
  } catch (cause) {
    if (require("node:fs").existsSync(`${__dirname}/${path}`)) throw cause;
    throw new Error(
      `this copy of tickline, in ${__dirname}, has not been built\nhelp: install the packed tarball for this platform, or install from source with Rust on the PATH and without --ignore-scripts`,
    );
  }
};
