//! The part of tickline that never allocates, so that the preload can use it inside a signal
//! handler or an allocator's start-up.

#![no_std]

#[cfg(test)]
extern crate std;

pub mod page;
pub mod program;
pub mod rng;
pub mod spin;
pub mod time;
pub mod wall;
