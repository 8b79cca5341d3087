//! One trace of a whole timeline: every process's timers, and every fault.
//!
//! Whoever moves time compares the page's armed slots with the trace's pending timers first. Time
//! stands still while processes run, so a new slot was armed at the now that it is found at.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;

use super::firing::Next;
use super::link::Link;
use super::platform::Directory;
use crate::error::{Error, Result};
use crate::recording::joint::{self, Joint, Turn};
use crate::recording::{Due, Entry, Event, Redaction, Start, Value};

/// In the timeline's directory: a link to its trace.
const TRACE_LINK: &str = "trace";

/// Host, program and deadline. Pids stay out of a trace, so that two runs can be compared.
type Timer = (String, String, i64);

/// One link's part in its timeline's trace.
#[derive(Debug, Default)]
pub struct Trace(Mutex<Share>);

#[derive(Debug, Default)]
struct Share {
    joint: Option<Joint>,
    has_failed: bool,
    /// The program behind each arming, by its ticket.
    programs: HashMap<u64, String>,
}

impl Directory {
    /// From now on, has the timeline's timers and faults written to `path`, by whichever process
    /// advances it or applies them. The file is finished when the timeline is closed.
    pub fn trace_to(&self, path: &Path) -> Result<()> {
        let (name, traced) = (self.name(), &self.page().header.traced);
        if traced.load(SeqCst) != 0 {
            return Err(Error::InvalidInput(format!(
                "timeline {name:?} is being traced already"
            )));
        }
        let about = Value::map([
            ("timeline", name.into()),
            ("seed", self.page().header.seed.load(SeqCst).into()),
        ]);
        joint::begin(
            path,
            Start {
                time_ns: self.now_ns(),
                about,
                redaction: Redaction::off(),
            },
        )?;
        let linked = path
            .canonicalize()
            .and_then(|path| std::os::unix::fs::symlink(path, self.path().join(TRACE_LINK)));
        linked.map_err(Error::os(format_args!("trace to {}", path.display())))?;
        traced.store(1, SeqCst);
        Ok(())
    }
}

impl Trace {
    /// Call it before now is set to `now_ns`.
    #[inline]
    pub fn leave(&self, link: &Link, now_ns: i64) {
        if is_traced(link) && now_ns != link.now_ns() {
            self.look(link);
        }
    }

    /// Notes what has been armed and cancelled.
    pub fn look(&self, link: &Link) {
        self.write(link, None, |_, _| Ok(()));
    }

    /// Call it before the slot is fired.
    pub fn fire(&self, link: &Link, next: Next) {
        self.write(link, Some(next), |_, _| Ok(()));
    }

    /// The same, for the link's own slot.
    pub fn fire_own(&self, link: &Link) {
        if is_traced(link) {
            let own = link.pending(link.now_ns()).find(|next| next.is_own);
            self.write(link, own, |_, _| Ok(()));
        }
    }

    pub fn fault(&self, link: &Link, host: u32, fault: &crate::wall::Fault) {
        self.write(link, None, |turn, now_ns| {
            turn.append(
                now_ns,
                &host_name(link, host),
                Event::Fault {
                    fault: fault.to_string(),
                },
            )
        });
    }

    pub fn end(&self, link: &Link) {
        self.write(link, None, |turn, _| turn.end());
    }

    /// A failure is said once, and never stops the timeline.
    fn write(
        &self,
        link: &Link,
        firing: Option<Next>,
        then: impl FnOnce(&mut Turn, i64) -> io::Result<()>,
    ) {
        if !is_traced(link) {
            return;
        }
        let mut share = self.0.lock();
        if !share.has_failed
            && let Err(cause) = share.write(link, firing, then)
        {
            share.has_failed = true;
            let name = link.directory.name();
            let _ = writeln!(
                io::stderr(),
                "tickline: the trace of timeline {name:?} has stopped: {cause}"
            );
        }
    }
}

impl Share {
    fn write(
        &mut self,
        link: &Link,
        firing: Option<Next>,
        then: impl FnOnce(&mut Turn, i64) -> io::Result<()>,
    ) -> io::Result<()> {
        let now_ns = link.now_ns();
        let (mut armed, mut fired, mut programs) =
            (BTreeMap::<Timer, usize>::new(), None, HashMap::new());
        for next in link.pending(now_ns) {
            let ticket = next.armed.ticket;
            let program = self
                .programs
                .remove(&ticket)
                .unwrap_or_else(|| program_name(next.pid));
            let timer = (
                host_name(link, next.armed.seat.host),
                program.clone(),
                next.deadline_ns,
            );
            if firing.is_some_and(|firing| firing.armed.ticket == ticket) {
                fired = Some(timer.clone());
            }
            *armed.entry(timer).or_default() += 1;
            programs.insert(ticket, program);
        }
        self.programs = programs;
        let joint = match &mut self.joint {
            Some(joint) => joint,
            none => none.insert(Joint::open(
                &link.directory.path().join(TRACE_LINK).read_link()?,
            )?),
        };
        joint.take_turn(|turn| {
            reconcile(turn, now_ns, armed)?;
            let entry = turn
                .timers
                .values()
                .find(|entry| fired.is_some() && timer_of(entry) == fired);
            if let Some((timer, (host, _, deadline_ns))) =
                entry.map(|entry| entry.sequence).zip(fired)
            {
                turn.append(
                    now_ns,
                    &host,
                    Event::Fire {
                        timer,
                        deadline_ns: Some(deadline_ns),
                    },
                )?;
            }
            then(turn, now_ns)
        })
    }
}

/// Makes the trace's pending timers those that are `armed`.
fn reconcile(turn: &mut Turn, now_ns: i64, mut armed: BTreeMap<Timer, usize>) -> io::Result<()> {
    let mut gone = Vec::new();
    for entry in turn.timers.values() {
        match timer_of(entry).and_then(|timer| armed.get_mut(&timer)) {
            Some(count @ 1..) => *count -= 1,
            _ => gone.push((entry.sequence, entry.host.clone())),
        }
    }
    for (id, host) in gone {
        turn.append(now_ns, &host, Event::Cancel { id })?;
    }
    for ((host, name, deadline_ns), count) in armed {
        for _ in 0..count {
            turn.append(
                now_ns,
                &host,
                Event::Arm {
                    name: name.clone(),
                    due: Due::At(deadline_ns),
                },
            )?;
        }
    }
    Ok(())
}

fn timer_of(entry: &Entry) -> Option<Timer> {
    match &entry.event {
        Event::Arm {
            name,
            due: Due::At(deadline_ns),
        } => Some((entry.host.clone(), name.clone(), *deadline_ns)),
        _ => None,
    }
}

#[inline]
fn is_traced(link: &Link) -> bool {
    link.page().header.traced.load(SeqCst) != 0 && !link.page().is_closed()
}

fn host_name(link: &Link, host: u32) -> String {
    String::from_utf8_lossy(link.page().walls.name(host).as_bytes()).into()
}

fn program_name(pid: i32) -> String {
    let name = std::fs::read(format!("/proc/{pid}/comm")).unwrap_or_default();
    String::from_utf8_lossy(name.trim_ascii_end()).into()
}
