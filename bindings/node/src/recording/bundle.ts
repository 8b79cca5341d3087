/** The entry of `recording.js`, which `front.ts` loads when it is first needed. */

export { real } from "../real.js";
export { holdHooks } from "./hooks/index.js";
export { diffOf, replayWithMocks, stateAt, timelineOf } from "./mocks.js";
export { openRecording } from "./options.js";
export { wrapPg } from "./pg.js";
export { replayRequest } from "./replay-request.js";
export { recordRequests } from "./requests.js";
export { effect, record, replay } from "./runs.js";
