/** `setupFiles: ["tickline/vitest"]`: the timer methods of `vi`, running on tickline. */

import type { FakeClock } from "../fake/clock.js";
import { switchboard } from "../fake/forwarders.js";
import type { Loose } from "../fake/target.js";
import { ints } from "../native.js";
import { OWN_API, type OwnApi } from "../own-api.js";
import { Int } from "../protocol.js";
import type { Config } from "../realm.js";

type Vi = Record<string, unknown>;

interface Context {
  task: { name: string; timeout?: number; result?: { state: string } };
  onTestFinished(handler: () => void): void;
}

/** Vitest is the user's dependency, not ours. This is the little of it that the hook uses. */
interface Vitest {
  vi: Vi;
  beforeEach(hook: (context: Context) => void): void;
  afterAll(hook: () => void): void;
}

const HOOKED = Symbol.for("tickline.hooked");
const TICK_MODES = { manual: "manual", nextTimerAsync: "nextAsync", interval: "interval" } as const;

const global: Loose = globalThis;
const api: OwnApi = global[OWN_API];
const RealDate = api.timers.Date;

function cannotHook(reason: string): Error {
  return new Error(
    `tickline/vitest cannot hook this version of Vitest: ${reason}\nhelp: it supports Vitest 4 and 5`,
  );
}

/** Read each time, since `vi.setConfig` changes it. */
function projectConfig(): { fakeTimers: Config; hookTimeout: number } {
  const config = global.__vitest_worker__?.config;
  if (typeof config?.fakeTimers !== "object")
    throw cannotHook("its configuration is not where it was");
  return config;
}

function timerMethods(vi: Vi): Record<string, (...args: never[]) => unknown> {
  let clock: FakeClock | undefined;
  /** `setSystemTime` without fake timers fakes the date alone. */
  let isDateOnly = false;
  /** Testing Library advances fake timers only through a global `jest`. */
  const jest = { advanceTimersByTime: (ms: number) => faked().tick(ms) };

  const isFakeTimers = () => clock !== undefined && !isDateOnly;
  function faked(): FakeClock {
    if (clock !== undefined && !isDateOnly) return clock;
    throw new Error(
      "A function to advance timers was called but the timers APIs are not mocked. Call `vi.useFakeTimers()` in the test file first.",
    );
  }
  function useRealTimers() {
    clock?.uninstall();
    clock = undefined;
    if (global.jest === jest) delete global.jest;
    return vi;
  }
  const chained =
    <Args extends unknown[]>(call: (clock: FakeClock, ...args: Args) => unknown) =>
    (...args: Args) => {
      call(faked(), ...args);
      return vi;
    };
  const awaited =
    <Args extends unknown[]>(call: (clock: FakeClock, ...args: Args) => Promise<unknown>) =>
    async (...args: Args) => {
      await call(faked(), ...args);
      return vi;
    };

  return {
    useFakeTimers(given?: Config) {
      const config = { ...projectConfig().fakeTimers, ...given };
      if (config.toFake?.includes("nextTick") && process.send !== undefined) {
        throw new Error(
          'vi.useFakeTimers({ toFake: ["nextTick"] }) is not supported in node:child_process. Use --pool=threads if mocking nextTick is required.',
        );
      }
      // As in Vitest, jobs stay real unless they are asked for by name.
      if (config.toFake === undefined)
        config.toNotFake = [...(config.toNotFake ?? []), "nextTick", "queueMicrotask"];
      // tickline: allow, since Vitest starts at the date
      if (api.realm.timeline === undefined) config.now ??= Date.now();
      useRealTimers();
      clock = api.install({ ...config, ignoreMissingTimers: true });
      isDateOnly = false;
      global.jest ??= jest;
      return vi;
    },
    useRealTimers,
    isFakeTimers,
    runOnlyPendingTimers: chained((clock) => clock.runToLast()),
    runOnlyPendingTimersAsync: awaited((clock) => clock.runToLastAsync()),
    runAllTimers: chained((clock) => clock.runAll()),
    runAllTimersAsync: awaited((clock) => clock.runAllAsync()),
    runAllTicks: chained((clock) => clock.runMicrotasks()),
    advanceTimersByTime: chained((clock, ms: number) => clock.tick(ms)),
    advanceTimersByTimeAsync: awaited((clock, ms: number) => clock.tickAsync(ms)),
    advanceTimersToNextTimer: chained((clock) => [clock.next(), clock.tick(0)]),
    advanceTimersToNextTimerAsync: awaited((clock) => clock.nextAsync().then(() => clock.tick(0))),
    advanceTimersToNextFrame: chained((clock) => clock.runToFrame()),
    getTimerCount: () => faked().countTimers(),
    setSystemTime(time?: string | number | Date) {
      const now = typeof time === "string" ? new RealDate(time) : time;
      if (isFakeTimers()) {
        faked().setSystemTime(now);
      } else if (clock !== undefined) {
        clock.setSystemTime(now ?? RealDate.now());
      } else {
        clock = api.install({
          now: now ?? RealDate.now(),
          toFake: ["Date", "Temporal"],
          ignoreMissingTimers: true,
        });
        isDateOnly = true;
      }
      return vi;
    },
    getMockedSystemTime: () => (clock === undefined ? null : new RealDate(clock.now)),
    getRealSystemTime: () => RealDate.now(),
    clearAllTimers() {
      if (isFakeTimers()) faked().reset();
      return vi;
    },
    setTimerTickMode: chained((clock, mode: keyof typeof TICK_MODES, delta?: number) => {
      if (!Object.hasOwn(TICK_MODES, mode)) throw new Error(`Invalid tick mode: ${mode}`);
      clock.setTickMode({ mode: TICK_MODES[mode], delta } as never);
    }),
  };
}

function replaceTimerMethods(vi: Vi): void {
  const methods = timerMethods(vi);
  // One that we do not replace would act on Vitest's own clock, which nothing uses any more.
  const unknown = Object.keys(vi).filter(
    (name) => /Timer|Tick|SystemTime/.test(name) && !(name in methods),
  );
  if (unknown.length > 0) throw cannotHook(`vi.${unknown[0]} is new`);
  if (typeof vi.useFakeTimers !== "function" || Object.isFrozen(vi))
    throw cannotHook("vi.useFakeTimers cannot be replaced");
  if ((vi.isFakeTimers as () => boolean)()) {
    throw new Error(
      "tickline/vitest came after a setup file that fakes timers\nhelp: put it first in `setupFiles`",
    );
  }
  Object.assign(vi, methods);
  Object.defineProperty(vi, HOOKED, { value: true });
}

/** An `import()` waits for Vitest's main process, over a channel that shows no request. */
function holdTimeForImports(): void {
  const resolving: Set<string> | undefined = global.__vitest_worker__?.resolvingModules;
  if (typeof resolving?.add !== "function") throw cannotHook("its imports are not where they were");
  if (Object.hasOwn(resolving, "add")) return;
  let counted = 0;
  for (const name of ["add", "delete", "clear"] as const) {
    const change = resolving[name].bind(resolving);
    Reflect.set(resolving, name, (id: string) => {
      const result = change(id);
      ints[Int.RuntimeWork] += resolving.size - counted;
      counted = resolving.size;
      return result;
    });
  }
}

export function hook({ vi, beforeEach, afterAll }: Vitest): void {
  switchboard();
  holdTimeForImports();
  // Without isolation, this runs again for each test file, with the same `vi`.
  if (!(HOOKED in vi)) replaceTimerMethods(vi);

  const session = api.realm.beginSession();
  session.setTimeout(projectConfig().hookTimeout);

  beforeEach(({ task, onTestFinished }) => {
    session.testBegan();
    session.setTimeout(task.timeout ?? 0);
    onTestFinished(() => {
      if (task.result?.state === "fail") session.testFailed(task.name);
      session.testEnded();
    });
  });

  afterAll(() => {
    (vi.useRealTimers as () => void)();
    session.fileEnded();
  });
}
