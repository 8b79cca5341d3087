#!/usr/bin/env node
// Date.now() in a comment, and a café
export function reads(clock, total) {
  Date.now(); // REAL
  new Date(); // REAL
  new Date; // REAL
  performance.now(); // REAL
  process.hrtime.bigint(); // REAL
  Temporal.Now.instant(); // REAL
  new Date(0), new Date(clock.now()), clock.Date.now(), total instanceof Date;
  `Date.now() ${`Date.now() ${total}`} Date.now()`, "Date.now()", 'it\'s Date.now()';
  `at ${{ at: Date.now() }.at}`; // REAL
  /["'`/]Date.now()/.test(total);
  if (total) /'/.test(Date.now()); // REAL
  return total++ / Date.now() / 2; // REAL
}

export function waits(clock, done) {
  setTimeout(done, 1); // REAL
  globalThis.setInterval(done, 1); // REAL
  window?.setTimeout(done, 1); // REAL
  clock.ready ? setTimeout(done, 1) : done(); // REAL
  const later = setTimeout; // REAL
  later(done, 1);
  AbortSignal.timeout(1); // REAL
  clock.setTimeout(done, 1), clock?.setInterval(done, 1);
  return { setTimeout: done, setInterval(callback) { callback(); } };
}

export function injected({ setTimeout }, setInterval, clock) {
  const { Date } = clock;
  return [setTimeout(1), setInterval(1), Date.now()];
}
