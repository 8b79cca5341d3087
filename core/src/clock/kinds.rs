//! The `Clock` trait that programs are written against, and the clocks that implement it.

use std::fmt::Debug;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use super::scheduler::Scheduler;
use super::sleep::Sleep;
use super::timer::When;
use crate::error::Result;
use crate::os;

/// Where a program gets its time. Hold it as `Arc<dyn Clock>`.
pub trait Clock: Send + Sync + Debug {
    /// Nanoseconds since the Unix epoch. It never goes back.
    fn now_ns(&self) -> i64;

    /// The date, in nanoseconds since the Unix epoch. Unlike now, it can be stepped.
    fn wall_ns(&self) -> i128 {
        self.now_ns().into()
    }

    /// Ends when now reaches `deadline_ns`; at once, if it has. A clock of your own makes its
    /// sleeps with [`Sleep::from_future`].
    fn sleep_until(&self, deadline_ns: i64) -> Sleep;

    /// Ends `duration` after this call; never, if that is past the end of time.
    #[inline]
    fn sleep(&self, duration: Duration) -> Sleep {
        match (i128::from(self.now_ns()) + duration.as_nanos() as i128).try_into() {
            Ok(deadline_ns) => self.sleep_until(deadline_ns),
            Err(_) => Sleep::from_future(std::future::pending()),
        }
    }
}

impl Clock for Scheduler {
    #[inline]
    fn now_ns(&self) -> i64 {
        Scheduler::now_ns(self)
    }

    fn wall_ns(&self) -> i128 {
        Scheduler::wall_ns(self)
    }

    #[inline]
    fn sleep_until(&self, deadline_ns: i64) -> Sleep {
        Sleep::on(self.clone(), When::At(deadline_ns))
    }
}

/// Implements `Clock` for a type that dereferences to one.
macro_rules! clock_by_deref {
    ($($header:tt)*) => {
        $($header)* {
            #[inline]
            fn now_ns(&self) -> i64 {
                (**self).now_ns()
            }

            fn wall_ns(&self) -> i128 {
                (**self).wall_ns()
            }

            #[inline]
            fn sleep_until(&self, deadline_ns: i64) -> Sleep {
                (**self).sleep_until(deadline_ns)
            }

            #[inline]
            fn sleep(&self, duration: Duration) -> Sleep {
                (**self).sleep(duration)
            }
        }
    };
}

clock_by_deref!(impl<C: Clock + ?Sized> Clock for &C);
clock_by_deref!(impl<C: Clock + ?Sized> Clock for Arc<C>);
clock_by_deref!(impl Clock for VirtualClock);

/// The machine's time. Now is the date at the process's first read plus the time elapsed since, so
/// it never goes back when the machine's date is stepped; the wall is the machine's date.
#[derive(Clone, Debug)]
pub struct SystemClock(Scheduler);

impl SystemClock {
    /// A system clock. It starts a thread when it is first slept on.
    pub fn new() -> Self {
        Self(Scheduler::system())
    }
}

impl Default for SystemClock {
    fn default() -> Self {
        Self::new()
    }
}

impl Deref for SystemClock {
    type Target = Scheduler;

    fn deref(&self) -> &Scheduler {
        &self.0
    }
}

impl Clock for SystemClock {
    #[inline]
    fn now_ns(&self) -> i64 {
        os::system_now_ns()
    }

    fn wall_ns(&self) -> i128 {
        os::system_wall_ns()
    }

    fn sleep_until(&self, deadline_ns: i64) -> Sleep {
        self.0.sleep_until(deadline_ns)
    }
}

/// A clock that moves only when it is advanced. Clones are the same clock.
///
/// `share`, `wall`, `hold` and the settings are the [`Scheduler`]'s, which this dereferences to.
///
/// ```
/// # use tickline::{Clock, VirtualClock};
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let clock = VirtualClock::new(0);
/// let sleeper = tokio::spawn(clock.sleep_until(5));
/// clock.advance_to(5).await;
/// assert!(sleeper.is_finished());
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct VirtualClock(Scheduler);

impl VirtualClock {
    /// A clock whose now is `start_ns`.
    ///
    /// # Panics
    ///
    /// If that is `i64::MIN`, which is not a time.
    pub fn new(start_ns: i64) -> Self {
        Self(Scheduler::new_virtual(start_ns).unwrap_or_else(|error| panic!("{error}")))
    }
}

impl Deref for VirtualClock {
    type Target = Scheduler;

    #[inline]
    fn deref(&self) -> &Scheduler {
        &self.0
    }
}

/// The timeline that `TICKLINE_TIMELINE` names, or the system clock if it is not set.
///
/// Fails if it names a timeline that cannot be reached.
pub fn attach() -> Result<Arc<dyn Clock>> {
    Ok(Arc::new(Scheduler::attach()?))
}
