try {
  module.exports = require("../lib/vitest.js");
} catch (failure) {
  throw require("./explain.js")(failure);
}
