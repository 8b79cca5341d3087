try {
  module.exports = require("../lib/index.js");
} catch (failure) {
  throw require("./explain.js")(failure);
}
