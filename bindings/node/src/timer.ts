import type { AsyncResource } from "node:async_hooks";
import { captureContext, emptyContext } from "./context.js";

// biome-ignore lint/suspicious/noExplicitAny: a callback takes whatever arguments it was armed with.
export type Callback = (...args: any[]) => unknown;

export const REPEATED_BY_CORE = -1;

/** A callback, with the async context in which it was armed. The core holds its deadline. */
export class Timer {
  /** @internal Where it was last armed. */
  declare slot: number;
  /** @internal */ declare callback: Callback;
  /** @internal */ declare args: unknown[] | undefined;
  /** @internal `null` stands for an empty one. */
  declare context: AsyncResource | null;
  /** @internal If positive, it is armed again this much later just before it runs, as by `setInterval`. */
  declare periodMs: number;
  /** @internal Whether it keeps the process alive, on a clock that something else advances. */
  declare refed: boolean;

  /** @internal */
  constructor(
    callback: Callback,
    args?: unknown[],
    context: AsyncResource | null = captureContext(),
  ) {
    this.slot = 0;
    this.callback = callback;
    this.args = args;
    this.context = context;
    this.periodMs = 0;
    this.refed = true;
  }

  /** @internal */
  run(): void {
    const context = this.context ?? emptyContext();
    if (this.args === undefined) context.runInAsyncScope(this.callback, null);
    else context.runInAsyncScope(this.callback, null, ...this.args);
  }
}
