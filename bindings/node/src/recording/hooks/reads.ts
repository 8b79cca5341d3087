/** Reads of the date and of elapsed time. */

import { performance } from "node:perf_hooks";

import type { Engine } from "../../engine.js";
import { fakeIntl, fakeTemporal } from "../../fake/dates.js";
import type { Loose } from "../../fake/target.js";
import type { Callback } from "../../timer.js";
import { openSession, outside } from "../session.js";
import type { Hook } from "./layer.js";

const NS_PER_SECOND = 1_000_000_000n;

const reading = (source: string) => (real: Callback) =>
  function (this: unknown) {
    const read = () => real.call(this) as number;
    return openSession()?.read(source, read) ?? read();
  };

export function hookReads(hook: Hook): void {
  let RealDate: Loose | undefined;
  // On the real class too, for code that took `Date` before the hook.
  if (!(STANDS_FOR in Date)) RealDate = Date;
  hook(RealDate, "now", reading("Date.now"));
  hook(globalThis, "Date", sessionDate);
  // `date.constructor === Date` must stay true.
  if (Date.prototype.constructor === RealDate) hook(Date.prototype, "constructor", () => Date);
  hookDateReaders(hook);

  hook(performance, "now", (real) => reading("performance.now")(real.bind(performance)));
  const ownPerformance = globalThis.performance;
  hook(ownPerformance, "now", (real) => reading("performance.now")(real.bind(ownPerformance)));
  hook(process, "uptime", reading("process.uptime"));
  hook(process, "hrtime", sessionHrtime);

  // A test runner's console reads the clock as it buffers, however much it has buffered before.
  for (const name of ["log", "info", "debug", "warn", "error", "trace", "dir", "table"])
    hook(
      console,
      name,
      (real) =>
        (...args) =>
          outside(() => real.apply(console, args)),
    );
}

/** These read the date without going through `Date`. */
function hookDateReaders(hook: Hook): void {
  const wall = {
    wallMs: () => Date.now(),
    wallNs: () => BigInt(Date.now()) * 1_000_000n,
  } as Engine;
  hook(
    Intl,
    "DateTimeFormat",
    (DateTimeFormat) => fakeIntl({ DateTimeFormat } as never, wall).DateTimeFormat,
  );
  const { Temporal } = globalThis as Loose;
  if (Temporal === undefined) return;
  const { Now } = fakeTemporal(Temporal, wall, () => 0);
  for (const name of Object.keys(Now).filter((name) => name !== "timeZoneId"))
    hook(
      Temporal.Now,
      name,
      (real) =>
        (...args) =>
          (openSession() ? Now[name] : real)(...args),
    );
}

const STANDS_FOR = Symbol("real Date");

function sessionDate(real: Callback): Callback {
  const RealDate = real as unknown as DateConstructor;
  const { now } = RealDate;
  function SessionDate(...args: unknown[]): Date | string {
    if (new.target === undefined) return new RealDate(now()).toString();
    const given = args.length === 0 && openSession() ? [now()] : args;
    return Reflect.construct(RealDate, given, new.target === SessionDate ? RealDate : new.target);
  }
  return Object.assign(SessionDate, { prototype: RealDate.prototype, [STANDS_FOR]: RealDate });
}

function sessionHrtime(real: Callback): Callback {
  const realNs = (real as NodeJS.HRTime).bigint;
  const bigint = () => BigInt(openSession()?.read("process.hrtime", realNs) ?? realNs());
  const hrtime = (since?: [number, number]) => {
    // The real one checks the argument.
    const time = real(since);
    if (!openSession()) return time;
    const ns = bigint() - (since ? BigInt(since[0]) * NS_PER_SECOND + BigInt(since[1]) : 0n);
    return [Number(ns / NS_PER_SECOND), Number(ns % NS_PER_SECOND)];
  };
  return Object.assign(hrtime, { bigint });
}
