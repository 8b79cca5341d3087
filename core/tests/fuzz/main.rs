//! Seeded random input for every parser that the core has. `make stress` runs many more rounds.

mod mutation;
mod programs;
#[cfg(feature = "recording")]
mod recordings;
#[cfg(feature = "recording")]
mod secrets;
mod texts;
