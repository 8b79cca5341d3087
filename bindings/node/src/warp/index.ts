/** An isolated runtime, in milliseconds, that patches no global. */

export { type Clock, SystemClock, VirtualClock } from "./clocks.js";
export { ExecutionContext, type WarpConfig, warp } from "./context.js";
export { SeededRNG } from "./rng.js";
export { DeterministicScheduler, type Task } from "./scheduler.js";
export { TimerManager } from "./timers.js";
export { type TaskType, type TraceEvent, TraceRecorder } from "./trace.js";
