// index.mts
import tickline from "./index.js";
var { timers, createClock, install, withGlobal, share, attach, canShare } = tickline;
var { record, replay, effect, wrapPg, recordRequests, replayRequest } = tickline;
var { prepareRecording, ReplayEngine } = tickline;
var index_default = tickline;
export {
  ReplayEngine,
  attach,
  canShare,
  createClock,
  index_default as default,
  effect,
  install,
  prepareRecording,
  record,
  recordRequests,
  replay,
  replayRequest,
  share,
  timers,
  withGlobal,
  wrapPg
};
