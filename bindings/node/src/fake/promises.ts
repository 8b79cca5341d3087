/** Timers that give promises or signals: `timers/promises`, `scheduler.postTask`, `AbortSignal.timeout`. */

import type { Callback } from "../timer.js";
import { describe } from "../times.js";
import { abortError } from "../waits.js";
import type { Kind, Schedule } from "./schedule.js";
import type { Loose } from "./target.js";

interface Options {
  signal?: AbortSignal;
  ref?: boolean;
}

export class PromiseTimers {
  /** Every listener that we have on a user's signal. */
  readonly listeners = new Map<() => void, AbortSignal>();

  constructor(private readonly schedule: Schedule) {}

  setTimeout(delay?: number, value?: unknown, options?: Options): Promise<unknown> {
    return this.#once("Timeout", delay, () => value, options, abortError);
  }

  setImmediate(value?: unknown, options?: Options): Promise<unknown> {
    return this.#once("Immediate", 0, () => value, options, abortError);
  }

  setInterval(delay?: number, value?: unknown, options?: Options): AsyncIterable<unknown> {
    let iterator: AsyncIterableIterator<unknown> | undefined;
    const start = () => (iterator ??= this.#iterate(delay, value, options));
    // Node returns a generator, so `next` may be called on it directly.
    const iterable: AsyncIterableIterator<unknown> = {
      [Symbol.asyncIterator]: start,
      next: () => start().next(),
      return: async () => (await start().return?.()) ?? DONE,
    };
    return iterable;
  }

  postTask(callback: Callback, options?: Options & { delay?: number }): Promise<unknown> {
    if (typeof callback !== "function")
      return Promise.reject(new TypeError("callback must be a function"));
    return this.#once("Timeout", options?.delay, callback, options, (signal) => signal.reason);
  }

  abortSignalTimeout(delay: number): AbortSignal {
    if (typeof delay !== "number")
      throw new TypeError(`${describe(delay)} is not a delay in milliseconds`);
    if (!Number.isInteger(delay) || delay < 0)
      throw new RangeError(`the delay must be a whole number from 0, not ${delay}`);
    const global: Loose = this.schedule.target.global;
    const controller = new global.AbortController();
    const abort = () =>
      controller.abort(
        new global.DOMException("The operation was aborted due to timeout", "TimeoutError"),
      );
    this.schedule.add("Timeout", abort, delay, [], this.abortSignalTimeout).unref();
    return controller.signal;
  }

  stopListening(): void {
    for (const [listener, signal] of this.listeners) signal.removeEventListener("abort", listener);
    this.listeners.clear();
  }

  /** Calls `onAbort` at most once, and gives the function that stops listening. */
  #listen(signal: AbortSignal | undefined, onAbort: (signal: AbortSignal) => void): () => void {
    if (signal === undefined) return () => {};
    const stop = () => {
      signal.removeEventListener("abort", listener);
      this.listeners.delete(listener);
    };
    const listener = () => {
      stop();
      onAbort(signal);
    };
    if (signal.aborted) {
      onAbort(signal);
    } else {
      signal.addEventListener("abort", listener);
      this.listeners.set(listener, signal);
    }
    return stop;
  }

  #once(
    kind: Kind,
    delay: unknown,
    result: () => unknown,
    options: Options | undefined,
    reason: (signal: AbortSignal) => unknown,
  ): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const settle = () => {
        stop();
        try {
          resolve(result());
        } catch (error) {
          reject(error);
        }
      };
      const handle = this.#add(kind, settle, delay, options);
      const stop = this.#listen(options?.signal, (signal) => {
        handle.close();
        reject(reason(signal));
      });
    });
  }

  #add(kind: Kind, callback: Callback, delay: unknown, options: Options | undefined) {
    const signal = options?.signal;
    if (signal !== undefined && typeof signal?.addEventListener !== "function") {
      throw new TypeError(`options.signal must be an AbortSignal, not ${describe(signal)}`);
    }
    const handle = this.schedule.add(kind, callback, delay, [], this.#add);
    return options?.ref === false ? handle.unref() : handle;
  }

  #iterate(
    delay: unknown,
    value: unknown,
    options: Options | undefined,
  ): AsyncIterableIterator<unknown> {
    let unread = 0;
    let wake = () => {};
    const onTick = () => {
      unread++;
      wake();
    };
    const handle = this.#add("Interval", onTick, delay, options);
    const stop = this.#listen(options?.signal, () => {
      handle.close();
      wake();
    });
    // A generator answers calls in order, however many are made at once.
    async function* ticks() {
      for (;;) {
        if (options?.signal?.aborted) throw abortError(options.signal);
        if (unread === 0) {
          await new Promise<void>((resolve) => {
            wake = resolve;
          });
        } else {
          unread--;
          yield value;
        }
      }
    }
    const generator = ticks();
    const iterator: AsyncIterableIterator<unknown> = {
      [Symbol.asyncIterator]: () => iterator,
      next: () => generator.next(),
      // A `finally` in the generator would not run if it had never been started.
      return: async () => {
        await generator.return();
        stop();
        handle.close();
        return DONE;
      },
    };
    return iterator;
  }
}

const DONE = Object.freeze({ done: true, value: undefined });
