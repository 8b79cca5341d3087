/** `testRunner: "tickline/jest"`: jest-circus, with Jest's fake timers running on tickline. */

import { createRequire } from "node:module";
import { join } from "node:path";
import { switchboard } from "../fake/forwarders.js";
import type { Loose } from "../fake/target.js";
import { watchOwnWorkers } from "../loop.js";
import { OWN_API, type OwnApi } from "../own-api.js";
import type { Config } from "../realm.js";
import type { Session } from "./session.js";

function cannotHook(reason: string): Error {
  return new Error(
    `tickline/jest cannot hook this version of Jest: ${reason}\nhelp: it supports Jest 29 and 30`,
  );
}

/** The jest-circus of the Jest that is running, wherever the package manager has put it. */
function loadCircus(rootDir: string): (...args: unknown[]) => Promise<unknown> {
  const cached = Object.keys(require.cache).find((file) =>
    /[\\/]jest-(config|runtime)[\\/]build[\\/]/.test(file),
  );
  for (const from of [cached, require.main?.filename, join(rootDir, "package.json")]) {
    let path: string;
    try {
      path = createRequire(from ?? __filename).resolve("jest-circus/runner");
    } catch {
      continue;
    }
    const circus = require(path);
    return circus.default ?? circus;
  }
  throw cannotHook("jest-circus was not found");
}

/** Stops Jest's own clock, if a setup file has started it, and says how it was set up. */
function takeOverClock(modern: Loose): Loose | undefined {
  if (!modern._fakingTime) return undefined;
  const { now, methods, loopLimit, attachedInterval } = modern._clock;
  if (modern._clock.countTimers() > 0) {
    throw new Error(
      "tickline/jest cannot take over fake timers that `setupFiles` has armed\nhelp: move that file to `setupFilesAfterEnv`",
    );
  }
  const doNotFake = Object.keys(modern._fakeTimers.timers).filter(
    (name) => !methods.includes(name),
  );
  modern.useRealTimers();
  return { now, doNotFake, timerLimit: loopLimit, advanceTimers: attachedInterval !== undefined };
}

function replaceFakeTimers(modern: Loose, api: OwnApi, projectConfig: Loose): void {
  const useFakeTimers = modern.useFakeTimers.bind(modern);
  let given: Config = {};
  modern.useFakeTimers = (config?: Config) => {
    given = { ...projectConfig.fakeTimers, ...config };
    useFakeTimers(config);
  };
  modern._fakeTimers = {
    // Jest fakes whatever is listed here, so keeping its list keeps each version's defaults.
    timers: modern._fakeTimers.timers,
    install(config: Config) {
      const { timeZone, seed, waitForIo, stallLimit } = given;
      // Jest fills in the real date, which would move an open timeline's wall at each test.
      const now = api.realm.timeline === undefined ? config.now : given.now;
      return api.install({
        ...config,
        now,
        timeZone,
        seed,
        waitForIo,
        stallLimit,
        ignoreMissingTimers: true,
      });
    },
  };
}

/** They keep a clock of their own, which `share` would not open to other processes. */
function refuseLegacyTimers(environment: Loose, config: Loose): void {
  const refuse = () => {
    throw new Error(
      "tickline/jest cannot run Jest's legacy fake timers\nhelp: remove `legacyFakeTimers`, or run this file in a project without `testRunner`",
    );
  };
  if (config.fakeTimers?.legacyFakeTimers || environment.fakeTimers?._fakingTime) refuse();
  if (environment.fakeTimers) environment.fakeTimers.useFakeTimers = refuse;
}

function followTests(environment: Loose, session: Session, onSetup: () => void): void {
  const handleTestEvent = environment.handleTestEvent?.bind(environment);
  const started = new WeakSet<object>();
  environment.handleTestEvent = (event: Loose, state: Loose) => {
    const { name, test, hook } = event;
    if (name === "setup") {
      onSetup();
    } else if (name === "test_started" && !started.has(test)) {
      started.add(test);
      session.testBegan();
    } else if (name === "hook_start" || name === "test_fn_start") {
      session.setTimeout((hook ?? test).timeout || state.testTimeout);
    } else if (name === "test_fn_failure") {
      session.testFailed(test.name);
    } else if (name === "test_done" && started.delete(test)) {
      session.testEnded();
    }
    return handleTestEvent?.(event, state);
  };
}

export async function run(
  globalConfig: Loose,
  config: Loose,
  environment: Loose,
  runtime: Loose,
  ...rest: unknown[]
) {
  const modern = environment.fakeTimersModern;
  if (
    typeof modern?._fakeTimers?.install !== "function" ||
    typeof modern._fakingTime !== "boolean"
  ) {
    throw cannotHook("its environment's fake timers are not where they were");
  }
  if (typeof runtime.requireInternalModule !== "function")
    throw cannotHook("its runtime has no internal modules");
  refuseLegacyTimers(environment, config);
  const circus = loadCircus(config.rootDir);
  const earlier = takeOverClock(modern);
  // From out here, so that they keep no sandbox alive, and before the test file can import the timers.
  switchboard();
  // This loads the addon, whose housekeeping would otherwise be a test file's open handle.
  watchOwnWorkers();
  // Inside the sandbox, so that its errors and promises are the test's own kind.
  runtime.requireInternalModule(join(__dirname, "index.js"));
  const api: OwnApi = environment.global[OWN_API];
  const session = api.realm.beginSession();
  // Under Jest, suites count on `node:timers` for the real functions.
  api.realm.reach.timers = false;
  replaceFakeTimers(modern, api, config);
  // By then circus has taken the real `setTimeout` for its own timeouts.
  followTests(environment, session, () => earlier && modern.useFakeTimers(earlier));
  try {
    return await circus(globalConfig, config, environment, runtime, ...rest);
  } finally {
    session.fileEnded();
  }
}
