//! What a process leaves when it is killed or stopped at the worst moment, set up by hand.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use tickline::shared::{Directory, Founding};
use tickline::{Error, Scheduler};
use tickline_model::page::{Entrant, Identity, Seat, WRITER_LOCK_FILE};

use super::*;

fn lasting(live: bool) -> Directory {
    let founding = Founding {
        live,
        lasting: true,
        ..Founding::default()
    };
    Directory::create(&founding).unwrap()
}

/// Starts an actor, and waits until it has published a deadline and gone to sleep.
fn sleeper(timeline: &Directory, act: &str) -> Child {
    let mut command = actor(act);
    command.envs(timeline.launch("api", None).unwrap().env);
    let child = command.stderr(Stdio::piped()).spawn().unwrap();
    while (timeline.page().slots().iter()).all(|slot| slot.armed().is_none()) {
        thread::yield_now();
    }
    tickline::os::sleep(Duration::from_millis(20));
    child
}

/// As a writer does that is killed before it wakes anyone.
fn jump_and_tell_nobody(timeline: &Directory) {
    assert!(timeline.page().walls.set_date(0, 0, HOUR_NS.into()));
}

#[test]
fn the_advancer_tells_of_a_fault_whose_writer_was_killed() {
    let stage = Stage::new();
    let mut child = sleeper(stage.timeline.directory(), "sleep-until-one-oclock");
    stage.advance_to(0).unwrap();
    jump_and_tell_nobody(stage.timeline.directory());
    stage.advance_to(2 * HOUR_NS).unwrap();
    assert_eq!(line(&mut child), "0");
}

#[test]
fn on_a_live_timeline_a_wait_for_a_date_finds_such_a_fault_itself() {
    let clock = Scheduler::new_live(0).unwrap();
    let timeline = clock.share().unwrap();
    let mut child = sleeper(timeline.directory(), "sleep-until-one-oclock");
    jump_and_tell_nobody(timeline.directory());
    assert!(line(&mut child).parse::<i64>().unwrap() < HOUR_NS);
}

#[test]
fn a_close_that_was_cut_short_ends_waits_and_frees_the_name() {
    let timeline = lasting(false);
    let child = sleeper(&timeline, "sleep");
    timeline.page().close(drop);
    let said = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    assert!(said.contains("has been closed"), "{said}");
    assert!(!Directory::names().unwrap().contains(&timeline.name()));
}

#[test]
fn a_writer_that_keeps_the_lock_is_named_at_the_stall_limit() {
    let stage = Stage::new();
    let wall = stage.clock.wall("db").unwrap();
    let lock = File::open(stage.timeline.path().join(WRITER_LOCK_FILE)).unwrap();
    // SAFETY: the descriptor is open.
    assert_eq!(unsafe { libc::flock(lock.as_raw_fd(), libc::LOCK_EX) }, 0);
    stage.clock.set_stall_limit(Duration::from_millis(20));
    let named = format!("pid {} began to", std::process::id());
    assert!(matches!(wall.jump(1), Err(Error::Stalled(why)) if why.contains(&named)));
    // SAFETY: as above.
    unsafe { libc::flock(lock.as_raw_fd(), libc::LOCK_UN) };
    assert_eq!((wall.jump(2), wall.now_ns()), (Ok(()), 2));
}

#[test]
fn a_dead_process_that_had_a_participants_pid_takes_nothing_of_its() {
    let stage = Stage::new();
    let timeline = stage.timeline.directory();
    let (mut child, page) = (sleeper(timeline, "sleep"), timeline.page());
    let identity = Identity::new(child.id() as i32, 0);
    let entrant = Entrant {
        identity,
        seat: Seat::default(),
        is_preloaded: false,
    };
    page.take_role(identity, |_| true).unwrap();
    // A full page is cleared of the dead.
    while page.claim_member(identity, entrant).is_some() {}
    drop(Scheduler::attach_to(stage.timeline.path(), "").unwrap());
    stage.advance_to(HOUR_NS).unwrap();
    assert_eq!(line(&mut child), SECOND_NS.to_string());
}

#[test]
fn a_clock_that_is_dropped_while_it_skips_gives_up_the_role() {
    let stage = Stage::new();
    let attached = Scheduler::attach_to(stage.timeline.path(), "").unwrap();
    attached.set_skip(true).unwrap();
    drop(attached);
    while stage.timeline.status().advancer_pid.is_some() {
        thread::yield_now();
    }
    stage.advance_to(HOUR_NS).unwrap();
}

#[test]
fn a_timeline_from_before_a_restart_is_refused_and_can_be_removed() {
    let timeline = lasting(true);
    timeline.page().header.boot.fetch_add(1, Relaxed);
    let linked = Scheduler::attach_to(timeline.name(), "").unwrap_err();
    let launch = timeline.launch("", Some("".as_ref())).unwrap();
    let preloaded = Command::new("true").envs(launch.env).output().unwrap();
    for refusal in [linked.to_string().into_bytes(), preloaded.stderr] {
        let refusal = String::from_utf8(refusal).unwrap();
        assert!(refusal.contains("machine last started"), "{refusal}");
    }
    assert_eq!(Directory::discard(&timeline.name()), Ok(true));
}

#[test]
fn close_ends_nothing_that_is_older_than_the_timeline_whatever_the_page_says() {
    let mut stranger = Command::new("sleep").arg("1d").spawn().unwrap();
    // The kernel gives a process's start in hundredths of a second.
    tickline::os::sleep(Duration::from_millis(30));
    let stage = Stage::new();
    let launch = stage.timeline.prepare(LINKED, "".as_ref()).unwrap();
    let directory = stage.timeline.directory();
    directory.enter(stranger.id(), &launch).unwrap();
    stage.timeline.adopt(stranger.id(), launch.rank());
    stage.timeline.close();
    signal(&stranger, libc::SIGUSR1);
    assert_eq!(stranger.wait().unwrap().signal(), Some(libc::SIGUSR1));
}
