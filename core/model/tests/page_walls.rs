//! The walls on the page: what readers see while a writer works, or after it has died.

use std::alloc::{Layout, alloc_zeroed};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use tickline_model::page::{MAX_HOSTS, Walls};
use tickline_model::wall::{Change, Record, SETTABLE_NS};

fn fresh() -> Box<Walls> {
    // SAFETY: all zeroes is a valid table, and the layout is the one that `Box` frees with.
    unsafe { Box::from_raw(alloc_zeroed(Layout::new::<Walls>()).cast()) }
}

fn jumped(by_ns: i128) -> Record {
    let mut record = Record::default();
    record.change(0, Change::Shift { by_ns, over_ns: 0 }, None);
    record
}

#[test]
fn a_reader_never_sees_half_of_a_write() {
    let walls = fresh();
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for by_ns in 1..20_000 {
                walls.replace([(&b""[..], &jumped(by_ns)), (b"a", &jumped(-by_ns))]);
            }
        });
        while !writer.is_finished() {
            assert_eq!(walls.wall_ns(1, || 5), 5);
            assert_eq!(walls.read(1).at(5), 5);
        }
    });
}

#[test]
fn a_writer_that_stops_half_way_leaves_the_old_state_for_the_next_writer() {
    let walls = fresh();
    let (old, new) = (jumped(1), jumped(100));
    let names = [&b""[..], b"a", b"b", b"c"];
    walls.replace(names[..2].iter().map(|&name| (name, &old)));
    let dying = names.into_iter().map(|name| match name {
        b"c" => resume_unwind(Box::new(())),
        _ => (name, &new),
    });
    catch_unwind(AssertUnwindSafe(|| walls.replace(dying))).unwrap_err();
    assert_eq!((walls.wall_ns(1, || 0), walls.find(b"b")), (2, None));
    assert_eq!(walls.add(b"d"), Some(2));
    assert_eq!((walls.wall_ns(1, || 0), walls.wall_ns(2, || 0)), (2, 1));
}

#[test]
fn setting_the_date_moves_one_host_within_the_settable_range() {
    let walls = fresh();
    let host = walls.add(b"db").unwrap();
    assert!(walls.set_date(host, 10, 500));
    assert!(!walls.set_date(host, 10, -1));
    assert!(!walls.set_date(host, 10, SETTABLE_NS.end));
    assert_eq!(
        (walls.wall_ns(host, || 11), walls.wall_ns(0, || 11)),
        (501, 11)
    );
    assert_eq!(walls.name(host).as_bytes(), b"db");
}

#[test]
fn a_full_table_takes_no_more_hosts() {
    let walls = fresh();
    let names: Vec<_> = (1..MAX_HOSTS).map(|host| host.to_string()).collect();
    let names = [""].into_iter().chain(names.iter().map(String::as_str));
    let plain = Record::default();
    walls.replace(names.map(|name| (name.as_bytes(), &plain)));
    assert_eq!(walls.add(b"last"), Some(MAX_HOSTS as u32));
    assert_eq!(walls.add(b"one more"), None);
    assert_eq!(walls.add(b"7"), Some(7));
}
