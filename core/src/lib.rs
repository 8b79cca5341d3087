//! One deterministic virtual timeline for a whole system.

mod error;
pub mod text;
pub mod wall;

pub use error::{Error, Result};
