//! A shared timeline. JavaScript starts the programs, and says so here.

use std::ffi::OsString;

use napi::bindgen_prelude::External;
use napi_derive::napi;
use tickline::shared::{self, Exit, Launch};
use tickline::{Error, Result, ShareOptions, SharedTimeline, SpawnOptions};

use crate::calls::on_clock;
use crate::values::{Code, guarded};

fn on_timeline<T>(
    id: u32,
    body: impl FnOnce(&SharedTimeline) -> Result<T>,
) -> napi::Result<T, Code> {
    on_clock(id, |clock| match &*clock.timeline.borrow() {
        Some(timeline) => body(timeline),
        None => Err(Error::TimelineLost("the timeline has been closed".into())),
    })
}

#[napi]
pub fn set_preload_path(path: String) {
    shared::set_preload_path(path);
}

#[napi]
pub fn can_share() -> bool {
    tickline::can_share()
}

/// Gives the timeline's name.
#[napi]
pub fn share(id: u32, name: Option<String>, trace: Option<String>) -> napi::Result<String, Code> {
    on_clock(id, |clock| {
        let timeline = clock.scheduler().share_with(&ShareOptions {
            name: name.as_deref(),
        })?;
        if let Some(path) = trace {
            timeline.directory().trace_to(path.as_ref())?;
        }
        let name = timeline.name();
        clock.is_pinned.set(true);
        clock.timeline.replace(Some(timeline));
        Ok(name)
    })
}

#[napi]
pub fn prepare(
    id: u32,
    host: String,
    preload: bool,
    ld_preload: String,
) -> napi::Result<External<Launch>, Code> {
    on_timeline(id, |timeline| {
        let launch = timeline.prepare(
            SpawnOptions {
                host: &host,
                preload,
            },
            ld_preload.as_ref(),
        )?;
        Ok(External::new(launch))
    })
}

#[napi]
pub fn check_program(
    program: String,
    search_path: Option<String>,
    directory: Option<String>,
) -> napi::Result<(), Code> {
    let (search_path, directory) = (search_path.as_deref(), directory.as_deref());
    guarded(|| {
        shared::check_program(
            program.as_ref(),
            search_path.map(AsRef::as_ref),
            directory.map(AsRef::as_ref),
        )
    })
}

#[napi]
pub fn launch_variables(launch: &External<Launch>) -> Vec<(String, String)> {
    let text = |text: &OsString| text.to_string_lossy().into_owned();
    launch
        .env
        .iter()
        .map(|(name, value)| (text(name), text(value)))
        .collect()
}

#[napi]
pub fn spawned(
    id: u32,
    launch: &External<Launch>,
    pid: u32,
    program: String,
) -> napi::Result<(), Code> {
    on_timeline(id, |timeline| timeline.spawned(launch, pid, &program))
}

#[napi]
pub fn exited(id: u32, pid: u32, code: Option<i32>, signal: i32) -> napi::Result<(), Code> {
    on_timeline(id, |timeline| {
        timeline.exited(pid, code.map_or(Exit::Signal(signal), Exit::Code));
        Ok(())
    })
}

#[napi]
pub fn close(id: u32) -> napi::Result<(), Code> {
    on_clock(id, |clock| {
        clock.timeline.take();
        Ok(())
    })
}

#[napi(object, object_from_js = false)]
pub struct Participant {
    pub pid: i32,
    pub program: String,
    pub host: String,
    pub rank: u32,
    pub has_joined: bool,
    pub next_deadline_ns: Option<i128>,
}

#[napi(object, object_from_js = false)]
pub struct Status {
    pub now_ns: i128,
    pub next_deadline_ns: Option<i128>,
    pub held_by: Option<String>,
    pub ran_at_real_speed: bool,
    pub advancer_pid: Option<i32>,
    pub participants: Vec<Participant>,
}

#[napi]
pub fn status(id: u32) -> napi::Result<Status, Code> {
    on_clock(id, |clock| {
        let status = clock.scheduler().status();
        let participants = status
            .participants
            .into_iter()
            .map(|participant| Participant {
                pid: participant.pid,
                program: participant.program,
                host: participant.host,
                rank: participant.rank,
                has_joined: participant.has_joined,
                next_deadline_ns: participant.next_deadline_ns.map(i128::from),
            });
        Ok(Status {
            now_ns: status.now_ns.into(),
            next_deadline_ns: status.next_deadline_ns.map(i128::from),
            held_by: status.held_by,
            ran_at_real_speed: status.ran_at_real_speed,
            advancer_pid: status.advancer_pid,
            participants: participants.collect(),
        })
    })
}
