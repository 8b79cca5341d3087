try {
  module.exports = require("../lib/jest.js").run;
} catch (failure) {
  throw require("./explain.js")(failure);
}
