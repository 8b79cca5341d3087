try {
  module.exports = require("../lib/warp.js");
} catch (failure) {
  throw require("./explain.js")(failure);
}
