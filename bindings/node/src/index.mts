import tickline from "./index.js";

export type * from "./types.js";
export const { timers, createClock, install, withGlobal, share, attach, canShare } = tickline;
export default tickline;
