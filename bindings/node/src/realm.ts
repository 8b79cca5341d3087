/** The clocks of one global object: the one installed on it, and the timeline that it shares. */

import type { AttachedClock } from "./attach.js";
import { type BaseClock, engineOf } from "./clock.js";
import { DEFAULT_LOOP_LIMIT, Engine } from "./engine.js";
import { FakeClock } from "./fake/clock.js";
import { startTime } from "./fake/inputs.js";
import {
  checkTimeZone,
  Patches,
  patchGlobals,
  patchRandom,
  patchTimeZone,
  type Reach,
} from "./fake/patch.js";
import type { FakeMethod, Loose, Target } from "./fake/target.js";
import { native } from "./native.js";
import { Session } from "./runners/session.js";
import { type ShareOptions, Timeline } from "./timeline.js";
import { type DateLike, type Duration, describe, durationNs, seedOf } from "./times.js";

export interface Config {
  /** The start date. By default the epoch or, while a timeline is shared, wherever that stands. */
  now?: DateLike;
  /** What to fake. By default, all that the global has. */
  toFake?: readonly FakeMethod[];
  toNotFake?: readonly FakeMethod[];
  /** How many timers `runAll` fires before it takes them for an endless loop. By default 1,000. */
  loopLimit?: number;
  /** Ticks by `advanceTimeDelta` (by default 20 ms) each time that much real time passes. */
  shouldAdvanceTime?: boolean;
  advanceTimeDelta?: number;
  /** Passes real timers that are cleared on to the real functions. */
  shouldClearNativeTimers?: boolean;
  /** Skips names in `toFake` that the global lacks. */
  ignoreMissingTimers?: boolean;
  /** An IANA name, such as `"Europe/Paris"`. It cannot work in a worker thread. */
  timeZone?: string;
  /** Fakes `Math.random`, and seeds the timeline. */
  seed?: number | bigint;
  /** Whether async advances wait for file, network and crypto work in flight. By default they do. */
  waitForIo?: boolean;
  /** How long, in real time, something may keep time from moving. By default 10 seconds. */
  stallLimit?: Duration;
}

const realms = new WeakMap<object, Realm>();

export class Realm {
  installed: FakeClock | undefined;
  timeline: Timeline | undefined;
  attached: AttachedClock | undefined;
  reach: Reach;
  #session: Session | undefined;

  private constructor(global: Loose) {
    this.reach = { timers: global === globalThis, promises: global === globalThis };
  }

  static of(global: Loose): Realm {
    const realm = realms.get(global) ?? new Realm(global);
    realms.set(global, realm);
    return realm;
  }

  /** For a test runner's hook, once for each test file. */
  beginSession(): Session {
    this.#session = new Session(this);
    return this.#session;
  }

  install(target: Target, config: Config, engine = engineOf(this.timeline)): FakeClock {
    const names = namesToFake(target, config);
    const [ms, ns] = startTime(config.now);
    const timeZone = config.timeZone === undefined ? undefined : checkTimeZone(config.timeZone);
    const seed = config.seed === undefined ? undefined : seedOf(config.seed);
    const rejoins = engine !== undefined;
    engine ??= Engine.virtual(ms, ns);
    if (config.stallLimit !== undefined) engine.setStallLimit(durationNs(config.stallLimit));

    const clock = new FakeClock(engine, target);
    clock.loopLimit = config.loopLimit || DEFAULT_LOOP_LIMIT;
    clock.shouldClearNativeTimers = Boolean(config.shouldClearNativeTimers);
    if (rejoins && config.now !== undefined) clock.setSystemTime(ms);
    if (seed !== undefined && !rejoins) native.setSeed(engine.id, seed);
    engine.waitsForIo = config.waitForIo ?? true;
    engine.ownsImmediates = names.includes("setImmediate");

    const patches = new Patches();
    clock.methods = names;
    clock.restore = () => {
      patches.restore();
      engine.ownsImmediates = false;
      if (this.installed === clock) this.installed = undefined;
    };
    try {
      if (seed !== undefined) patchRandom(patches, target, seed);
      if (timeZone !== undefined) patchTimeZone(patches, timeZone);
      patchGlobals(patches, target, clock, this.reach);
      if (config.shouldAdvanceTime)
        clock.setTickMode({ mode: "interval", delta: config.advanceTimeDelta || undefined });
    } catch (error) {
      clock.uninstall();
      throw error;
    }
    this.installed = clock;
    this.#session?.sawClock(engine);
    return clock;
  }

  share(options: ShareOptions): Timeline {
    const given: BaseClock | undefined = options.clock;
    if (given !== undefined && engineOf(given) === undefined) {
      throw new TypeError(
        `cannot share ${describe(given)}: give a clock from install or createClock`,
      );
    }
    const isRealms = given === undefined || given === this.installed;
    if (isRealms && this.timeline !== undefined) {
      throw new Error(
        `timeline ${describe(this.timeline.name)} is still open\nhelp: close it before sharing again`,
      );
    }
    const existing = engineOf(given ?? this.installed);
    if (options.live && existing !== undefined) {
      throw new TypeError(
        "a live timeline has a clock of its own\nhelp: share it before installing fake timers",
      );
    }
    const engine = existing ?? (options.live ? Engine.live() : Engine.virtual(native.realDateMs()));
    const timeline = new Timeline(engine, options, () => {
      if (this.timeline === timeline) this.timeline = undefined;
    });
    if (isRealms) this.timeline = timeline;
    this.#session?.sawClock(engine);
    return timeline;
  }
}

export function checkConfig(config: unknown): Config {
  if (config === undefined) return {};
  if (typeof config !== "object" || config === null || "getTime" in config) {
    throw new TypeError(
      `install was given ${describe(config)}, but install requires an object parameter, such as { now }`,
    );
  }
  if ("target" in config)
    throw new TypeError("config.target is no longer supported. Use `withGlobal(target)` instead.");
  return config;
}

function namesToFake(target: Target, { toFake, toNotFake, ignoreMissingTimers }: Config): string[] {
  if (toFake && toNotFake)
    throw new TypeError("config.toFake and config.toNotFake cannot be used together");
  if (!Array.isArray(toFake ?? toNotFake ?? []))
    throw new TypeError("config.toFake and config.toNotFake must be arrays of names");
  const { present, global } = target;
  const missing = ignoreMissingTimers ? undefined : toFake?.find((name) => !present.includes(name));
  if (missing !== undefined)
    throw new ReferenceError(`non-existent timers and/or objects cannot be faked: '${missing}'`);
  const names = present.filter((name) =>
    toFake?.length ? toFake.includes(name) : !toNotFake?.includes(name),
  );
  // A spy that was restored too late can leave an old fake behind, so its clock is asked.
  const isFaked = (name: string) => target.holderOf(name)[name]?.clock?.methods?.length > 0;
  if (global.Date?.isFake === true || names.some(isFaked)) {
    throw new TypeError("Can't install fake timers twice on the same global object.");
  }
  return names;
}
