import runtime from "./warp.js";

export const { warp, ExecutionContext, VirtualClock, SystemClock, SeededRNG } = runtime;
export const { DeterministicScheduler, TimerManager, TraceRecorder } = runtime;
export const { TraceReplayer, DeterminismValidator, Debugger, Profiler } = runtime;
export default runtime;
