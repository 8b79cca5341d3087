//! The addon behind tickline's JavaScript package.
//!
//! JavaScript keeps callbacks and runs the firing loop. It knows a clock, a timer and an advance by
//! small numbers, which index tables that belong to its thread.

mod advance;
mod calls;
mod clock;
mod event_loop;
mod follow;
mod hot;
mod lend;
mod protocol;
mod recording;
mod registers;
mod runtime;
mod share;
mod table;
mod timers;
mod values;
mod wall;
