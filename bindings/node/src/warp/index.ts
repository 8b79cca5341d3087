/** An isolated runtime, in milliseconds, that patches no global. */

export { SeededRNG } from "../rng.js";
export { type Clock, SystemClock, VirtualClock } from "./clocks.js";
export { ExecutionContext, type WarpConfig, warp } from "./context.js";
export { Debugger, type Pattern, type Snapshot, type Summary } from "./debugger.js";
export { DeterminismValidator, type RunDifference, TraceReplayer } from "./determinism.js";
export { type ProfileReport, Profiler, type TaskProfile } from "./profiler.js";
export { DeterministicScheduler, type Task } from "./scheduler.js";
export { TimerManager } from "./timers.js";
export { type TaskType, type TraceEvent, TraceRecorder } from "./trace.js";
