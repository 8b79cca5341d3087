module.exports = require("./load.js")("warp");
