//! What can go wrong.

/// What went wrong, to what, and what to do about it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An argument makes no sense.
    #[error("{0}")]
    InvalidInput(String),
    /// A time or a count is past a limit.
    #[error("{0}")]
    OutOfRange(String),
}

/// A result with tickline's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;
