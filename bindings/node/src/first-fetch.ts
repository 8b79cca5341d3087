/**
 * A thread's first `fetch` connects, then waits for V8 to compile its HTTP parser. That is work
 * which neither libuv nor the socket shows, so it is followed through undici's own events.
 */

import channels from "node:diagnostics_channel";

/** Shared by every copy of this file in the thread. Jest loads one for each test file. */
const FIRST_FETCH = Symbol.for("tickline.firstFetch");

export function watchFirstFetch(): { connecting: number } {
  const known = Reflect.get(channels, FIRST_FETCH);
  if (known !== undefined) return known;
  const state = { connecting: 0 };
  const listeners = Object.entries({
    beforeConnect: () => state.connecting++,
    connectError: () => state.connecting--,
    connected() {
      state.connecting = 0;
      for (const [event, listener] of listeners)
        channels.unsubscribe(`undici:client:${event}`, listener);
    },
  });
  for (const [event, listener] of listeners) channels.subscribe(`undici:client:${event}`, listener);
  Object.defineProperty(channels, FIRST_FETCH, { value: state });
  return state;
}
