module.exports = { testRunner: "tickline/jest" };
