//! A directory of timelines of a test's own.

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

pub const TICKLINE: &str = env!("CARGO_BIN_EXE_tickline");
pub const START: &str = "2030-01-01T00:00:00Z";

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With a timeline `t` that stands at [`START`].
    pub fn with_timeline() -> Self {
        let sandbox = Self::new();
        sandbox.ok(&format!("create t --at {START}"));
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `program`, with the command on its path.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let built = Path::new(TICKLINE).parent().unwrap();
        let preload = built.join("../release/libtickline_preload.so");
        let mut path = OsString::from(built);
        path.extend([":".into(), std::env::var_os("PATH").unwrap()]);
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.0.path()).stdin(Stdio::null());
        command.env("TICKLINE_DIR", self.path("timelines"));
        command.env("TICKLINE_PRELOAD", preload);
        command.env("PATH", path).env("TZ", "UTC");
        command
    }

    /// The command, with `words` split at spaces.
    pub fn command(&self, words: &str) -> Command {
        let mut command = self.program(TICKLINE);
        command.args(words.split(' '));
        command
    }

    /// `run OPTIONS -- bash -c SCRIPT`.
    pub fn script(&self, options: &str, script: &str) -> Command {
        let mut command = self.command(format!("run {options}").trim_end());
        command.args(["--", "bash", "-c", script]);
        command
    }

    /// Starts `script` in the background on timeline `t`, and gives its pid.
    #[track_caller]
    pub fn detach(&self, host: &str, script: &str) -> i32 {
        let options = format!("--timeline t --detach --host {host}");
        stdout(&mut self.script(&options, script)).parse().unwrap()
    }

    #[track_caller]
    pub fn ok(&self, words: &str) -> String {
        stdout(&mut self.command(words))
    }

    #[track_caller]
    pub fn json(&self, words: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{words} --json"))).unwrap()
    }

    #[track_caller]
    pub fn assert_fails(&self, words: &str, status: i32, message: &str) {
        assert_failure(self.command(words).output().unwrap(), status, message);
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let timelines = std::fs::read_dir(self.path("timelines"));
        for timeline in timelines.into_iter().flatten().flatten() {
            let mut remove = self.command("remove --force --stall-limit 100ms");
            let _ = remove.arg(timeline.file_name()).output();
        }
    }
}

/// What a command that succeeds, and says nothing, prints.
#[track_caller]
pub fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
    text(&output.stdout).trim_end().into()
}

#[track_caller]
pub fn assert_failure(output: Output, status: i32, message: &str) {
    let is_said = text(&output.stderr).contains(message) && output.stdout.is_empty();
    assert!(
        output.status.code() == Some(status) && is_said,
        "{output:?}"
    );
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

/// Starts `command`, and waits for its first line.
pub fn start(command: &mut Command) -> (Child, String) {
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    let mut output = BufReader::with_capacity(1, child.stdout.as_mut().unwrap());
    output.read_line(&mut line).unwrap();
    (child, line.trim_end().into())
}

pub fn send(signal: Signal, child: &Child) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

pub fn is_running(pid: i32) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}

#[track_caller]
pub fn wait_until(mut is_true: impl FnMut() -> bool) {
    for _ in 0..6_000 {
        if is_true() {
            return;
        }
        tickline::os::sleep(Duration::from_millis(10));
    }
    panic!("it did not happen within a minute");
}
