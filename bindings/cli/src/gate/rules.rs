//! The one table of what uses real time. The gate and the linters' configurations all read it.

use super::language::Language;

/// Names that have one replacement. A name is a full path, and covers what is under it.
///
/// - `f()` counts only when it is called with no arguments; `f(_)`, with one.
/// - `Type#method` is a method. Types are not known, so it counts in a file that has a cue.
/// - A JavaScript module starts with `node:`.
pub struct Rule {
    pub names: &'static [&'static str],
    does: &'static str,
    instead: &'static str,
    pub cues: &'static [&'static str],
}

impl Rule {
    pub fn advice(&self) -> String {
        format!("{}; use {}", self.does, self.instead)
    }

    const fn with_cues(self, cues: &'static [&'static str]) -> Self {
        Self { cues, ..self }
    }
}

const READS: &str = "reads the real clock";
const WAITS: &str = "waits on real time";
const ARMS: &str = "arms a real timer";

const fn rule(does: &'static str, instead: &'static str, names: &'static [&'static str]) -> Rule {
    Rule {
        names,
        does,
        instead,
        cues: &[],
    }
}

/// Each name, with its rule.
pub fn names(language: Language) -> impl Iterator<Item = (&'static str, &'static Rule)> {
    let tables: &[&[Rule]] = match language {
        Language::Rust => &[RUST],
        Language::C => &[C],
        Language::Cpp => &[C, CPP],
        Language::Python => &[PYTHON],
        Language::JavaScript { .. } => &[JAVASCRIPT],
    };
    let rules = tables.iter().flat_map(|table| table.iter());
    rules.flat_map(|rule| rule.names.iter().map(move |&name| (name, rule)))
}

#[rustfmt::skip]
const RUST: &[Rule] = &[
    rule(READS, "clock.now_ns()", &[
        "std::time::Instant::now", "tokio::time::Instant::now", "quanta::Instant::now",
        "libc::clock_gettime", "rustix::time::clock_gettime",
    ]),
    rule(READS, "clock.now_ns()", &[
        "std::time::Instant#elapsed", "std::time::SystemTime#elapsed", "tokio::time::Instant#elapsed",
    ]).with_cues(&["Instant", "SystemTime", "UNIX_EPOCH"]),
    rule(READS, "clock.wall_ns()", &[
        "std::time::SystemTime::now", "chrono::Utc::now", "chrono::Local::now", "chrono::Utc::today",
        "chrono::Local::today", "chrono::offset::Utc::now", "chrono::offset::Local::now",
        "chrono::prelude::Utc::now", "chrono::prelude::Local::now", "jiff::Timestamp::now",
        "jiff::Zoned::now", "jiff::ZonedDateTime::now", "time::OffsetDateTime::now_utc",
        "time::OffsetDateTime::now_local", "time::UtcDateTime::now", "libc::gettimeofday", "libc::time",
    ]),
    rule(WAITS, "clock.sleep() or clock.sleep_until()", &[
        "std::thread::sleep", "std::thread::park_timeout", "tokio::time::sleep",
        "tokio::time::sleep_until", "async_std::task::sleep", "async_io::Timer::after",
        "async_io::Timer::at", "smol::Timer::after", "smol::Timer::at", "futures_timer::Delay::new",
        "libc::nanosleep", "libc::sleep", "libc::usleep",
    ]),
    rule(WAITS, "tickline::timeout()", &[
        "tokio::time::timeout", "tokio::time::timeout_at", "async_std::future::timeout",
    ]),
    rule(WAITS, "tickline::timeout()", &[
        "std::sync::Condvar#wait_timeout", "std::sync::Condvar#wait_timeout_while",
        "std::sync::mpsc::Receiver#recv_timeout",
    ]).with_cues(&["Condvar", "mpsc", "Receiver"]),
    rule(ARMS, "tickline::interval()", &[
        "tokio::time::interval", "tokio::time::interval_at", "async_io::Timer::interval",
        "smol::Timer::interval",
    ]),
];

#[rustfmt::skip]
const C: &[Rule] = &[
    rule(READS, "tickline_now_ns()", &[
        "clock_gettime", "mach_absolute_time", "GetTickCount", "GetTickCount64",
        "QueryPerformanceCounter", "uv_now", "uv_hrtime",
    ]),
    rule(READS, "tickline_wall_now()", &[
        "time(_)", "gettimeofday", "timespec_get", "ftime", "GetSystemTime", "GetLocalTime",
        "GetSystemTimeAsFileTime", "GetSystemTimePreciseAsFileTime",
    ]),
    rule(WAITS, "tickline_sleep_until()", &[
        "sleep(_)", "usleep", "nanosleep", "clock_nanosleep", "thrd_sleep", "Sleep(_)", "uv_sleep",
    ]),
    rule(WAITS, "a wait with no limit, ended by tickline_timer_at()", &[
        "pthread_cond_timedwait", "pthread_cond_clockwait", "pthread_mutex_timedlock",
        "sem_timedwait", "sem_clockwait", "cnd_timedwait", "mtx_timedlock", "sigtimedwait",
    ]),
    rule(ARMS, "tickline_timer_at() or tickline_timer_every()", &[
        "alarm(_)", "ualarm", "setitimer", "timer_create", "timerfd_create", "uv_timer_start",
    ]),
];

#[rustfmt::skip]
const CPP: &[Rule] = &[
    rule(READS, "clock.now()", &[
        "std::chrono::steady_clock::now", "std::chrono::high_resolution_clock::now",
    ]),
    rule(READS, "clock.wall_now()", &[
        "std::chrono::system_clock::now", "std::chrono::utc_clock::now", "std::chrono::tai_clock::now",
        "std::chrono::gps_clock::now", "std::chrono::file_clock::now", "std::time(_)",
        "std::timespec_get", "absl::Now",
    ]),
    rule(WAITS, "clock.sleep() or clock.sleep_until()", &[
        "std::this_thread::sleep_for", "std::this_thread::sleep_until", "absl::SleepFor",
    ]),
    rule(WAITS, "a wait with no limit, ended by clock.timer_after()", &[
        "std::condition_variable#wait_for", "std::condition_variable#wait_until",
        "std::timed_mutex#try_lock_for", "std::timed_mutex#try_lock_until",
    ]).with_cues(&[
        "condition_variable", "condition_variable_any", "unique_lock", "future", "future_status",
        "timed_mutex",
    ]),
];

#[rustfmt::skip]
const PYTHON: &[Rule] = &[
    rule(READS, "clock.now_ns()", &[
        "time.monotonic", "time.monotonic_ns", "time.perf_counter", "time.perf_counter_ns",
        "time.clock_gettime", "time.clock_gettime_ns", "timeit.default_timer", "trio.current_time",
        "anyio.current_time",
    ]),
    rule(READS, "clock.wall_ns()", &[
        "time.time", "time.time_ns", "time.gmtime()", "time.localtime()", "time.ctime()",
        "time.asctime()", "time.strftime(_)", "datetime.datetime.now", "datetime.datetime.utcnow",
        "datetime.datetime.today", "datetime.date.today", "arrow.now", "arrow.utcnow", "pendulum.now",
        "django.utils.timezone.now", "pandas.Timestamp.now",
    ]),
    rule(WAITS, "clock.sleep()", &["time.sleep"]),
    rule(WAITS, "clock.sleep_async()", &[
        "asyncio.sleep", "trio.sleep", "trio.sleep_until", "anyio.sleep", "anyio.sleep_until",
    ]),
    rule(ARMS, "clock.call_later()", &[
        "threading.Timer", "signal.alarm", "signal.setitimer", "asyncio.wait_for", "asyncio.timeout",
        "asyncio.timeout_at", "trio.move_on_after", "trio.fail_after", "anyio.move_on_after",
        "anyio.fail_after",
    ]),
];

#[rustfmt::skip]
const JAVASCRIPT: &[Rule] = &[
    rule(READS, "clock.now() or clock.nowNs()", &[
        "performance.now", "process.hrtime", "process.uptime", "node:perf_hooks.performance.now",
        "node:process.hrtime", "node:process.uptime",
    ]),
    rule(READS, "clock.wallNs()", &["Date.now", "Date()", "Temporal.Now"]),
    rule(ARMS, "clock.sleep()", &[
        "setTimeout", "requestAnimationFrame", "AbortSignal.timeout", "node:timers.setTimeout",
        "node:timers.promises.setTimeout", "node:timers/promises.setTimeout",
        "node:timers/promises.scheduler.wait",
    ]),
    rule(ARMS, "clock.interval()", &[
        "setInterval", "node:timers.setInterval", "node:timers.promises.setInterval",
        "node:timers/promises.setInterval",
    ]),
];

/// What JavaScript's globals are also members of.
pub const GLOBAL_OBJECTS: [&str; 4] = ["globalThis", "global", "window", "self"];
