import tickline from "./index.js";

export const { timers, createClock, install, withGlobal, share, attach, canShare } = tickline;
export const { record, replay, effect, wrapPg, recordRequests, replayRequest } = tickline;
export const { prepareRecording, ReplayEngine } = tickline;
export default tickline;
