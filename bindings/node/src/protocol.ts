/**
 * The numbers that JavaScript and the addon agree on. `native/build.rs` reads the enums here, so
 * each member stands on a line of its own.
 *
 * Calls made for each timer take and give their numbers in shared registers, which costs a fraction
 * of passing them.
 */

/** The registers of eight bytes. */
export enum Float {
  /** A time: whole milliseconds, rounded down... */
  Ms,
  /** ...and the nanoseconds left. */
  Ns,
  WallMs,
  /** With its fraction. */
  NowMs,
  /** An integer: the deadline of the timer that has just fired. */
  DeadlineNs,
}

/** The registers of four bytes, which come after those. */
export enum Int {
  Clock = 10,
  /** A timer's slot, an advance's number, or what a step came to. */
  Item,
  Mode,
  Detail,
  /** Where the thread's loop stands: see `Turn` in the core. */
  HasPolled,
  OwnImmediates,
  RuntimeWork,
  Workers,
  /** Whether some copy of the package is counting those. */
  CountsWorkers,
  /** What the loop waits for, when a step asks: see `Waits` in the core. */
  Connects,
  Writes,
  Immediates,
  Children,
  /** Arming and cancelling are queued here, and carried out before the next call of any kind. */
  EditedClock,
  EditCount,
  /** For each: a slot, a delay in milliseconds or -1 to cancel, and a class. */
  Edits,
}

export enum Limit {
  Edits = 256,
}

export enum Class {
  Immediate,
  Ordinary,
  Idle,
}

export enum Goal {
  /** A length of time to which nested advances add, and which may pass the end of the timeline. */
  Tick,
  /** A tick in which the timers on the way all fire at the end, in the order of their arming. */
  Jump,
  By,
  To,
  Suspend,
  /** The time is the limit, or NaN for none. */
  Until,
  Skip,
  /** Fire timers until dropped. */
  Drain,
  /** Let work finish, and fire nothing. */
  Settle,
  /** Ask spawned programs to end, and skip until they have. */
  Close,
}

/** What JavaScript may say with a step. */
export enum Flag {
  /** Whether the loop's work holds time. The next three matter only then. */
  WatchesLoop = 1,
  HasFakeImmediates = 2,
  Skips = 4,
  IsShared = 8,
  MainTaskWoke = 16,
}

/** What a step comes to. Anything from 0 up is the slot of a timer to fire. */
export enum Step {
  Done = -1,
  Settle = -2,
  Wait = -3,
  Check = -4,
  /** Turn the loop, even if that has just been done. */
  Turn = -5,
}
