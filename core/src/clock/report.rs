//! The words for what holds time, and for who waits.

use std::sync::atomic::Ordering::SeqCst;

use super::state::State;
use super::timer::Entry;
use crate::census::{Finding, RealWait, Subject};
use crate::driver::Failure;
use crate::error::{Error, NoticeKind};
use crate::text::{format_date, format_duration};

const MOST_WAITERS_NAMED: usize = 8;

impl State {
    pub(super) fn host_of(&self, pid: i32) -> Option<String> {
        let page = self.link.as_ref()?.page();
        let members = page.members().iter().filter(|member| member.pid() == pid);
        let member = members.max_by_key(|member| member.joined.load(SeqCst))?;
        let name = page.walls.name(member.seat().host);
        Some(String::from_utf8_lossy(name.as_bytes()).into_owned()).filter(|name| !name.is_empty())
    }

    fn name_process(&self, pid: i32, detail: &str) -> String {
        match self.host_of(pid) {
            Some(host) => format!("host {host:?} (pid {pid}{detail})"),
            None => format!("{:?} (pid {pid}{detail})", kernel_name(pid, pid)),
        }
    }

    fn name_thread(&self, pid: i32, tid: i32) -> String {
        if pid != std::process::id() as i32 {
            return self.name_process(pid, &format!(", thread {:?}", kernel_name(pid, tid)));
        }
        let mut threads = self.roster.iter().map(|enrolled| &enrolled.thread);
        let given = threads
            .find(|thread| thread.tid() == tid)
            .and_then(|thread| thread.name());
        format!(
            "thread {:?} (id {tid})",
            given.unwrap_or_else(|| kernel_name(pid, tid))
        )
    }

    /// Such as `host "api" (pid 4121, thread "worker-2") has been running`.
    pub(super) fn describe(&self, finding: &Finding) -> String {
        let subject = match &finding.subject {
            Subject::Nothing => "everything".into(),
            Subject::Named(name) => name.clone(),
            &Subject::Thread { pid, tid } => self.name_thread(pid, tid),
            &Subject::Connection { pid, remote } => {
                self.name_process(pid, &format!(", connected to {remote}"))
            }
        };
        format!("{subject} {}", finding.doing)
    }

    fn describe_next_timer(&mut self) -> String {
        let now_ns = self.timeline.now_ns();
        let remote = self
            .link
            .as_ref()
            .and_then(|link| link.next(now_ns))
            .filter(|next| !next.is_own);
        let (deadline_ns, whose) = match (remote, self.timeline.peek()) {
            (Some(next), _) => (
                next.deadline_ns,
                format!("a timer in {}", self.name_process(next.pid, "")),
            ),
            (None, Some(due)) => (
                due.deadline_ns,
                match self.timeline.get_mut(due.id) {
                    Some(&mut Entry::Thread(key)) => {
                        let tid = self
                            .roster
                            .get_mut(key)
                            .map_or(0, |enrolled| enrolled.thread.tid());
                        format!(
                            "the wait of {}",
                            self.name_thread(std::process::id() as i32, tid)
                        )
                    }
                    Some(Entry::Task(_)) => "a task's sleep".into(),
                    _ => "a callback".into(),
                },
            ),
            (None, None) => return "no timer is pending".into(),
        };
        let left = format_duration(i128::from(deadline_ns) - i128::from(now_ns));
        format!(
            "next is {whose}, due in {left} at {}",
            format_date(deadline_ns.into())
        )
    }

    /// The threads that wait on the clock, and the timer that is next.
    pub(super) fn describe_waiters(&mut self) -> String {
        let waiters = self.roster.iter().filter(|enrolled| enrolled.waits());
        let names = waiters
            .map(|enrolled| self.name_thread(std::process::id() as i32, enrolled.thread.tid()));
        let mut names: Vec<String> = names.take(MOST_WAITERS_NAMED + 1).collect();
        names
            .iter_mut()
            .skip(MOST_WAITERS_NAMED)
            .for_each(|last| *last = "and more".into());
        match self.describe_next_timer() {
            next if names.is_empty() => next,
            next => format!("waiting: {}; {next}", names.join(", ")),
        }
    }

    pub(super) fn word_real_wait(&self, wait: RealWait) -> String {
        format!(
            "{} waits in real time, in {}: that call did not pass through the preload, so the timeline cannot end it",
            self.name_thread(wait.pid, wait.tid),
            wait.call
        )
    }

    pub(super) fn word_notice(&mut self, kind: NoticeKind, finding: &Finding) -> String {
        let (what, limit) = (
            self.describe(finding),
            format_duration(self.stall_limit_ns.into()),
        );
        match kind {
            NoticeKind::RecordingFailed | NoticeKind::Redacted => {
                unreachable!("the driver knows nothing of recordings")
            }
            NoticeKind::RealSpeed => {
                format!("{what} for {limit}, so time goes at real speed until all is quiet")
            }
            NoticeKind::Unanswered => format!("{what} for {limit}, so time moves on without it"),
            NoticeKind::RealWait => what,
            NoticeKind::Held => format!("time stands still: {what} for {limit}"),
            NoticeKind::Unattended => {
                format!(
                    "everything has waited for {limit} and nobody advances the clock: {}",
                    self.describe_waiters()
                )
            }
            NoticeKind::PastLimit => format!(
                "time would pass its limit, {}: {}",
                format_date(self.limit_ns.into()),
                self.describe_waiters()
            ),
            NoticeKind::MainTaskWaits => {
                format!(
                    "the main task has not been woken in {limit} of skipping: {}",
                    self.describe_waiters()
                )
            }
        }
    }

    pub(super) fn word_failure(
        &mut self,
        failure: Failure,
        finding: &Finding,
        start_ns: i64,
    ) -> Error {
        let (what, limit) = (
            self.describe(finding),
            format_duration(self.stall_limit_ns.into()),
        );
        match failure {
            Failure::Stalled => Error::Stalled(format!(
                "time cannot advance: {what} for {limit}\nhelp: if it only needs longer, raise the stall limit"
            )),
            Failure::NeedsAsync => Error::NeedsAsync(format!(
                "time cannot advance: {what}, and a synchronous advance cannot serve it\nhelp: use the async form (tickAsync, advance_async, advance_to(..).await), or serve it from another thread"
            )),
            Failure::LimitPassed => {
                let within =
                    format_duration(i128::from(self.timeline.now_ns()) - i128::from(start_ns));
                Error::NotReached(format!(
                    "the condition did not hold within {within}: {}",
                    self.describe_waiters()
                ))
            }
            Failure::NothingLeft => Error::NotReached(format!(
                "the condition cannot come to hold: everything has waited for {limit}, and {}",
                self.describe_waiters()
            )),
        }
    }
}

pub(super) fn kernel_name(_pid: i32, _tid: i32) -> String {
    #[cfg(target_os = "linux")]
    return crate::os::procfs::thread_name(_pid, _tid);
    #[cfg(not(target_os = "linux"))]
    "unnamed".into()
}
