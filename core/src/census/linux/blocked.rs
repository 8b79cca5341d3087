//! What the call that a thread sleeps in means for time.

use super::connections::Side;
use super::roll::leads_to_timeline;
use super::thread::{Call, Thread, children_of};
use crate::census::{Finding, Scope, Subject};
use crate::driver::{Manner, Observation};
use crate::os::procfs::{self, Descriptor, DescriptorKind};
use crate::os::real_ns;
use crate::os::socket_diag::SocketDiag;

/// The descriptor that `thread` is blocked on, if it is blocked on just one.
pub fn descriptor_number(thread: &Thread) -> Option<i32> {
    match thread.call {
        Call::Read { fd } | Call::Write { fd } => Some(fd),
        Call::PollOne { address } => procfs::peek(thread.pid, address).map(i32::from_ne_bytes),
        _ => None,
    }
}

/// `None` means that the call will not matter however long it lasts.
pub fn judge_wait_for_child(
    thread: &Thread,
    child: Option<i32>,
    scope: &Scope<'_>,
) -> Option<Finding> {
    let children = child.map_or_else(|| children_of(thread.pid), |pid| vec![pid]);
    let on_timeline = |sharing| {
        children
            .iter()
            .any(|&child| leads_to_timeline(child, sharing))
    };
    let doing = "has been waiting for a child that is not on the timeline";
    (!scope.sharing.is_some_and(on_timeline)).then(|| awaiting(thread, doing))
}

/// `None` means that the call will not matter however long it lasts. TCP is left to
/// `connections`, which sees event loops too.
pub fn judge_descriptor(
    thread: &Thread,
    descriptor: Descriptor,
    scope: &Scope<'_>,
    diag: Option<&mut SocketDiag>,
    other_end: impl Fn(u64) -> Side,
) -> Option<Finding> {
    let writes = matches!(thread.call, Call::Write { .. });
    let (side, peer) = match descriptor.kind {
        DescriptorKind::Terminal if writes => (Side::Outside, None),
        DescriptorKind::Terminal => {
            return Some(Finding::new(
                Observation::Held,
                subject(thread),
                "has been reading from a terminal",
            ));
        }
        DescriptorKind::Pipe if writes => (other_end(descriptor.inode), None),
        DescriptorKind::Socket => {
            let diag = diag?;
            let peer_inode = diag.unix(descriptor.inode)?.peer_inode;
            (other_end(peer_inode), diag.unix(peer_inode))
        }
        _ => return None,
    };
    let unserved = |doing| Some(Finding::new(Observation::Unserved, subject(thread), doing));
    let asks_a_server = peer.is_some_and(|peer| peer.is_named);
    let is_unread = peer.is_some_and(|peer| peer.unread_bytes > 0);
    match side {
        Side::Advancer if writes => unserved("has been blocked writing to this process"),
        Side::Advancer if asks_a_server && is_unread && scope.manner == Manner::Sync => {
            unserved("has sent this process a request")
        }
        Side::Outside if writes => {
            Some(awaiting(thread, "has been blocked writing to the outside"))
        }
        Side::Outside if asks_a_server && real_ns() - thread.since_ns < scope.stall_limit_ns => {
            Some(awaiting(
                thread,
                "has been waiting for an answer from outside",
            ))
        }
        _ => None,
    }
}

pub fn subject(thread: &Thread) -> Subject {
    Subject::Thread {
        pid: thread.pid,
        tid: thread.tid,
    }
}

fn awaiting(thread: &Thread, doing: &'static str) -> Finding {
    Finding::new(
        Observation::Awaiting {
            since_ns: thread.since_ns,
        },
        subject(thread),
        doing,
    )
}
