//! What processes and threads have said about themselves: holds, awaited answers and spins.

use std::sync::atomic::Ordering::SeqCst;

use crate::census::{Finding, Scope, Subject};
use crate::driver::Observation;

#[derive(Debug, Default)]
pub struct Reports {
    /// Threads that have reported a spin at `spins_now_ns`, and their streaks.
    pub spins: Vec<(i32, u32)>,
    spins_now_ns: i64,
}

impl Reports {
    pub fn read(&mut self, scope: &Scope<'_>) -> Finding {
        let is_new_instant =
            std::mem::replace(&mut self.spins_now_ns, scope.now_ns) != scope.now_ns;
        let are_old = is_new_instant || scope.is_first;
        if are_old {
            self.spins.clear();
        }
        let mut spins: Vec<_> = scope
            .threads
            .iter()
            .filter_map(|t| Some((t.tid, t.spin_streak?)))
            .collect();
        let mut finding = Finding::IDLE;
        let members = scope.sharing.iter().flat_map(|sharing| {
            let members = sharing.page.members().iter().enumerate();
            members.filter(|(index, member)| *index != sharing.own_member && member.pid() != 0)
        });
        for (_, member) in members {
            let pid = member.pid();
            if member.spin_tid.load(SeqCst) != 0 {
                let spin = (
                    member.spin_tid.swap(0, SeqCst),
                    member.spin_streak.load(SeqCst),
                );
                spins.extend(Some(spin).filter(|_| !are_old));
            }
            let subject = || Subject::Thread { pid, tid: pid };
            let is_alive = || member.identity().is_some_and(super::roll::is_alive);
            if member.holds.load(SeqCst) > 0 && is_alive() {
                finding.merge(Finding::new(Observation::Held, subject(), "has had a hold"));
            } else if member.awaited.load(SeqCst) > 0 && is_alive() {
                let awaiting = Observation::Awaiting {
                    since_ns: member.awaited_since_ns.load(SeqCst),
                };
                finding.merge(Finding::new(
                    awaiting,
                    subject(),
                    "has been waiting for an answer from outside",
                ));
            }
        }
        self.spins
            .retain(|old| spins.iter().all(|new| new.0 != old.0));
        self.spins.append(&mut spins);
        finding
    }
}
