use super::*;
use crate::fake::Zoned;
use tokio::time::{self, interval as every, *};

async fn work(clock: &dyn Clock) {
    time::sleep(second).await; // REAL
    every(second); // REAL
    timeout(second, job).await; // REAL
    let _ = Utc::now(); // REAL
    let _ = SystemTime::now(); // REAL
    let _ = Zoned::now();
    let _ = tickline::timeout(clock, second, clock.sleep(second));
    let _ = Fake::<Utc>::now();
    let _ = SystemTime::now(); // tickline: allow, for the banner
    let _ = SystemTime::now(); // REAL
    // tickline: allow
    let _ = SystemTime::now();
    let _ = SystemTime::now(); // REAL
}
