//! Catching signals, passing them on, and ending as a program did.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitCode, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use libc::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH, c_int};
use rustix::process::{Pid, PidfdFlags, Resource, Rlimit, Signal};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

const PASSED_ON: [c_int; 8] = [
    SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH,
];

/// Notes the arrival of a signal, in place of its usual effect.
pub struct Caught(Arc<AtomicUsize>);

impl Caught {
    pub fn any_of(signals: impl IntoIterator<Item = c_int>) -> io::Result<Self> {
        let last = Arc::default();
        for signal in signals {
            signal_hook::flag::register_usize(signal, Arc::clone(&last), signal as usize)?;
        }
        Ok(Self(last))
    }

    /// Ctrl-C, and the other ways of being asked to stop.
    pub fn interruptions() -> io::Result<Self> {
        Self::any_of([SIGINT, SIGTERM, SIGHUP].into_iter().filter(is_heeded))
    }

    /// The last signal to arrive since this was last asked.
    pub fn take(&self) -> Option<c_int> {
        Some(self.0.swap(0, SeqCst) as c_int).filter(|&signal| signal != 0)
    }
}

/// Holds signals from before a program is started, so that none is lost.
pub struct Forwarder(SignalsInfo<WithRawSiginfo>);

impl Forwarder {
    pub fn new() -> io::Result<Self> {
        SignalsInfo::new(PASSED_ON.into_iter().filter(is_heeded)).map(Self)
    }

    pub fn forward_to(mut self, child: &Child) -> io::Result<()> {
        let process = rustix::process::pidfd_open(Pid::from_child(child), PidfdFlags::empty())?;
        // rustix cannot give the id 0, of a session whose leader is outside our container.
        // SAFETY: both take plain integers, and only read.
        let leads_session = unsafe { libc::getsid(0) == libc::getpid() };
        std::thread::Builder::new().spawn(move || {
            for info in self.0.forever() {
                // A terminal signals the whole process group, so the program has had it already.
                // Only its hang-up goes to the session's leader alone.
                let is_ours_alone = info.si_signo == SIGHUP && leads_session;
                let signal = Signal::from_named_raw(info.si_signo);
                if let Some(signal) =
                    signal.filter(|_| info.si_code != libc::SI_KERNEL || is_ours_alone)
                {
                    // If the program has just ended, so does this command.
                    let _ = rustix::process::pidfd_send_signal(&process, signal);
                }
            }
        })?;
        Ok(())
    }
}

/// A signal that is ignored, as under `nohup`, must stay so here and in the program.
fn is_heeded(signal: &c_int) -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and with no new action the call only fills it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(*signal, std::ptr::null(), &mut action);
        action.sa_sigaction != libc::SIG_IGN
    }
}

/// Ends this process by `signal`, so that a shell's loop stops as it would have.
pub fn die_of(signal: c_int) -> ! {
    // A core of this process would only hide the program's.
    let none = Rlimit {
        current: Some(0),
        maximum: Some(0),
    };
    let _ = rustix::process::setrlimit(Resource::Core, none);
    // SAFETY: both take plain integers, and the default action runs no code of ours.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    std::process::exit(128 + signal)
}

/// Ends this process as a program has ended.
pub fn end_as(status: ExitStatus) -> ExitCode {
    match status.signal() {
        Some(signal) => die_of(signal),
        None => ExitCode::from(status.code().unwrap_or_default() as u8),
    }
}
