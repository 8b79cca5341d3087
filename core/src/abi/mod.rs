//! The C handle.
