//! tickline's preload library as bytes. Cargo installs nothing beside a program, so the program
//! carries the library, and writes it out when it first spawns something.
#![no_std]

/// `libtickline_preload.so`, or nothing on a platform that has no preload.
pub static IMAGE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/image"));
