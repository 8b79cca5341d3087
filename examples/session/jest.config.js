module.exports = { testRunner: "tickline/jest", testTimeout: 120_000 };
