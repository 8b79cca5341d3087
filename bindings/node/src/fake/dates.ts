/** `Date`, `Intl` and `Temporal`, reading a clock's wall. Their values are all the real thing. */

import type { Engine } from "../engine.js";
import type { Loose } from "./target.js";

const { construct } = Reflect;

/** It shares the real prototype, so `instanceof` is right for old dates, new ones and subclasses. */
export function fakeDate(RealDate: DateConstructor, engine: Engine): DateConstructor {
  function ClockDate(...args: unknown[]): Date | string {
    if (new.target === ClockDate && args.length === 0) return new RealDate(engine.wallMs());
    if (new.target === undefined) return new RealDate(engine.wallMs()).toString();
    const made = new.target === ClockDate ? RealDate : new.target;
    return construct(RealDate, args.length === 0 ? [engine.wallMs()] : args, made);
  }
  const fake: Loose = ClockDate;
  fake.prototype = RealDate.prototype;
  if (typeof RealDate.now === "function") fake.now = () => engine.wallMs();
  fake.parse = RealDate.parse;
  fake.UTC = RealDate.UTC;
  fake.toString = () => RealDate.toString();
  fake.isFake = true;
  // What a library has added to `Date`.
  for (const name in RealDate) fake[name] ??= (RealDate as Loose)[name];
  return fake as DateConstructor;
}

export function fakeIntl(realIntl: typeof Intl, engine: Engine): typeof Intl {
  const RealFormat = realIntl.DateTimeFormat;
  function DateTimeFormat(...args: unknown[]): Intl.DateTimeFormat {
    const isSubclass = new.target !== undefined && new.target !== DateTimeFormat;
    const formatter: Loose = construct(RealFormat, args, isSubclass ? new.target : RealFormat);
    for (const name of ["format", "formatToParts"]) {
      const realMethod = Reflect.get(RealFormat.prototype, name, formatter);
      // A subclass's own method must stay in front. It reaches the real one through `super`.
      if (formatter[name] !== realMethod) continue;
      const value = (date: unknown = engine.wallMs()) => realMethod.call(formatter, date);
      Object.defineProperty(formatter, name, { value, configurable: true, writable: true });
    }
    return formatter as Intl.DateTimeFormat;
  }
  const fake = Object.create(realIntl);
  if (RealFormat) {
    DateTimeFormat.prototype = RealFormat.prototype;
    DateTimeFormat.supportedLocalesOf = RealFormat.supportedLocalesOf;
    fake.DateTimeFormat = DateTimeFormat;
  }
  return fake;
}

/** `carriedNs` gives the part of a millisecond that ticks have added beyond the wall. */
export function fakeTemporal(realTemporal: Loose, engine: Engine, carriedNs: () => number): Loose {
  const timeZoneId = () => realTemporal.Now.timeZoneId();
  const instant = () =>
    realTemporal.Instant.fromEpochNanoseconds(engine.wallNs() + BigInt(carriedNs()));
  const zonedDateTimeISO = (zone = timeZoneId()) => instant().toZonedDateTimeISO(zone);
  const Now = {
    instant,
    timeZoneId,
    zonedDateTimeISO,
    plainDateTimeISO: (zone?: unknown) => zonedDateTimeISO(zone).toPlainDateTime(),
    plainDateISO: (zone?: unknown) => zonedDateTimeISO(zone).toPlainDate(),
    plainTimeISO: (zone?: unknown) => zonedDateTimeISO(zone).toPlainTime(),
  };
  return Object.create(realTemporal, { Now: { value: Now, configurable: true, writable: true } });
}
