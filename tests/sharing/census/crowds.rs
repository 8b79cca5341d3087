//! The census passes over most sleeping threads, and must still see the one that is woken.

use super::*;

fn assert_none_late(way: &str) {
    for preload in [false, true] {
        let (stage, mut crowd) = (Stage::new(), Command::new(env!("CARGO_BIN_EXE_crowd")));
        crowd.arg(way).stdout(Stdio::piped());
        let options = SpawnOptions { preload, ..LINKED };
        let mut crowd = stage.timeline.spawn(&mut crowd, options).unwrap();
        stage.advance_to(HOUR_NS).unwrap();
        assert_eq!(line(&mut crowd), "0 late", "preloaded: {preload}");
    }
}

#[test]
fn a_thread_that_its_timer_wakes_holds_time() {
    assert_none_late("timer");
}

#[test]
fn so_does_one_that_a_sibling_wakes() {
    assert_none_late("lock");
}

#[test]
fn so_does_one_that_a_signal_is_aimed_at() {
    assert_none_late("thread-signal");
}

#[test]
fn so_does_one_that_takes_a_signal_which_the_main_thread_blocks() {
    assert_none_late("process-signal");
}
