import { ownApi } from "./api.js";

export * from "./recording/front.js";
export type * from "./types.js";
export const { timers, createClock, install, withGlobal, share, attach, canShare } = ownApi();
