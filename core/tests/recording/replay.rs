use std::time::Duration;

use tickline::Error;
use tickline::recording::{Due, Recording, Replayer, Turn, Value};

use crate::{entries, record};

fn order(quantity: i64) -> Value {
    Value::map([
        ("symbol", "ACME".into()),
        ("lots", Value::list([1, quantity])),
    ])
}

fn one_call() -> Recording {
    record(|recorder| {
        let call = recorder.call("effect", "place", order(2));
        recorder.complete(call, Ok("placed".into()));
    })
}

#[test]
fn every_kind_of_value_comes_back_as_it_was() {
    let value = Value::list([
        Value::Null,
        Value::Undefined,
        true.into(),
        Value::list([0, -1, i128::from(u64::MAX), i128::MAX, i128::MIN]),
        Value::list([-0.0, 0.1, 1.0, f64::NAN, f64::NEG_INFINITY]),
        "naïve \0 😀".into(),
        vec![0_u8, 255].into(),
        Value::Map(vec![(2.into(), "b".into()), (1.into(), "a".into())]),
        Value::typed("Decimal", "1.10"),
    ]);
    let recording = record(|recorder| recorder.input("all", value.clone()));
    assert_eq!(entries(&recording)[0].event.value(), Some(&value));
}

#[test]
fn completions_and_timers_come_in_recorded_order() {
    let replayer = Replayer::new(&record(|recorder| {
        let (slow, fast) = (
            recorder.call("db", "slow", 1),
            recorder.call("http", "fast", 2),
        );
        let timer = recorder.arm("setTimeout", Due::After(5));
        recorder.complete(fast, Err("refused".into()));
        recorder.note("remark", "passed over");
        recorder.fire(timer);
        recorder.complete(slow, Ok(3.into()));
    }));
    let slow = replayer.call("db", "slow", 1).unwrap();
    assert_eq!(replayer.turn(), Ok(Turn::Wait(Duration::ZERO)));
    let fast = replayer.call("http", "fast", 2).unwrap();
    let timer = replayer.arm("setTimeout", Due::After(5)).unwrap();
    let expected = [
        Turn::Complete {
            call: fast,
            outcome: Err("refused".into()),
        },
        Turn::Fire {
            timer,
            deadline_ns: None,
        },
        Turn::Complete {
            call: slow,
            outcome: Ok(3.into()),
        },
        Turn::End,
    ];
    assert_eq!([(); 4].map(|()| replayer.turn().unwrap()), expected);
    assert_eq!(replayer.finish().unwrap().events, 6);
}

#[test]
fn a_different_argument_is_named_and_cannot_be_caught() {
    let replayer = Replayer::new(&one_call());
    let error = replayer.call("effect", "place", order(3)).unwrap_err();
    let message = r#"replay diverged at sequence 1
  expected: call place {"symbol": "ACME", "lots": [1, 2]}
  came:     call place {"symbol": "ACME", "lots": [1, 3]}
  differs:  at lots[1]: expected 2, came 3"#;
    assert_eq!(error, Error::Diverged(message.into()));
    assert_eq!(
        replayer.call("effect", "place", order(2)),
        Err(error.clone())
    );
    assert_eq!(replayer.finish(), Err(error));
}

#[test]
fn keys_may_come_in_another_order_but_not_be_added_or_dropped() {
    let call = |change: fn(&mut Vec<(Value, Value)>)| {
        let (replayer, Value::Map(mut fields)) = (Replayer::new(&one_call()), order(2)) else {
            unreachable!()
        };
        change(&mut fields);
        let _ = replayer.call("effect", "place", Value::Map(fields));
        replayer
            .divergence()
            .and_then(|divergence| divergence.detail)
    };
    assert_eq!(call(|fields| fields.reverse()), None);
    assert_eq!(
        call(|fields| fields.truncate(1)).unwrap(),
        "at lots: expected [1, 2], came nothing"
    );
    assert_eq!(
        call(|fields| fields.push(("x".into(), 1.into()))).unwrap(),
        "at x: expected nothing, came 1"
    );
}

#[test]
fn an_extra_call_and_a_left_over_event_are_errors() {
    let (extra, short) = (Replayer::new(&one_call()), Replayer::new(&one_call()));
    let call = extra.call("effect", "place", order(2)).unwrap();
    assert_eq!(extra.outcome(call), Ok(Ok("placed".into())));
    extra.read("Date.now").unwrap_err();
    let found = extra.divergence().unwrap();
    assert_eq!(
        (found.sequence, &*found.expected, &*found.actual),
        (3, "the end of the recording", "read Date.now")
    );

    short.call("effect", "place", order(2)).unwrap();
    short.finish().unwrap_err();
    let found = short.divergence().unwrap();
    assert_eq!(
        (found.sequence, &*found.expected),
        (2, "complete #1 (place)")
    );
}

#[test]
fn another_delay_source_or_length_is_a_divergence() {
    let timer = Replayer::new(&record(|recorder| _ = recorder.arm("t", Due::After(5))));
    assert!(matches!(
        timer.arm("t", Due::After(6)),
        Err(Error::Diverged(_))
    ));
    let draws = record(|recorder| recorder.draw("urandom", vec![7_u8; 4]));
    assert_eq!(
        Replayer::new(&draws).draw_bytes("urandom", 4),
        Ok(vec![7; 4])
    );
    assert!(Replayer::new(&draws).draw_bytes("urandom", 5).is_err());
    assert!(Replayer::new(&draws).draw("random").is_err());
    assert!(Replayer::new(&draws).read("urandom").is_err());
}

#[test]
fn a_program_that_never_acts_fails_at_the_stall_limit() {
    let replayer = Replayer::new(&one_call());
    replayer.set_stall_limit(Duration::from_millis(20));
    while let Ok(Turn::Wait(pause)) = replayer.turn() {
        tickline::os::sleep(pause);
    }
    assert_eq!(
        replayer.divergence().unwrap().actual,
        "nothing: the program has not acted for 20ms"
    );
}

#[test]
fn a_late_cancel_is_no_event_and_a_repeating_timer_stays_pending() {
    let recording = record(|recorder| {
        let (once, every) = (
            recorder.arm("a", Due::After(1)),
            recorder.arm("b", Due::Every(1)),
        );
        [once, every, every]
            .into_iter()
            .for_each(|timer| recorder.fire(timer));
        [once, every, every]
            .into_iter()
            .for_each(|timer| recorder.cancel(timer));
    });
    assert_eq!(entries(&recording).len(), 6);
    let replayer = Replayer::new(&recording);
    let (once, every) = (
        replayer.arm("a", Due::After(1)).unwrap(),
        replayer.arm("b", Due::Every(1)).unwrap(),
    );
    for timer in [once, every, every] {
        assert_eq!(
            replayer.turn(),
            Ok(Turn::Fire {
                timer,
                deadline_ns: None
            })
        );
    }
    [once, every, every]
        .into_iter()
        .for_each(|timer| replayer.cancel(timer).unwrap());
    replayer.finish().unwrap();
}

#[test]
fn a_large_map_matches_in_any_order_and_its_one_difference_is_named() {
    let fields = |keys: &mut dyn Iterator<Item = i64>, odd_one| {
        Value::Map(
            keys.map(|key| (key.into(), (key == odd_one).into()))
                .collect(),
        )
    };
    let recording = record(|recorder| recorder.checkpoint("all", fields(&mut (0..20_000), -1)));
    let replay = |state| Replayer::new(&recording).checkpoint("all", state);
    assert_eq!(replay(fields(&mut (0..20_000).rev(), -1)), Ok(()));
    let error = replay(fields(&mut (0..20_000).rev(), 19_998)).unwrap_err();
    assert!(
        error
            .to_string()
            .contains("[19998]: expected false, came true"),
        "{error}"
    );
}
