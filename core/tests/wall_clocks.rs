//! Faults on private, live, shared and copied clocks.

use std::sync::mpsc;
use std::time::Duration;

use tickline::wall::{Jitter, Leap};
use tickline::{Class, Goal, Scheduler, Timer, os};

const SECOND_NS: i64 = 1_000_000_000;
const HOUR_NS: i64 = 3_600 * SECOND_NS;
const START_NS: i64 = 1_893_456_000 * SECOND_NS;

fn offset_ns(clock: &Scheduler, host: &str) -> i128 {
    clock.wall(host).unwrap().now_ns() - i128::from(clock.now_ns())
}

fn advance(clock: &Scheduler, by_ns: i64) {
    let goal = Goal::To(clock.now_ns() + by_ns);
    clock.advance_blocking(goal).unwrap();
}

#[test]
fn typed_faults_reach_their_own_host_and_reset_clears_all() -> tickline::Result<()> {
    let clock = Scheduler::new_virtual(START_NS)?;
    let (common, a) = (clock.wall(None)?, clock.wall("a")?);
    common.leap(Leap::Insert)?;
    a.drift(300.0)?;
    a.jitter(Jitter::between(5_000, 5_000, 1)?)?;
    advance(&clock, 25 * HOUR_NS);
    assert_eq!(offset_ns(&clock, "a"), 26_000_005_000);
    assert_eq!(offset_ns(&clock, "b"), -1_000_000_000);
    a.jitter(None)?;
    assert_eq!(offset_ns(&clock, "a"), 26_000_000_000);
    common.reset()?;
    assert_eq!(offset_ns(&clock, "a"), 0);
    Ok(())
}

#[test]
fn a_copy_has_the_time_and_the_faults_but_no_timers() -> tickline::Result<()> {
    let clock = Scheduler::new_virtual(START_NS)?;
    clock.set_seed(3);
    (clock.wall("a")?).jitter(Jitter::parse("-1s:1s", SECOND_NS.into())?)?;
    clock.arm(i64::MAX, Class::Ordinary, Timer::call(drop))?;
    advance(&clock, HOUR_NS);
    let copy = clock.copy()?;
    assert_eq!((copy.seed(), copy.next_deadline_ns()), (3, None));
    for _ in 0..3 {
        advance(&clock, SECOND_NS);
        advance(&copy, SECOND_NS);
        assert_eq!(copy.wall("a")?.now_ns(), clock.wall("a")?.now_ns());
    }
    copy.wall(None)?.reset()?;
    assert_ne!(offset_ns(&clock, "a"), 0);
    assert!(Scheduler::system().copy().is_err());
    Ok(())
}

#[test]
fn a_reader_on_another_thread_sees_each_fault_whole() {
    let clock = Scheduler::new_virtual(0).unwrap();
    let wall = clock.wall("a").unwrap();
    // Both words of the offset change, and so does the field that holds it.
    let far_ns = (1 << 70) + 1;
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| (0..5_000).try_for_each(|turn| wall.set(turn % 2 * far_ns)));
        while !writer.is_finished() {
            assert!([0, far_ns].contains(&wall.now_ns()));
        }
        writer.join().unwrap().unwrap();
    });
}

#[test]
fn a_live_clock_follows_real_time_and_cannot_be_advanced() -> tickline::Result<()> {
    let before_ns = os::real_ns();
    let clock = Scheduler::new_live(START_NS)?;
    clock.sleep_until_blocking(START_NS + 20_000_000)?;
    let elapsed_ns = clock.now_ns() - START_NS;
    assert!((20_000_000..=os::real_ns() - before_ns).contains(&elapsed_ns));
    let refusal = clock.advance_blocking(Goal::To(i64::MAX)).unwrap_err();
    assert!(refusal.to_string().contains("follows real time"));
    assert!(clock.is_live() && !clock.copy()?.is_live());
    Ok(())
}

#[test]
fn a_wait_for_a_date_on_a_live_clock_follows_steps_and_drift() -> tickline::Result<()> {
    let clock = Scheduler::new_live(START_NS)?;
    let wall = clock.wall("a")?;
    let date_ns = i128::from(START_NS + 1_000 * HOUR_NS);
    let (sender, woken) = mpsc::channel();
    let waiter = wall.clone();
    std::thread::spawn(move || {
        waiter.wait_until(date_ns, &mut ()).unwrap();
        sender.send(waiter.now_ns())
    });
    wall.set(date_ns - i128::from(100 * SECOND_NS))?;
    assert!(woken.recv_timeout(Duration::from_millis(20)).is_err());
    wall.drift(1e9)?;
    assert!(woken.recv_timeout(Duration::from_secs(60)).unwrap() >= date_ns);
    Ok(())
}

#[cfg(all(target_os = "linux", feature = "shared"))]
mod shared {
    use super::*;

    #[test]
    fn faults_survive_sharing_and_closing() -> tickline::Result<()> {
        let clock = Scheduler::new_virtual(START_NS)?;
        let a = clock.wall("a")?;
        a.jump(5)?;
        let timeline = clock.share()?;
        let other = Scheduler::attach_to(timeline.path(), "a")?;
        other.own_wall().jump(2)?;
        assert_eq!(other.wall_ns(), i128::from(START_NS) + 7);
        assert_eq!(offset_ns(&other.copy()?, "a"), 7);
        timeline.close();
        assert_eq!(a.now_ns(), i128::from(START_NS) + 7);
        Ok(())
    }

    #[test]
    fn a_live_clock_never_goes_back_when_it_is_shared_or_closed() -> tickline::Result<()> {
        let clock = Scheduler::new_live(START_NS)?;
        let mut times_ns = vec![clock.now_ns()];
        let timeline = clock.share()?;
        let other = Scheduler::attach_to(timeline.path(), "")?;
        times_ns.extend([other.now_ns(), clock.now_ns()]);
        timeline.close();
        times_ns.push(clock.now_ns());
        assert!(times_ns.is_sorted() && other.is_live(), "{times_ns:?}");
        Ok(())
    }

    #[test]
    fn a_host_with_a_preloaded_program_keeps_to_dates_that_linux_can_hold() -> tickline::Result<()>
    {
        let clock = Scheduler::new_virtual(START_NS)?;
        let timeline = clock.share()?;
        let mut program = timeline.spawn(std::process::Command::new("sleep").arg("1d"), "db")?;
        clock.wall("other")?.set(-1)?;
        for wall in [clock.wall("db")?, clock.wall(None)?] {
            let message = wall.set(-1).unwrap_err().to_string();
            assert!(message.contains("host \"db\""), "{message}");
        }
        clock.wall(None)?.jump(-1)?;
        program.kill().and_then(|()| program.wait()).unwrap();
        clock.wall("db")?.set(-1)
    }
}
