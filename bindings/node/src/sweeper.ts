/** Has the addon free its unreachable clocks after each full garbage collection. */

import { native } from "./native.js";

let isWatching = false;

const collections = new FinalizationRegistry(() => {
  isWatching = false;
  if (native.sweep()) sweepAfterCollection();
});

export function sweepAfterCollection(): void {
  if (isWatching) return;
  isWatching = true;
  collections.register({}, undefined);
}
