/** A session that lets the program reach the real world, and writes down what it gets. */

import { ownError } from "../native.js";
import { real } from "../real.js";
import { addon, type Recorder, type Rules, type Wire } from "./addon.js";
import { holdHooks } from "./hooks/index.js";
import { AT_ONCE, type Call, outside, type Session, sessions } from "./session.js";
import { encodeArguments, encodeResult, encodeThrown, typed } from "./values.js";

/** Gets the recording, if it was made in memory, or the failure that has been reported. */
export type OnEnd = (failure: Error | undefined, bytes?: Buffer) => void;

export class RecordSession implements Session {
  readonly isReplay = false;
  readonly timers = new Map<unknown, () => void>();
  isOpen = true;
  readonly #recorder: Recorder;
  readonly #release = holdHooks();
  readonly #onEnd: OnEnd;
  #isEnding = false;

  constructor(path: string | undefined, rules: Rules, onEnd: OnEnd) {
    const about = encodeResult({ language: "javascript", runtime: `node ${process.version}` });
    this.#recorder = new addon.Recorder(path, rules, about);
    this.#onEnd = onEnd;
  }

  /** Ends once what is runnable now has run, and before anything more comes from outside. */
  endSoon(): void {
    this.#isEnding = true;
    outside(() => real.setImmediate(() => this.end()));
  }

  end(): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    this.timers.clear();
    this.#release();
    let ending: Parameters<OnEnd>;
    try {
      ending = [undefined, this.#recorder.finish()];
    } catch (failure) {
      ending = [ownError(failure)];
    }
    outside(() => this.#onEnd(...ending));
  }

  read<Value extends Wire>(source: string, real: () => Value): Value {
    const value = outside(real);
    this.#recorder.read(source, value);
    return value;
  }

  draw<Value extends Wire>(source: string, real: () => Value): Value {
    const value = outside(real);
    this.#recorder.draw(source, value);
    return value;
  }

  drawBytes(source: string, bytes: Uint8Array): void {
    this.#recorder.draw(source, bytes);
  }

  arm(name: string, delayMs: number, repeats: boolean): number {
    return this.#recorder.arm(name, delayMs, repeats);
  }

  fire(timer: number): void {
    if (this.#isEnding) this.end();
    this.#recorder.fire(timer);
  }

  cancel(timer: number): void {
    this.#recorder.cancel(timer);
  }

  perform<Result>(call: Call, real: () => Result | PromiseLike<Result>): Promise<Result> {
    const id = this.#begin(call);
    return this.#completeLater(id, call, () => new Promise((resolve) => resolve(real())));
  }

  performAsIs(call: Call, real: () => unknown): unknown {
    const id = this.#begin(call);
    const completeNow = (isOk: boolean, value: unknown) =>
      this.#recorder.complete(id, isOk, typed(AT_ONCE, this.#outcome(call, isOk, value)));
    let result: unknown;
    try {
      result = outside(real);
    } catch (error) {
      completeNow(false, error);
      throw error;
    }
    if (typeof (result as PromiseLike<unknown> | undefined)?.then === "function")
      return this.#completeLater(id, call, () => Promise.resolve(result));
    completeNow(true, result);
    return result;
  }

  refuse(what: string, help: string): void {
    this.#recorder.fail(`it cannot hold ${what}\nhelp: ${help}`);
  }

  input(name: string, value: unknown): void {
    this.#recorder.input(name, encodeArguments(value));
  }

  note(name: string, value: unknown): void {
    this.#recorder.note(name, encodeArguments(value));
  }

  /** Gives the program something from outside, in a turn of its own. */
  deliver(give: () => void): void {
    real.setImmediate(() => {
      if (this.#isEnding) this.end();
      sessions.run(this, give);
    });
  }

  #begin({ kind, name, args, parameters = [] }: Call): number {
    if (!this.isOpen) return 0;
    try {
      return this.#recorder.call(kind, name, encodeArguments(args), parameters);
    } catch (error) {
      this.refuse(`the arguments of ${name}: ${error}`, "pass it plain data");
      return 0;
    }
  }

  #outcome(call: Call, isOk: boolean, value: unknown): Wire {
    if (!this.isOpen) return undefined;
    try {
      return (isOk ? encodeResult : encodeThrown)(value, call.classes);
    } catch (error) {
      const help = "return plain data, or list the class in the `classes` option";
      this.refuse(`the outcome of ${call.name}: ${(error as Error).message}`, help);
      return undefined;
    }
  }

  #completeLater<Result>(id: number, call: Call, start: () => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      const settle = (isOk: boolean, value: unknown) => {
        const outcome = this.#outcome(call, isOk, value);
        this.deliver(() => {
          this.#recorder.complete(id, isOk, outcome);
          if (isOk) resolve(value as Result);
          else reject(value);
        });
      };
      outside(() =>
        start().then(
          (result) => settle(true, result),
          (error) => settle(false, error),
        ),
      );
    });
  }
}
