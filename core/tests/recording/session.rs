use std::sync::{Arc, Mutex};
use std::time::Duration;

use tickline::recording::{RecordOptions, Value, recover};
use tickline::wall::Fault;
use tickline::{Clock, Error, Goal, Scheduler, Session};
use tokio::sync::mpsc;

type Log = Arc<Mutex<Vec<String>>>;

/// Logs each tick and input with the time that it read.
fn start(session: &Session, log: &Log) -> impl Fn(&str, Value) -> tickline::Result<()> + use<> {
    let (clock, ticks) = (session.clone(), log.clone());
    let tick = move |planned_ns| {
        ticks
            .lock()
            .unwrap()
            .push(format!("tick {planned_ns} at {}", clock.now_ns()))
    };
    session.timer_every(10, tick).unwrap();
    let (session, log) = (session.clone(), log.clone());
    move |name, value| {
        session.input(name, value.clone());
        let price = session.effect("price", value, || Ok(std::process::id().into()))?;
        log.lock()
            .unwrap()
            .push(format!("{name} {price:?} on {}", session.wall_ns()));
        session.checkpoint("log", log.lock().unwrap().len() as u64)
    }
}

/// An input ahead of a timer that is overdue, a fault, and a timer that fires late.
fn record(path: &std::path::Path) -> Vec<String> {
    let (clock, log) = (Scheduler::new_virtual(0).unwrap(), Log::default());
    let session = Session::record(&clock, path, RecordOptions::default()).unwrap();
    let handle = Arc::new(start(&session, &log));
    let early = handle.clone();
    clock
        .arm(
            5,
            tickline::Class::Ordinary,
            tickline::Timer::call(move |_| early("a", 1.into()).unwrap()),
        )
        .unwrap();
    clock.advance_blocking(Goal::Suspend(13)).unwrap();
    session.fault("", &Fault::jump(100)).unwrap();
    clock.advance_blocking(Goal::To(25)).unwrap();
    handle("b", 2.into()).unwrap();
    session.finish().unwrap();
    log.lock().unwrap().clone()
}

#[test]
fn late_timers_inputs_and_faults_replay_in_recorded_order() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.mcap");
    let (live, price) = (record(&path), std::process::id());
    let expected = [
        &format!("a Ok(Int({price})) on 13"),
        "tick 10 at 13",
        "tick 20 at 20",
        &format!("b Ok(Int({price})) on 125"),
    ];
    assert_eq!(live, expected);
    let (session, log) = (Session::replay(&path).unwrap(), Log::default());
    assert_eq!(session.feed(start(&session, &log)).unwrap().checkpoints, 2);
    assert_eq!(*log.lock().unwrap(), live);
    assert_eq!(
        (session.scheduler().now_ns(), session.scheduler().wall_ns()),
        (25, 125)
    );
    assert_eq!(Arc::strong_count(&log), 1, "the timers are dropped");
}

#[test]
fn another_state_fails_the_replay_even_if_the_engine_ignores_the_error() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.mcap");
    record(&path);
    let (session, log) = (
        Session::replay(&path).unwrap(),
        Log::new(Mutex::new(vec!["stale".into()])),
    );
    let handle = start(&session, &log);
    let error = session
        .feed(|name, value| handle(name, value).or(Ok(())))
        .unwrap_err();
    assert!(error.to_string().starts_with("replay diverged at sequence 6\n  expected: checkpoint log 1\n  came:     checkpoint log 2"), "{error}");
    // A loop that waits for the clock must not hang a replay that has failed.
    while session.now_ns() < 1 << 60 {}
}

#[test]
fn a_recovered_file_may_stop_inside_a_handler() {
    let folder = tempfile::tempdir().unwrap();
    let (live, cut) = (
        folder.path().join("live.mcap"),
        folder.path().join("cut.mcap"),
    );
    let recorder = tickline::Recorder::create(&live, RecordOptions::default()).unwrap();
    recorder.input("a", 1);
    recorder.flush();
    recover(&live, Some(&cut)).unwrap();
    recorder.finish().unwrap();
    let feed = |path| {
        let session = Session::replay(path).unwrap();
        session.feed(|_, value| session.checkpoint("next", value))
    };
    assert!(feed(&cut).unwrap().is_recovered && matches!(feed(&live), Err(Error::Diverged(_))));
}

/// An engine as tasks, whose `select!` polls in a random order.
async fn serve(session: Session, mut inputs: mpsc::UnboundedReceiver<Value>, log: Log) {
    let mut ticks = tickline::interval(Arc::new(session.clone()), Duration::from_millis(3));
    loop {
        let line = tokio::select! {
            planned_ns = ticks.tick() => format!("tick {planned_ns}"),
            Some(value) = inputs.recv() => {
                session.input("n", value.clone());
                let slow = async {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                    Ok(tickline::os::real_ns().into())
                };
                format!("{value} {:?}", session.effect_async("slow", value.clone(), slow).await.unwrap())
            }
        };
        log.lock()
            .unwrap()
            .push(format!("{line} at {}", session.now_ns()));
    }
}

#[tokio::test]
async fn tasks_on_the_system_clock_replay_line_for_line() {
    let folder = tempfile::tempdir().unwrap();
    let (path, live, again) = (
        folder.path().join("run.mcap"),
        Log::default(),
        Log::default(),
    );
    let session = Session::record(&Scheduler::system(), &path, RecordOptions::default()).unwrap();
    let (sender, inputs) = mpsc::unbounded_channel();
    let engine = tokio::spawn(serve(session.clone(), inputs, live.clone()));
    while live.lock().unwrap().len() < 40 {
        sender.send(7.into()).unwrap();
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    session.finish().unwrap();
    engine.abort();

    let (session, (sender, inputs)) = (Session::replay(&path).unwrap(), mpsc::unbounded_channel());
    tokio::spawn(serve(session.clone(), inputs, again.clone()));
    let send = |_: &str, value| {
        sender.send(value).unwrap();
        Ok(())
    };
    session.feed_async(send).await.unwrap();
    assert_eq!(*again.lock().unwrap(), *live.lock().unwrap());
}

#[test]
#[cfg(all(target_os = "linux", feature = "shared"))]
fn a_trace_has_the_timers_of_the_advancer_too() {
    let folder = tempfile::tempdir().unwrap();
    let (path, clock) = (
        folder.path().join("trace.mcap"),
        Scheduler::new_virtual(0).unwrap(),
    );
    let timeline = clock.share().unwrap();
    timeline.directory().trace_to(&path).unwrap();
    for deadline_ns in [5, 5, 8] {
        clock
            .arm(
                deadline_ns,
                tickline::Class::Ordinary,
                tickline::Timer::call(drop),
            )
            .unwrap();
    }
    clock.advance_blocking(Goal::To(10)).unwrap();
    timeline.close();
    let recording = tickline::recording::Recording::open(&path).unwrap();
    let found: Vec<_> = crate::entries(&recording)
        .iter()
        .map(|entry| (entry.event.type_name(), entry.time_ns))
        .collect();
    assert_eq!(
        found,
        [
            ("arm", 0),
            ("fire", 5),
            ("arm", 5),
            ("fire", 5),
            ("arm", 5),
            ("fire", 8)
        ]
    );
    assert!(recording.is_closed());
}
