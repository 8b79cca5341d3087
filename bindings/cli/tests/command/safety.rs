use std::fs::{self, File};
use std::os::unix::fs::{FileExt, PermissionsExt, chown, symlink};
use std::process::Stdio;
use std::time::Duration;

use tickline::Scheduler;
use tickline::wall::MAX_HOSTS;

use crate::sandbox::{Sandbox, assert_failure, text};

const READERS: [&str; 6] = [
    "clock t",
    "status t",
    "logs t",
    "advance t 1s",
    "suspend t 1s",
    "create u --from t",
];

#[track_caller]
fn assert_unreachable(sandbox: &Sandbox, message: &str) {
    READERS
        .iter()
        .for_each(|words| sandbox.assert_fails(words, 2, message));
    sandbox.assert_fails("run --timeline t true", 125, message);
    let listed = sandbox.command("list").output().unwrap();
    assert!(
        listed.status.success() && text(&listed.stderr).contains(message),
        "{listed:?}"
    );
}

#[test]
fn a_name_cannot_lead_out_of_the_directory() {
    let sandbox = Sandbox::with_timeline();
    for name in [
        "../out",
        "timelines/t",
        "..",
        ".",
        ".hidden",
        "a\nb",
        &"x".repeat(65),
    ] {
        for command in ["create", "clock", "remove --force"] {
            sandbox.assert_fails(&format!("{command} {name}"), 2, "cannot name a timeline");
        }
    }
    let outside = sandbox.path("out");
    sandbox.assert_fails(&format!("create {}", outside.display()), 2, "cannot name");
    assert!(!outside.exists());
    let mode = fs::metadata(sandbox.path("timelines/t"))
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o700);
}

#[test]
fn a_link_is_not_followed() {
    let sandbox = Sandbox::with_timeline();
    fs::rename(sandbox.path("timelines/t"), sandbox.path("moved")).unwrap();
    symlink(sandbox.path("moved"), sandbox.path("timelines/t")).unwrap();
    assert_unreachable(&sandbox, "it is a link");
    sandbox.assert_fails("remove t", 2, "it is a link");
}

#[test]
fn remove_leaves_alone_what_is_not_a_timeline() {
    let sandbox = Sandbox::with_timeline();
    let page = sandbox.path("timelines/notes/page");
    fs::create_dir(page.parent().unwrap()).unwrap();
    fs::write(&page, "some words of my own").unwrap();
    sandbox.assert_fails("remove notes", 2, "is not a timeline");
    sandbox.ok(&format!(
        "remove --force notes {}",
        sandbox.path("").display()
    ));
    assert!(page.exists());
}

#[test]
fn another_users_timeline_is_refused() {
    let sandbox = Sandbox::with_timeline();
    if chown(sandbox.path("timelines/t"), Some(65534), None).is_ok() {
        assert_unreachable(&sandbox, "another user owns it");
        let mut by_name = sandbox.script("", "TICKLINE_TIMELINE=t date");
        let output = by_name.output().unwrap();
        assert!(text(&output.stderr).contains("another user"), "{output:?}");
    } else {
        // Only root can give a directory away, but everyone else has one of root's to hand.
        let output = sandbox.command("clock t").env("TICKLINE_DIR", "/").output();
        assert_failure(output.unwrap(), 2, "another user owns it");
    }
}

#[test]
fn a_damaged_timeline_gives_its_cause_and_can_be_removed() {
    type Damage = fn(File) -> std::io::Result<()>;
    let damages: [(Damage, _); 4] = [
        (|page| page.set_len(0), "is damaged"),
        (|page| page.set_len(5_000), "truncated"),
        (
            |page| page.write_all_at(b"SQLite f", 0),
            "is not a timeline",
        ),
        (
            |page| page.write_all_at(&99_u32.to_ne_bytes(), 8),
            "layout 99",
        ),
    ];
    for (damage, message) in damages {
        let sandbox = Sandbox::with_timeline();
        let page = sandbox.path("timelines/t/page");
        damage(File::options().write(true).open(page).unwrap()).unwrap();
        assert_unreachable(&sandbox, message);
        sandbox.ok("remove t");
        sandbox.ok("create t");
    }
}

/// Gives timeline `t` that many hosts, each 1 ns ahead.
fn add_hosts(sandbox: &Sandbox, count: usize) -> Scheduler {
    let clock = Scheduler::attach_to(sandbox.path("timelines/t"), "").unwrap();
    for host in 0..count {
        clock.wall(&*host.to_string()).unwrap().jump(1).unwrap();
    }
    clock
}

#[test]
fn a_writer_killed_at_any_moment_leaves_the_old_state_or_the_new() {
    let sandbox = Sandbox::with_timeline();
    drop(add_hosts(&sandbox, 256));
    let is_faulty = |host: &serde_json::Value| host["offset_ns"] != "0";
    // The wait closes in on the moment of the write, however slow the machine is.
    let mut wait = Duration::from_millis(2);
    for _ in 0..60 {
        sandbox.ok("create copy --from t");
        let mut reset = sandbox.command("clock copy reset");
        let mut writer = reset.stdout(Stdio::null()).spawn().unwrap();
        tickline::os::sleep(wait);
        writer.kill().unwrap();
        writer.wait().unwrap();
        let report = sandbox.json("clock copy drift 0");
        let hosts = report["hosts"].as_array().unwrap();
        match hosts.iter().filter(|host| is_faulty(host)).count() {
            0 => wait = wait * 9 / 10,
            256 => wait = wait * 11 / 10,
            count => panic!("{count} of 256 hosts were left"),
        }
        sandbox.ok("remove copy");
    }
}

#[test]
fn a_host_past_the_limit_is_refused() {
    let sandbox = Sandbox::with_timeline();
    drop(add_hosts(&sandbox, MAX_HOSTS));
    sandbox.assert_fails("clock t jump 1s --host extra", 2, "at most 1024 hosts");
    sandbox.assert_fails(
        "run --timeline t --host extra true",
        125,
        "at most 1024 hosts",
    );
    sandbox.ok("clock t jump 1s --host 1023");
}

#[test]
fn a_process_past_the_limit_is_refused() {
    let sandbox = Sandbox::with_timeline();
    let timeline = tickline::shared::Directory::open(sandbox.path("timelines/t").as_ref()).unwrap();
    let launch = timeline.launch("", None).unwrap();
    let mut sleeper = sandbox.program("sleep").arg("1d").spawn().unwrap();
    let entries = (0..)
        .take_while(|_| timeline.enter(sleeper.id(), &launch).is_ok())
        .count();
    let refusal = sandbox.command("run --timeline t true").output().unwrap();
    sleeper.kill().unwrap();
    sleeper.wait().unwrap();
    // A process can have two entries: its launcher's and its own.
    assert!(entries >= 2 * 1024);
    assert_failure(refusal, 125, "it holds 1024 processes");
    sandbox.ok("run --timeline t true");
}
