/** A session that answers from a recording, in recorded order, and reaches nothing. */

import { AsyncResource } from "node:async_hooks";

import { ownError } from "../native.js";
import { real, throwUncaught } from "../real.js";
import { durationNs, nsToMs } from "../times.js";
import { addon, type Recording, type Replayer, type Turn, type Wire } from "./addon.js";
import { holdGuards, holdHooks } from "./hooks/index.js";
import type { ReplayOptions } from "./options.js";
import { AT_ONCE, type Call, outside, type Session, sessions } from "./session.js";
import { decode, encodeArguments } from "./values.js";

/** The guards stay in for as long as any code could still run in a replay's context. */
const guarded = new FinalizationRegistry<() => void>((release) => release());

export class ReplaySession implements Session {
  readonly isReplay = true;
  readonly timers = new Map<unknown, () => void>();
  isOpen = true;
  /** Takes the recording's input events. */
  onInput: ((name: string, value: unknown) => void) | undefined;
  readonly #replayer: Replayer;
  readonly #options: ReplayOptions;
  /** What to do at the turn of each pending timer and open call. */
  readonly #waiting = new Map<number, (isOk?: boolean, value?: Wire) => void>();
  #failure: Error | undefined;

  constructor(recording: Recording, options: ReplayOptions) {
    const { stallLimit } = options;
    const limitMs = stallLimit === undefined ? undefined : nsToMs(durationNs(stallLimit));
    if (limitMs !== undefined && limitMs <= 0)
      throw new RangeError(`a stall limit must be above zero, not ${limitMs} ms`);
    this.#replayer = new addon.Replayer(recording, limitMs);
    this.#options = options;
  }

  /** Gives the program's result, unless the replay fails, whatever the program made of that. */
  run<Result>(program: () => Result): Promise<Awaited<Result>> {
    guarded.register(this, holdGuards());
    const release = holdHooks();
    return new Promise((resolve, reject) => {
      let hasEnded = false;
      const result = sessions.run(this, async (): Promise<Awaited<Result>> => await program());
      const markEnd = () => {
        hasEnded = true;
      };
      result.then(markEnd, markEnd);
      const close = () => {
        this.isOpen = false;
        this.#waiting.clear();
        release();
      };
      const pump = () => {
        try {
          if (hasEnded) {
            const redacted = decode(this.#ask((replayer) => replayer.finish()));
            close();
            if (redacted.length > 0) this.#options.onRedacted?.(redacted);
            return resolve(result);
          }
          const pauseMs = this.#take(this.#ask((replayer) => replayer.turn()));
          if (pauseMs > 0) real.setTimeout(pump, pauseMs);
          else real.setImmediate(pump);
        } catch (failure) {
          close();
          if (!hasEnded) return reject(failure);
          // A program that broke leaves events over, and why it broke is what matters.
          const withCause = (cause: unknown) =>
            reject(cause === failure ? failure : Object.assign(failure as Error, { cause }));
          result.then(() => reject(failure), withCause);
        }
      };
      outside(() => real.setImmediate(pump));
    });
  }

  /** Gives how long to leave the program alone. */
  #take(turn: Turn): number {
    if (turn[0] === "wait") return turn[1];
    if (turn[0] === "complete") this.#waiting.get(turn[1])?.(turn[2], turn[3]);
    else if (turn[0] === "fire") this.#runCallback(() => this.#waiting.get(turn[1])?.());
    else if (this.onInput) this.#runCallback(() => this.onInput?.(turn[1], decode(turn[2])));
    else this.refuse(`nothing to take the input ${JSON.stringify(turn[1])}`, REQUEST_HELP);
    return 0;
  }

  #runCallback(callback: () => void): void {
    try {
      sessions.run(this, callback);
    } catch (error) {
      if (this.#failure === undefined) throwUncaught(error);
    }
  }

  read<Value extends Wire>(source: string): Value {
    return this.#ask((replayer) => replayer.read(source)) as Value;
  }

  draw<Value extends Wire>(source: string): Value {
    return this.#ask((replayer) => replayer.draw(source)) as Value;
  }

  drawBytes(source: string, bytes: Uint8Array): void {
    bytes.set(this.#ask((replayer) => replayer.drawBytes(source, bytes.length)));
  }

  arm(name: string, delayMs: number, repeats: boolean, run: () => void): number {
    const id = this.#ask((replayer) => replayer.arm(name, delayMs, repeats));
    const context = new AsyncResource("TicklineReplay");
    this.#waiting.set(id, () => {
      if (!repeats) this.#waiting.delete(id);
      context.runInAsyncScope(run);
    });
    return id;
  }

  fire(): void {}

  cancel(timer: number): void {
    this.#waiting.delete(timer);
    this.#ask((replayer) => replayer.cancel(timer));
  }

  perform<Result>(call: Call): Promise<Result> {
    try {
      return this.#outcome(this.#begin(call), call);
    } catch (failure) {
      return Promise.reject(failure);
    }
  }

  performAsIs(call: Call): unknown {
    const id = this.#begin(call);
    if (!this.#ask((replayer) => replayer.endsNextAs(id, AT_ONCE))) return this.#outcome(id, call);
    const [, , isOk, value] = this.#ask((replayer) => replayer.turn());
    if (isOk) return decode(value, call.classes);
    throw decode(value, call.classes);
  }

  refuse(what: string, help: string): never {
    this.#checkOpen(what);
    return this.#ask((replayer) => replayer.diverge(`${what} (${help})`));
  }

  /** The recorded arguments of the call that must come next, if it is of `kind`. */
  nextArguments(kind: Call["kind"]): Record<string, unknown> | null {
    return decode(this.#ask((replayer) => replayer.nextArguments(kind)));
  }

  #begin({ kind, name, args }: Call): number {
    this.#checkOpen(name);
    const wire = encodeArguments(args);
    return this.#ask((replayer) => replayer.call(kind, name, wire));
  }

  #outcome<Result>(id: number, { classes }: Call): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#waiting.set(id, (isOk, value) => {
        this.#waiting.delete(id);
        (isOk ? resolve : reject)(decode(value, classes));
      });
    });
  }

  #checkOpen(what: string): void {
    if (this.isOpen) return;
    const late = new Error(
      `refused ${what}: its replay has ended, and never reaches the real world`,
    );
    throw this.#failure ?? Object.assign(late, { code: "TICKLINE_DIVERGED" });
  }

  #ask<Answer>(question: (replayer: Replayer) => Answer): Answer {
    try {
      return question(this.#replayer);
    } catch (thrown) {
      if (this.#failure !== undefined) throw this.#failure;
      const [sequence, expected, actual] = this.#replayer.divergence() ?? [];
      this.#failure = Object.assign(ownError(thrown), sequence && { sequence, expected, actual });
      throw this.#failure;
    }
  }
}

const REQUEST_HELP = "a recorded request is replayed by replayRequest";
