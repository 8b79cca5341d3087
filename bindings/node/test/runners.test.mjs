// The real runners, each in a project that has the package installed. `make test-node` fetches them.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

const HERE = fileURLToPath(new URL(".", import.meta.url));
const ROOT = join(HERE, "../../..");
const IS_STRESS = Boolean(process.env.TICKLINE_STRESS);
// Vitest 5 needs Node 22.
const VITEST = Number.parseInt(process.versions.node, 10) >= 22 ? "vitest5" : "vitest4";

/** Runs `command` from the runner's folder in a new project with these files. */
function run(runner, command, files, flags = []) {
  const project = mkdtempSync(join(ROOT, ".tools/runners", runner, "project-"));
  try {
    for (const path of ["package.json", "bindings/node/entries", "bindings/node/lib"]) {
      cpSync(join(ROOT, path), join(project, "node_modules/tickline", path), { recursive: true });
    }
    for (const name of ["suite.cjs", "failing.cjs", "crowd.cjs"])
      cpSync(join(HERE, "runners", name), join(project, name));
    for (const [name, text] of Object.entries({ "package.json": "{}", ...files }))
      writeFileSync(join(project, name), text);
    const [bin, ...args] = command;
    const { NODE_TEST_CONTEXT: _, ...env } = process.env;
    const options = {
      cwd: project,
      encoding: "utf8",
      timeout: 180_000,
      env: { ...env, NO_COLOR: "1", FORCE_COLOR: "0" },
    };
    const ran = spawnSync(
      process.execPath,
      [...flags, join(project, "../node_modules", bin), ...args],
      options,
    );
    return { status: ran.status, output: ran.stdout + ran.stderr };
  } finally {
    rmSync(project, { recursive: true });
  }
}

function assertOutcome({ status, output }, expectedStatus, ...patterns) {
  assert.equal(status, expectedStatus, output);
  for (const pattern of patterns) assert.match(output, pattern);
}

const FAILURES = [
  /tickline: "times out" failed on a clock that started at 2030-01-01T00:00:00.000Z with seed 7/,
  /time cannot advance: host "spinner".* has been running/,
  /2 failed(,| \|) 1 passed/,
];

function jest(runner, files, config = {}, flags = []) {
  const text = JSON.stringify({
    testRunner: "tickline/jest",
    transform: {},
    testMatch: ["**/*.test.*js"],
    ...config,
  });
  return run(
    runner,
    ["jest/bin/jest.js", ...(config.maxWorkers ? [] : ["--runInBand", "--detectOpenHandles"])],
    { "jest.config.json": text, ...files },
    flags,
  );
}

const jestFile = (suite, screen) => `require("./${suite}.cjs")(globalThis, {
  timers: jest, tickline: require("tickline"), sleep: require("node:timers/promises").setTimeout, screen: ${screen} });`;

for (const runner of ["jest29", "jest30"]) {
  test(`${runner} runs on tickline, in node and jsdom`, () => {
    const ran = jest(runner, {
      "node.test.js": jestFile("suite"),
      "dom.test.js": `/** @jest-environment jsdom */\n${jestFile("suite", 'require("@testing-library/dom").screen')}`,
    });
    assertOutcome(ran, 0, /13 passed, 13 total/);
    assert.doesNotMatch(ran.output, /open handle/);
  });
}

test("Jest's ES modules, and fake timers from a setup file, run on tickline", () => {
  const files = {
    "setup.js": "jest.useFakeTimers({ now: 5, doNotFake: ['performance'] });",
    "module.test.mjs": `import { setTimeout as sleep } from "node:timers/promises";
      import { jest } from "@jest/globals";
      import { share } from "tickline";
      test("sleeps", async () => {
        const timeline = share();
        const slept = sleep(1e6).then(Date.now);
        await jest.advanceTimersByTimeAsync(1e6);
        expect([await slept, timeline.nowNs(), performance.clock]).toEqual([1e6 + 5, 1_000_005_000_000n, undefined]);
      });`,
  };
  assertOutcome(
    jest("jest30", files, { setupFiles: ["./setup.js"] }, ["--experimental-vm-modules"]),
    0,
    /1 passed/,
  );
});

test("Jest shows a failed test's clock, names a stall, and cancels an advance", () => {
  assertOutcome(jest("jest30", { "failing.test.js": jestFile("failing") }), 1, ...FAILURES);
});

test("Jest's legacy fake timers are refused", () => {
  const files = {
    "legacy.test.js": "test('fails', () => void jest.useFakeTimers({ legacyFakeTimers: true }));",
  };
  assertOutcome(jest("jest30", files), 1, /cannot run Jest's legacy fake timers/);
});

test("a Jest that cannot be hooked fails loudly", () => {
  const files = {
    "environment.js": `module.exports = class extends require("jest-environment-node").TestEnvironment {
      async setup() { delete this.fakeTimersModern._fakeTimers; } };`,
    "any.test.js": "test('passes', () => {});",
  };
  assertOutcome(
    jest("jest30", files, { testEnvironment: "./environment.js" }),
    1,
    /cannot hook this version of Jest/,
  );
});

function vitest(files, projects, ...args) {
  const setupFiles = ["tickline/vitest"];
  const config = {
    test: {
      projects: projects.map((project, name) => ({
        test: { name: `p${name}`, setupFiles, ...project },
      })),
    },
  };
  return run(VITEST, ["vitest/vitest.mjs", "run", ...args], {
    "vitest.config.mjs": `export default ${JSON.stringify(config)}`,
    ...files,
  });
}

const vitestFile = (suite, screen) => `import * as runner from "vitest";
  import * as tickline from "tickline";
  import { createRequire } from "node:module";
  import { setTimeout as sleep } from "node:timers/promises";
  createRequire(process.cwd() + "/")("./${suite}.cjs")(runner, { timers: runner.vi, tickline, sleep, screen: ${screen} });`;

test(`${VITEST} runs on tickline in every pool, with and without isolation, and in jsdom`, () => {
  const files = {
    "node.test.mjs": vitestFile("suite"),
    "date.test.mjs": `import { expect, test, vi } from "vitest";
      test("setSystemTime alone fakes the date alone", async () => {
        vi.setSystemTime("2030-01-01T00:00:00Z");
        expect([Date.now(), vi.isFakeTimers(), setTimeout.clock]).toEqual([1893456000000, false, undefined]);
        vi.useFakeTimers().advanceTimersToNextFrame().setTimerTickMode("nextTimerAsync");
        await new Promise((resolve) => setTimeout(resolve, 1e6));
        expect(vi.getMockedSystemTime()).toEqual(new Date(1893457000016));
        expect(vi.useRealTimers().getMockedSystemTime()).toBeNull();
      });
      test("an advance waits for a module", async () => {
        vi.useFakeTimers({ now: 0 });
        const imported = new Promise((resolve) => setTimeout(resolve, 5)).then(() => import("./late.mjs"));
        const importedAt = imported.then(Date.now);
        await vi.advanceTimersByTimeAsync(10);
        expect(await importedAt).toBe(5);
      });`,
    "late.mjs": "export {};",
    "dom.spec.mjs": vitestFile("suite", '(await import("@testing-library/dom")).screen'),
  };
  const include = ["*.test.mjs"];
  const projects = [
    ...["forks", "threads", "vmForks", "vmThreads"].map((pool) => ({ pool, include })),
    { isolate: false, include },
    { environment: "jsdom", include: ["*.spec.mjs"] },
  ];
  assertOutcome(vitest(files, projects), 0, /Tests +47 passed \(47\)/);
});

test("Vitest shows a failed test's clock, names a stall, and cancels an advance", () => {
  assertOutcome(vitest({ "failing.test.mjs": vitestFile("failing") }, [{}]), 1, ...FAILURES);
});

test("a Vitest that cannot be hooked fails loudly", () => {
  const files = {
    "newer.mjs": 'import { vi } from "vitest"; vi.rewindTimers = () => {};',
    "any.test.mjs": 'import { test } from "vitest"; test("passes", () => {});',
  };
  const project = {
    setupFiles: ["./newer.mjs", "tickline/vitest"],
    sequence: { setupFiles: "list" },
  };
  assertOutcome(vitest(files, [project]), 1, /cannot hook this version of Vitest: vi.rewindTimers/);
});

/** Files that must all be running at once, each with a timeline of its own. */
function crowd(extension, file) {
  const source = (number) => `process.env.CROWD_NUMBER = ${number};\n${file("crowd")}`;
  return Object.fromEntries(
    [0, 1, 2, 3, 4, 5, 6, 7].map((at) => [`${at}.${extension}`, source(at)]),
  );
}

test("eight Jest workers do not disturb each other", {
  skip: !IS_STRESS && "in make stress-node",
}, () => {
  assertOutcome(
    jest("jest30", crowd("test.js", jestFile), { maxWorkers: 8 }),
    0,
    /8 passed, 8 total/,
  );
});

for (const pool of ["threads", "forks"]) {
  // Threads share the most, so they are also tried in each quick run of the newest Vitest.
  const skip = !IS_STRESS && (pool !== "threads" || VITEST === "vitest4") && "in make stress-node";
  test(`eight Vitest ${pool} do not disturb each other`, { skip }, () => {
    const ran = vitest(crowd("test.mjs", vitestFile), [{ pool }], "--maxWorkers=8");
    assertOutcome(ran, 0, /Tests +8 passed \(8\)/);
  });
}

test("Mocha runs with install", () => {
  const spec = `const assert = require("node:assert");
    const { install } = require("tickline");
    let clock;
    beforeEach(() => { clock = install(); });
    afterEach(() => { clock.uninstall(); });
    it("sleeps", async () => {
      const slept = new Promise((resolve) => setTimeout(resolve, 1e6)).then(Date.now);
      await clock.tickAsync(2e6);
      assert.equal(await slept, 1e6);
    });`;
  assertOutcome(
    run("mocha", ["mocha/bin/mocha.js", "--check-leaks", "spec.js"], { "spec.js": spec }),
    0,
    /1 passing/,
  );
});
