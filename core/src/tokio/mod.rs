//! Virtual time on tokio.

#[cfg(target_os = "linux")]
mod blocking_pool;
#[cfg(target_os = "linux")]
mod children;
mod reactor;
mod runner;

use std::sync::Arc;

#[cfg(target_os = "linux")]
pub(crate) use blocking_pool::BlockingPool;
#[cfg(target_os = "linux")]
pub(crate) use children::Children;
pub use runner::{Runner, run};
use tokio::runtime::{Handle, RuntimeFlavor};

use crate::clock::Parking;
use crate::error::{Error, Result};

/// `None` outside a runtime.
pub(crate) fn watch_current_runtime() -> Result<Option<Parking>> {
    let Ok(runtime) = Handle::try_current() else {
        return Ok(None);
    };
    if runtime.runtime_flavor() != RuntimeFlavor::CurrentThread {
        return Err(Error::Unsupported(
            "a clock cannot be advanced from a multi-thread tokio runtime, whose tasks run in no fixed order\nhelp: use a plain #[tokio::test], or tickline::run".into(),
        ));
    }
    let metrics = runtime.metrics();
    Ok(Some(Arc::new(move || {
        Some(metrics.worker_park_unpark_count(0)).filter(|count| count % 2 == 1)
    })))
}

/// A multi-thread runtime may run a woken task on any worker, so all of them go on the clock.
#[cfg(target_os = "linux")]
#[cold]
pub(crate) fn enter_workers(scheduler: &crate::Scheduler) {
    let runtime = Handle::try_current().ok();
    if let Some(runtime) =
        runtime.filter(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread)
    {
        let (entering, scheduler) = (
            scheduler.count_as_running("a tokio worker"),
            scheduler.clone(),
        );
        runtime.spawn(async move {
            scheduler.enter_pool(Handle::current().metrics().num_workers());
            drop(entering);
        });
    }
}
