//! The advancer's role, and now, which only its holder moves.

use super::atomics::{Acquire, Release, meet};
use super::{Identity, Page};

/// How the advancer's role came to its new holder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Succession {
    /// Nobody had it.
    Vacant,
    /// Its holder had died, perhaps between firing a slot and waking it.
    FromTheDead,
}

impl Page {
    /// The process that has the role. It may have died.
    pub fn advancer(&self) -> Option<Identity> {
        self.header.advancer.get()
    }

    /// Takes the role, or gives the living process that has it.
    pub fn take_role(
        &self,
        taker: Identity,
        lives: impl Fn(Identity) -> bool,
    ) -> Result<Succession, Identity> {
        loop {
            let holder = self.advancer();
            if let Some(holder) = holder.filter(|&holder| lives(holder)) {
                return Err(holder);
            }
            if self.header.advancer.replace(holder, taker) {
                return Ok(holder.map_or(Succession::Vacant, |_| Succession::FromTheDead));
            }
        }
    }

    /// Gives the role up. The caller then fires what is overdue: a slot that it does not find
    /// armed has an owner for whom [`Self::is_left_overdue`] holds.
    pub fn give_up_role(&self, holder: Identity) {
        self.header.advancer.clear(holder);
        meet();
    }

    /// For the advancer alone.
    pub fn set_now(&self, now_ns: i64) {
        self.header.now_ns.fetch_max(now_ns, Release);
    }

    /// Whether now has reached an armed deadline with no advancer there to fire it.
    pub fn is_left_overdue(&self, deadline_ns: i64) -> bool {
        self.header.now_ns.load(Acquire) >= deadline_ns && self.advancer().is_none()
    }
}
