//! libtickline: the C ABI. Each function finds the handle's table and calls through it.
//!
//! Doc comments here are written for the C reader, and become `tickline.h`.
#![allow(non_camel_case_types)]
#![allow(
    clippy::missing_safety_doc,
    reason = "one rule holds for all: a pointer is NULL or valid"
)]

#[macro_use]
mod forward;

pub mod clock;

pub mod timer;

pub mod advance;

pub mod wall;

pub mod share;

pub mod rng;

pub mod record;
