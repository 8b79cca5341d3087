import tickline from "./index.js";

export type * from "./types.js";
export const { timers, createClock, install, withGlobal, share, attach, canShare } = tickline;
export const { record, replay, effect, wrapPg, recordRequests, replayRequest } = tickline;
export const { prepareRecording, ReplayEngine } = tickline;
export type ReplayEngine = InstanceType<typeof ReplayEngine>;
export default tickline;
