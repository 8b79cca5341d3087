import { AttachedClock } from "./attach.js";
import { Engine } from "./engine.js";
import { FakeClock } from "./fake/clock.js";
import { startTime } from "./fake/inputs.js";
import { Target, type Timers } from "./fake/target.js";
import { native } from "./native.js";
import { OWN_API, type OwnApi } from "./own-api.js";
import { type Config, checkConfig, Realm } from "./realm.js";
import type { ShareOptions, Timeline } from "./timeline.js";
import type { DateLike } from "./times.js";

/** tickline, for one global object. */
export interface Tickline {
  /** The real functions. */
  timers: Timers;
  /** A fake clock that is not installed. It starts at the epoch unless given a date. */
  createClock(start?: DateLike, loopLimit?: number): FakeClock;
  /** Puts the global's time functions on a fake clock, until its `uninstall`. */
  install(config?: Config): FakeClock;
  /** The same functions, for another global object such as a jsdom window. */
  withGlobal(global: object): Tickline;
  /** Opens a virtual clock to other processes. Fake timers installed while it is open join it. */
  share(options?: ShareOptions): Timeline;
  /** The timeline named in this process's environment or, if there is none, the system clock. */
  attach(): AttachedClock;
  /** Whether `share` works on this platform. */
  canShare: boolean;
}

export function withGlobal(global: object): Tickline {
  const target = new Target(global);
  const realm = Realm.of(global);
  return {
    attach() {
      realm.attached ??= new AttachedClock(Engine.attached(), realm, target);
      return realm.attached;
    },
    canShare: native.canShare(),
    createClock(start, loopLimit) {
      const clock = new FakeClock(Engine.virtual(...startTime(start)), target);
      if (loopLimit) clock.loopLimit = loopLimit;
      return clock;
    },
    install: (config) => realm.install(target, checkConfig(config)),
    share: (options = {}) => realm.share(options),
    timers: target.timers,
    withGlobal,
  };
}

export function ownApi(): Tickline {
  if (!Object.hasOwn(globalThis, OWN_API)) {
    const value: OwnApi = { ...withGlobal(globalThis), realm: Realm.of(globalThis) };
    Object.defineProperty(globalThis, OWN_API, { value, configurable: true });
  }
  return Reflect.get(globalThis, OWN_API);
}
