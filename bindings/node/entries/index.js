module.exports = require("./load.js")("index");
