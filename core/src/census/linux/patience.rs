//! How long time stands still for something from outside that may or may not be coming.
//!
//! To the kernel, an answer that has paused looks like one that is complete. So each is given a
//! while to go on. That while halves whenever it proves to be in vain, which bounds what all of one
//! partner's complete answers can cost, and it covers the pauses that the partner has made before.

use std::collections::HashMap;
use std::net::SocketAddr;

use super::holders::Attention;
use crate::os::real_ns;

/// For a socket that is one of an event loop's, and for one that is read with a timeout.
const FIRST_NS: [i64; 2] = [500_000_000, 2_000_000_000];
const MOST_REMEMBERED: usize = 4096;

/// Whose habits are learnt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Partner {
    At(SocketAddr),
    /// The rest are known only by the process on the timeline that deals with them.
    UnixServerOf(i32),
    UdpServerOf(i32),
    ChildOf(i32),
}

/// More may be coming.
#[derive(Clone, Copy, Debug)]
pub struct Doubt {
    /// The real time of the request, from which the stall limit counts.
    pub asked_ns: i64,
    /// The real time of the last sign of life.
    pub heard_ns: i64,
    /// What the network alone could delay the rest by.
    pub least_ns: i64,
    /// The index in [`FIRST_NS`] under which it has held time, if it has.
    held_as: Option<usize>,
}

impl Doubt {
    pub fn new(asked_ns: i64, heard_ns: i64) -> Self {
        Self {
            asked_ns,
            heard_ns,
            least_ns: 0,
            held_as: None,
        }
    }
}

#[derive(Debug)]
struct Habits {
    trust_ns: [i64; 2],
    longest_pause_ns: i64,
}

#[derive(Debug, Default)]
pub struct Patience(HashMap<Partner, Habits>);

impl Patience {
    fn habits(&mut self, partner: Partner) -> &mut Habits {
        if self.0.len() > MOST_REMEMBERED {
            self.0.clear();
        }
        self.0.entry(partner).or_insert(Habits {
            trust_ns: FIRST_NS,
            longest_pause_ns: 0,
        })
    }

    /// Whether `doubt` holds time now. One that has run out is taken away.
    pub fn lasts(
        &mut self,
        doubt: &mut Option<Doubt>,
        partner: Partner,
        attention: Attention,
        stall_limit_ns: i64,
    ) -> bool {
        let Some(open) = doubt else {
            return false;
        };
        let (habits, kind) = (self.habits(partner), usize::from(attention.is_timed_read));
        let usual_ns = habits.trust_ns[kind].max(2 * habits.longest_pause_ns);
        let (limit_ns, now_ns) = (usual_ns.max(open.least_ns), real_ns());
        if now_ns - open.heard_ns < limit_ns && now_ns - open.asked_ns < stall_limit_ns {
            open.held_as = attention.is_awaited.then_some(kind);
            return attention.is_awaited;
        }
        if let Some(kind) = open.held_as {
            habits.trust_ns[kind] /= 2;
            habits.longest_pause_ns -= habits.longest_pause_ns / 8;
        }
        // A reader with a timeout may yet come, and be more patient.
        let is_spent = open.held_as.is_some() || now_ns - open.heard_ns >= FIRST_NS[1];
        doubt.take_if(|_| is_spent);
        false
    }

    /// More has come.
    pub fn settle(&mut self, doubt: &mut Option<Doubt>, partner: Partner) {
        if let Some(doubt) = doubt.take().filter(|doubt| doubt.held_as.is_some()) {
            let pause_ns = (real_ns() - doubt.heard_ns).min(FIRST_NS[1]);
            let habits = self.habits(partner);
            habits.longest_pause_ns = habits.longest_pause_ns.max(pause_ns);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PARTNER: Partner = Partner::ChildOf(1);
    const MS: i64 = 1_000_000;

    /// Whether an answer that has held time from its last bytes still does `silence_ns` later.
    fn lasts(patience: &mut Patience, silence_ns: i64) -> bool {
        let attention = Attention {
            is_awaited: true,
            ..Attention::default()
        };
        let mut doubt = Some(held(silence_ns));
        patience.lasts(&mut doubt, PARTNER, attention, i64::MAX)
    }

    fn held(silence_ns: i64) -> Doubt {
        let held_as = Some(0);
        let doubt = Doubt::new(real_ns() - silence_ns, real_ns() - silence_ns);
        Doubt { held_as, ..doubt }
    }

    #[test]
    fn each_wait_in_vain_halves_the_next_and_a_real_pause_restores_it() {
        let mut patience = Patience::default();
        for halvings in 0..20 {
            assert!(!lasts(&mut patience, FIRST_NS[0] >> halvings));
        }
        patience.settle(&mut Some(held(2000 * MS)), PARTNER);
        assert!(lasts(&mut patience, 2000 * MS));
        assert!(!lasts(&mut patience, 4000 * MS));
    }
}
