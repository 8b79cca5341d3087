/** The async context of a timer: what `AsyncLocalStorage` held when it was armed. */

import { AsyncResource, executionAsyncId } from "node:async_hooks";

const OPTIONS = { requireManualDestroy: true, triggerAsyncId: 0 };

/** Whether async hooks have ever been seen on. Up to Node 22, they are what carries a context. */
let hasHooks = false;
/** A resource that was made with no context, and never runs the user's code. */
let blank: AsyncResource | undefined;
/** Where a resource keeps its context, in a Node that needs no hooks for that. */
let frameKey: symbol | undefined | null = null;

export function captureContext(): AsyncResource {
  // As an integer it is kept in the resource itself. Node's own default is a float, in a box.
  OPTIONS.triggerAsyncId = executionAsyncId() >>> 0;
  if (!hasHooks) {
    try {
      // Node refuses an empty type exactly when a hook would have been told of it.
      return new AsyncResource("", OPTIONS);
    } catch (error) {
      if ((error as { code?: string }).code !== "ERR_ASYNC_TYPE") throw error;
      hasHooks = true;
    }
  }
  // It holds nothing open, so a runner's leak detector should not count it. The context stays.
  return new AsyncResource("TicklineTimer", OPTIONS).emitDestroy();
}

/** Whether a context that has just been captured holds nothing, so that it need not be kept. */
export function isEmpty(context: AsyncResource): boolean {
  if (hasHooks) return false;
  if (frameKey === null) {
    const keys = Object.getOwnPropertySymbols(context);
    frameKey = keys.find((key) => typeof Reflect.get(context, key) !== "number");
  }
  if (frameKey !== undefined && (context as never)[frameKey] !== undefined) return false;
  blank ??= captureContext();
  return true;
}

/** A context of its own for a timer whose empty one was not kept. */
export function emptyContext(): AsyncResource {
  const context = captureContext();
  return isEmpty(context) ? context : (blank as AsyncResource).runInAsyncScope(captureContext);
}
