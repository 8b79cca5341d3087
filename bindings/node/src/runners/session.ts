/** What a test runner's hook tells tickline: when each test begins and ends. */

import type { Engine } from "../engine.js";
import { native } from "../native.js";
import { cancelAdvances, Rank } from "../pump.js";
import { real } from "../real.js";
import type { Realm } from "../realm.js";

export class Session {
  readonly #realm: Realm;
  #timeoutMs = 0;
  #running = 0;
  /** The latest clock, and the date at which it started. */
  #latest: { engine: Engine; startMs: number } | undefined;

  constructor(realm: Realm) {
    this.#realm = realm;
  }

  /** A clock has been installed or shared. */
  sawClock(engine: Engine): void {
    if (this.#latest?.engine !== engine) this.#latest = { engine, startMs: engine.wallMs() };
    this.#fitStallLimit();
  }

  /** The timeout of the test or hook that is about to run. */
  setTimeout(timeoutMs: number): void {
    this.#timeoutMs = timeoutMs;
    this.#fitStallLimit();
  }

  testBegan(): void {
    if (this.#running++ > 0) return;
    if (this.#realm.installed === undefined && this.#realm.timeline === undefined)
      this.#latest = undefined;
  }

  /** A test that has timed out may have left an advance going, which its hooks would queue behind. */
  testFailed(name: string): void {
    if (this.#running === 1) cancelAdvances([Rank.Waiting, Rank.Explicit]);
    if (this.#latest === undefined) return;
    const { engine, startMs } = this.#latest;
    const start = new Date(startMs).toJSON() ?? `${startMs} ms`;
    const seed = native.seed(engine.id);
    real.process.stderr.write(
      `tickline: ${JSON.stringify(name)} failed on a clock that started at ${start} with seed ${seed}\n`,
    );
  }

  testEnded(): void {
    this.#running = Math.max(this.#running - 1, 0);
    if (this.#running === 0) cancelAdvances([Rank.Waiting, Rank.Explicit]);
  }

  /** The process goes on to other files, which must not find this one's programs or patches. */
  fileEnded(): void {
    this.#realm.timeline?.abandon();
    this.#realm.installed?.uninstall();
    cancelAdvances([Rank.Background, Rank.Waiting, Rank.Explicit]);
  }

  #fitStallLimit(): void {
    const engine = this.#latest?.engine;
    if (engine !== undefined && !engine.hasOwnStallLimit)
      native.setTestTimeout(engine.id, this.#timeoutMs);
  }
}
