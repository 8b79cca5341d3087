module.exports = require("./load.js")("jest");
