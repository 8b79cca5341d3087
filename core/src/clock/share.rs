//! Opening a clock to other processes, and joining one that another process has opened.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use tickline_model::page::{HOST_VARIABLE, RANK_VARIABLE, Seat, TIMELINE_VARIABLE};

use super::scheduler::{Kind, Scheduler};
use super::state::State;
use super::status::Status;
use crate::error::{Error, Result};
use crate::shared::{self, Directory, Exit, Founding, Launch, Link, Programs};

/// How to share a clock.
#[derive(Clone, Debug, Default)]
pub struct ShareOptions<'a> {
    /// The timeline's name, or `None` for one made up.
    pub name: Option<&'a str>,
}

/// How to put a program on a timeline.
#[derive(Clone, Copy, Debug)]
pub struct SpawnOptions<'a> {
    /// The host whose wall it reads. Empty is the common wall.
    pub host: &'a str,
    /// Whether its libc calls are put on the timeline too. A program that calls `attach` works
    /// either way.
    pub preload: bool,
}

impl<'a> From<&'a str> for SpawnOptions<'a> {
    /// On that host, with the preload.
    fn from(host: &'a str) -> Self {
        Self {
            host,
            preload: true,
        }
    }
}

/// A clock that other processes can join. Dropping it kills what it spawned and, if it came from
/// `share`, removes the timeline; [`Self::close`] first asks politely.
#[derive(Debug)]
pub struct SharedTimeline {
    pub(super) scheduler: Scheduler,
    pub(super) link: Arc<Link>,
    pub(super) programs: Arc<Programs>,
    pub(super) pid: u32,
}

impl Scheduler {
    /// The timeline that `TICKLINE_TIMELINE` names, on the host that `TICKLINE_HOST` names; or the
    /// system clock, if there is none. Fails if that timeline cannot be reached.
    pub fn attach() -> Result<Self> {
        let Some(timeline) = std::env::var_os(TIMELINE_VARIABLE).filter(|name| !name.is_empty())
        else {
            return Ok(Self::system());
        };
        let host = std::env::var_os(HOST_VARIABLE).unwrap_or_default();
        let rank = std::env::var(RANK_VARIABLE)
            .ok()
            .and_then(|rank| rank.parse().ok());
        Self::join(Directory::open(&timeline)?, &host.to_string_lossy(), rank)
    }

    /// Joins the timeline with this name or path, as `host`.
    pub fn attach_to(timeline: impl AsRef<OsStr>, host: &str) -> Result<Self> {
        Self::join(Directory::open(timeline.as_ref())?, host, None)
    }

    fn join(directory: Directory, host: &str, rank: Option<u32>) -> Result<Self> {
        let seat = match rank {
            Some(rank) => Seat {
                host: directory.host_index(host)?,
                rank,
            },
            None => directory.new_seat(host)?,
        };
        let link = Link::join(directory, seat)?;
        let scheduler = Self::new(Kind::Attached, link.now_ns());
        let mut state = scheduler.lock();
        state.seed = link.page().header.seed.load(SeqCst);
        scheduler.set_link(&mut state, Some(Arc::new(link)));
        state.check_not_lost()?;
        drop(state);
        Ok(scheduler)
    }

    pub(super) fn set_link(&self, state: &mut State, link: Option<Arc<Link>>) {
        (state.published, state.skips_in_background) = (None, false);
        state.roles.forget_page_role();
        state.link.clone_from(&link);
        // Readers must find the link for as long as they are sent to it.
        if link.is_some() {
            self.inner.link.store(link);
            state.is_watched = true;
            state.publish_claims();
            self.route_reads(state);
            self.start_pump(state);
        } else {
            self.route_reads(state);
            self.inner.link.store(None);
        }
    }

    /// Opens this virtual clock to other processes. Fails where [`can_share`](crate::can_share) is false.
    pub fn share(&self) -> Result<SharedTimeline> {
        self.share_with(&ShareOptions::default())
    }

    /// [`Self::share`], with options.
    pub fn share_with(&self, options: &ShareOptions<'_>) -> Result<SharedTimeline> {
        let mut state = self.lock();
        if self.kind() != Kind::Virtual {
            return Err(Error::Unsupported(
                "only a virtual clock can be shared, not a system or an attached one".into(),
            ));
        }
        if let Some(link) = &state.link {
            return Err(Error::InvalidInput(format!(
                "the clock is shared already, as timeline {:?}",
                link.directory.name()
            )));
        }
        let directory = Directory::create(&Founding {
            name: options.name,
            now_ns: state.timeline.now_ns(),
            seed: state.seed,
            live: self.inner.live_offset_ns.is_some(),
            walls: state.walls.clone(),
            ..Founding::default()
        })?;
        // A live clock has gone on while the page was made, and must not go back.
        let header = &directory.page().header;
        if let Some(start_ns) = self.live_ns(|| header.start_monotonic_ns.load(SeqCst)) {
            header.start_ns.store(start_ns, SeqCst);
        }
        let link = Link::join(directory.clone(), Seat::default())
            .inspect_err(|_| directory.remove_files())?;
        self.set_link(&mut state, Some(Arc::new(link)));
        self.put_under_watchdog(&mut state);
        let timeline = self.launcher(&mut state);
        let role = if state.roles.is_taken() {
            state.take_page_role()
        } else {
            Ok(())
        };
        let started = role
            .and(self.skip_in_background(&mut state))
            .and(state.check_not_lost());
        self.unlock(state);
        started.and(timeline)
    }

    /// For an attached clock: a handle that spawns programs on its timeline. Closing that handle
    /// ends those programs and leaves the timeline.
    pub fn timeline(&self) -> Result<SharedTimeline> {
        match self.kind() {
            Kind::Attached => self.launcher(&mut self.lock()),
            _ => Err(Error::Unsupported(
                "this clock is not attached to a timeline".into(),
            )),
        }
    }

    fn launcher(&self, state: &mut State) -> Result<SharedTimeline> {
        state.check_not_lost()?;
        let link = state
            .link
            .clone()
            .expect("a clock is linked until it is lost or closed");
        let programs = state.programs.get_or_insert_default().clone();
        Ok(SharedTimeline {
            scheduler: self.clone(),
            link,
            programs,
            pid: std::process::id(),
        })
    }
}

impl SharedTimeline {
    /// The timeline's name.
    pub fn name(&self) -> String {
        self.link.directory.name()
    }

    /// The timeline's directory.
    pub fn path(&self) -> &Path {
        self.link.directory.path()
    }

    /// The timeline's files.
    pub fn directory(&self) -> &Directory {
        &self.link.directory
    }

    /// The clock that is shared.
    pub fn scheduler(&self) -> &Scheduler {
        &self.scheduler
    }

    /// Who is on the timeline, and what holds time.
    pub fn status(&self) -> Status {
        self.scheduler.status()
    }

    /// The variables that put a program on the timeline, for some other launcher.
    pub fn env<'a>(
        &self,
        options: impl Into<SpawnOptions<'a>>,
    ) -> Result<Vec<(OsString, OsString)>> {
        let inherited = std::env::var_os("LD_PRELOAD").unwrap_or_default();
        Ok(self.prepare(options.into(), &inherited)?.env)
    }

    /// For a binding's `spawn`: what to start one program with. `ld_preload` is the `LD_PRELOAD`
    /// that it would otherwise have. With the preload, call [`shared::check_program`] first. Follow it with [`Self::spawned`].
    pub fn prepare(&self, options: SpawnOptions<'_>, ld_preload: &OsStr) -> Result<Launch> {
        if self.is_closed() {
            return Err(Error::TimelineLost(format!(
                "timeline {:?} has been closed",
                self.name()
            )));
        }
        (self.link.directory).launch(options.host, options.preload.then_some(ld_preload))
    }

    /// Says that `program` has been started, as `pid`. It holds time while it starts, its failure
    /// ends an advance-until, and `close` ends it.
    pub fn spawned(&self, launch: &Launch, pid: u32, program: &str) -> Result<()> {
        let (pid, host) = (pid as i32, self.link.page().walls.name(launch.seat.host));
        let description = match String::from_utf8_lossy(host.as_bytes()) {
            host if host.is_empty() => format!("{program:?} (pid {pid})"),
            host => format!("{program:?} on host {host:?} (pid {pid})"),
        };
        self.programs.add(pid, launch.seat.rank, description);
        self.link.directory.enter(pid as u32, launch)
    }

    /// Has `close` end a program that another process launched with this rank, and all that it
    /// started, if they are still there.
    pub fn adopt(&self, pid: u32, rank: u32) {
        self.programs.adopt(self.link.page(), pid as i32, rank);
    }

    /// Says how a spawned program ended, for a launcher that reaps its children at once.
    pub fn exited(&self, pid: u32, exit: Exit) {
        self.programs.report_exit(pid as i32, exit);
    }

    /// Starts `command` on the timeline.
    pub fn spawn<'a>(
        &self,
        command: &mut Command,
        options: impl Into<SpawnOptions<'a>>,
    ) -> Result<Child> {
        let given = command.get_envs().find(|(name, _)| *name == "LD_PRELOAD");
        let ld_preload = given.map_or_else(
            || std::env::var_os("LD_PRELOAD"),
            |(_, value)| value.map(Into::into),
        );
        let options = options.into();
        if options.preload {
            shared::check_command(command)?;
        }
        let launch = self.prepare(options, &ld_preload.unwrap_or_default())?;
        let program = command.get_program().to_string_lossy().into_owned();
        // A skipper on another thread must not move time before the child is counted.
        let _starting = self
            .scheduler
            .count_as_running(format!("the start of {program:?}"));
        let child = command.envs(launch.env.iter().cloned()).spawn();
        let child = child.map_err(Error::os(format_args!("start {program:?}")))?;
        self.spawned(&launch, child.id(), &program)?;
        Ok(child)
    }

    /// Whether the timeline has been closed.
    pub fn is_closed(&self) -> bool {
        self.link.page().is_closed()
    }
}
