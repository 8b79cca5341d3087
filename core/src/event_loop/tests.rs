use super::*;

#[derive(Clone, Copy, Default)]
struct Given {
    requests: u32,
    handles: u32,
    kinds: Kinds,
    waits: Waits,
}

impl EventLoop for Given {
    fn requests(&self) -> u32 {
        self.requests
    }

    fn handles(&self) -> u32 {
        self.handles
    }

    fn has_io(&self) -> bool {
        false
    }

    fn is_compiling(&self) -> bool {
        false
    }

    fn sockets(&self) -> OwnSockets {
        OwnSockets::InEpoll(7)
    }

    fn kinds(&self) -> Kinds {
        self.kinds
    }

    fn waits(&self) -> Waits {
        self.waits
    }
}

const fn step(own: Own<'static>) -> Verdict {
    Verdict::Step(own, OwnSockets::Default)
}

fn polled() -> Turn {
    Turn {
        has_polled: true,
        ..Turn::default()
    }
}

#[test]
fn a_request_is_work_unless_it_waits_for_somebody_else() {
    let mut given = Given::default();
    for (requests, connects, writes, expected) in
        [(1, 0, 1, Own::Idle), (2, 1, 1, CONNECTING), (3, 1, 1, IO)]
    {
        (given.requests, given.waits.connects, given.waits.writes) = (requests, connects, writes);
        assert_eq!(LoopWatch::default().judge(&given, polled()), step(expected));
    }
}

#[test]
fn a_handle_for_io_that_starts_between_polls_is_work_until_the_next() {
    let (mut watch, mut given) = (LoopWatch::default(), Given::default());
    assert_eq!(watch.judge(&given, polled()), step(Own::Idle));
    (given.handles, given.kinds.immediates) = (1, true);
    assert_eq!(watch.judge(&given, Turn::default()), step(Own::Idle));
    given.handles = 2;
    assert_eq!(watch.judge(&given, Turn::default()), step(IO));
    assert_eq!(watch.judge(&given, polled()), step(Own::Idle));
}

#[test]
fn immediates_that_never_end_hold_time_once() {
    let (mut watch, mut given) = (LoopWatch::default(), Given::default());
    (
        given.handles,
        given.kinds.immediates,
        given.waits.immediates,
    ) = (1, true, 1);
    let mut turns_held = |given: Given| {
        let verdicts = (0..5000).map(|_| watch.judge(&given, polled()));
        verdicts.filter(|seen| *seen == Verdict::TurnAgain).count()
    };
    let held = [given, given, Given::default(), given].map(&mut turns_held);
    assert_eq!(held, [1000, 0, 0, 1000]);
}

#[test]
fn only_skipping_minds_a_private_clocks_outside_answers() {
    let (mut watch, mut given, mut turn) = (LoopWatch::default(), Given::default(), polled());
    (given.handles, given.waits.children) = (2, 1);
    (given.kinds.child, given.kinds.connection) = (true, true);
    assert_eq!(watch.judge(&given, turn), step(Own::Idle));
    turn.skips = true;
    let expected = Verdict::Step(CHILD, OwnSockets::InEpoll(7));
    assert_eq!(watch.judge(&given, turn), expected);
}
