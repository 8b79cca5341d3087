//! Shows how far a long advance has come, on a terminal.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tickline::Scheduler;
use tickline::os::real_ns;
use tickline::text::{format_date, format_duration};

const FIRST_DRAW_NS: i64 = 500_000_000;
const REDRAW_NS: i64 = 100_000_000;
const SECOND_NS: i128 = 1_000_000_000;

pub struct Progress {
    bar: ProgressBar,
    start_ns: i64,
    total_ns: u64,
    /// The real time of the next drawing. `None` if nobody would see it.
    draws_at_ns: Option<i64>,
}

impl Progress {
    pub fn new(start_ns: i64, end_ns: i64) -> Self {
        let total_ns = end_ns.abs_diff(start_ns);
        let style = ProgressStyle::with_template("{msg} [{wide_bar}] {percent:>3}%");
        let bar = ProgressBar::with_draw_target(Some(total_ns), ProgressDrawTarget::stderr());
        bar.set_style(style.expect("the template is valid").progress_chars("=> "));
        Self {
            draws_at_ns: (!bar.is_hidden()).then(|| real_ns() + FIRST_DRAW_NS),
            bar,
            start_ns,
            total_ns,
        }
    }

    /// Has the clock's notices printed above the bar, and not through it.
    pub fn make_room_for_notices(&self, clock: &Scheduler) {
        let bar = self.bar.clone();
        clock.on_notice(move |notice| bar.suspend(|| say!("tickline: {notice}")));
    }

    pub fn update(&mut self, clock: &Scheduler) {
        if self.draws_at_ns.is_none_or(|at_ns| real_ns() < at_ns) {
            return;
        }
        self.draws_at_ns = Some(real_ns() + REDRAW_NS);
        let now_ns = clock.now_ns();
        let done_ns = now_ns.abs_diff(self.start_ns);
        let whole = |ns: i128| ns - ns % SECOND_NS;
        self.bar.set_message(format!(
            "{}  {} of {}",
            format_date(whole(now_ns.into())),
            format_duration(whole(done_ns.into())),
            format_duration(self.total_ns.into())
        ));
        self.bar.set_position(done_ns);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
