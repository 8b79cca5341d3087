//! `tickline._native`: the core's clocks for Python, and the hooks that put the interpreter on one.
//!
//! The public classes are in the `tickline` package beside this folder.

#[cfg(not(unix))]
compile_error!("tickline's Python package needs Linux or another Unix");

mod advance;
mod alarm;
mod block;
mod callback;
mod calls;
mod capsule;
mod claim;
mod clock;
mod convert;
mod errors;
mod event_loop;
mod gil_cell;
mod hooks;
mod installed;
mod installing;
mod journey;
mod mailbox;
mod modules;
mod monotonic;
mod processes;
mod real_time;
mod recording;
mod rng;
mod runner;
mod threads;
mod timeline;
mod trip;
mod wait;
mod waiter;
mod wall;

use pyo3::prelude::*;

#[pymodule(gil_used = true)]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        advance::Advance,
        block::Block,
        claim::{Claim, await_process, await_start, note_exchange},
        clock::{
            Scheduler, can_share, format_date, format_duration, next_tick_ns, stall_limit_under,
        },
        convert::{date_ns, signed_ns, span_ns},
        event_loop::{Engine, Handle},
        hooks::{elapsed::valid_seconds, layout::poll_registrations, site::original, turn_guards},
        installed::{installed_clock, is_on_a_clock, is_travelling},
        journey::Journey,
        mailbox::Mailbox,
        processes::{has_children, watch_process, watch_signals},
        real_time::{RealTime, is_off_the_clock},
        recording::{
            Recorder, Replayer, body_patience, hooks::hold_recording_hooks, recorded_events,
        },
        rng::Rng,
        threads::{Starting, adopt_waiting_threads, name_this_thread},
        timeline::{Launch, Timeline, set_preload_path},
        trip::Trip,
        wait::{deadline_after, wait_ready},
        wall::Wall,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const MOST_TURNS_TO_SETTLE: u32 = tickline::MOST_TURNS_TO_SETTLE;

    #[pymodule_export]
    const LONGEST_POLL: f64 = tickline::LONGEST_POLL.as_secs_f64();

    #[pymodule_export]
    const MOST_HELD_RESPONSE_BYTES: usize = tickline::recording::http::MOST_HELD_RESPONSE_BYTES;

    #[pymodule_init]
    fn init(py: Python<'_>) {
        // A test may have mocked `time` by its first block. A refusal comes again at that block.
        let _ = crate::hooks::bind_reads(py);
        let _ = crate::hooks::bind_sleep(py);
    }
}
