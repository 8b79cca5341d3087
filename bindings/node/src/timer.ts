import { AsyncResource, executionAsyncId } from "node:async_hooks";

// biome-ignore lint/suspicious/noExplicitAny: a callback takes whatever arguments it was armed with.
export type Callback = (...args: any[]) => unknown;

/** The slot of a timer that is not armed. */
export const NO_SLOT = -1;

export const REPEATED_BY_CORE = -1;

const OPTIONS = { requireManualDestroy: true, triggerAsyncId: 0 };

/** A callback, with the async context in which it was armed. The core holds its deadline. */
export class Timer extends AsyncResource {
  /** @internal */ declare slot: number;
  /** @internal */ declare callback: Callback;
  /** @internal */ declare args: unknown[] | undefined;
  /** @internal If positive, it is armed again this much later just before it runs, as by `setInterval`. */
  declare periodMs: number;
  /** @internal Whether it keeps the process alive, on a clock that something else advances. */
  declare refed: boolean;

  /** @internal */
  constructor(callback: Callback, args?: unknown[]) {
    // As an integer it is kept in the timer itself. Node's own default is a float, in a box of its own.
    OPTIONS.triggerAsyncId = executionAsyncId() >>> 0;
    super("TicklineTimer", OPTIONS);
    // It holds nothing open, so a runner's leak detector should not count it. The context stays.
    this.emitDestroy();
    this.slot = NO_SLOT;
    this.callback = callback;
    this.args = args;
    this.periodMs = 0;
    this.refed = true;
  }

  /** @internal */
  run(): void {
    if (this.args === undefined) this.runInAsyncScope(this.callback, null);
    else this.runInAsyncScope(this.callback, null, ...this.args);
  }
}
