//! What can go wrong, and what tickline says when nothing has failed yet.

use std::fmt::{self, Display};

/// A result whose error is tickline's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. The variant is for programs; the text says what happened, to what, and what to do.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument makes no sense, such as a negative advance.
    #[error("{0}")]
    InvalidInput(String),
    /// A time or a count is past what can be held.
    #[error("{0}")]
    OutOfRange(String),
    /// Another thread or process is the advancer.
    #[error("{0}")]
    AlreadyAdvancing(String),
    /// Something kept time from moving for the stall limit, or would for ever.
    #[error("{0}")]
    Stalled(String),
    /// A participant waits on the advancer, which a synchronous advance cannot serve.
    #[error("{0}")]
    NeedsAsync(String),
    /// An advance-until ran out of time before its condition held.
    #[error("{0}")]
    NotReached(String),
    /// An advance would have taken now past the clock's limit.
    #[error("{0}")]
    PastLimit(String),
    /// A spawned program failed during an advance-until.
    #[error("{0}")]
    ProgramFailed(String),
    /// The shared timeline cannot be reached, was closed, or its owner died.
    #[error("{0}")]
    TimelineLost(String),
    /// This kind of clock, runtime, program or platform cannot do that.
    #[error("{0}")]
    Unsupported(String),
    /// The operating system refused something.
    #[error("{0}")]
    Os(String),
    /// A replayed program did not do what was recorded.
    #[error("{0}")]
    Diverged(String),
    /// A recording is corrupt, cut short or oversized, or is not a recording.
    #[error("{0}")]
    Damaged(String),
}

impl Error {
    /// For `map_err`: an operating-system error, with what was being done.
    pub fn os<E: Display>(doing: impl Display) -> impl FnOnce(E) -> Self {
        move |cause| Self::Os(format!("cannot {doing}: {cause}"))
    }
}

/// Why a [`Notice`] was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NoticeKind {
    /// Something ran for the stall limit, so time now goes at real speed.
    RealSpeed,
    /// An outside answer did not come within the stall limit, so time moves without it.
    Unanswered,
    /// A hold, a terminal or a debugger has held time for the stall limit.
    Held,
    /// Everything has waited on the clock for the stall limit, and nobody advances it.
    Unattended,
    /// Skipping has gone on for the stall limit without waking the main task.
    MainTaskWaits,
    /// A recorder has failed and stopped. The program goes on.
    RecordingFailed,
    /// A replay has handed the program a redacted value.
    Redacted,
    /// Skipping has stopped, because the next timer is past the clock's limit.
    PastLimit,
    /// A preloaded program has made a timed wait without libc, which takes real time.
    RealWait,
}

/// Something that the clock's owner should know, said once. By default it goes to standard error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    /// Why it was given.
    pub kind: NoticeKind,
    /// What to show.
    pub message: String,
}

impl Display for Notice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}
