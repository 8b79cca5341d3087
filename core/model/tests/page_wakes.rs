//! Announcements of wake-ups.

use tickline_model::page::{Page, Woken};

fn page() -> Box<Page> {
    let layout = std::alloc::Layout::new::<Page>();
    // SAFETY: all zeroes is a valid page, and the allocation has its layout.
    unsafe { Box::from_raw(std::alloc::alloc_zeroed(layout).cast()) }
}

#[test]
fn each_is_read_once_however_many_came_before() {
    let (page, mut seen) = (page(), 0);
    for tid in 1..1_100_000 {
        let pid = (1 << 22) - tid;
        page.announce_wake(pid, tid);
        assert!(page.wakes_since(&mut seen).eq([Woken { pid, tid }]));
    }
    assert_eq!(page.wakes_since(&mut seen).count(), 0);
}

#[test]
fn those_that_were_overwritten_could_be_of_anyone() {
    let page = page();
    (1..=1000).for_each(|tid| page.announce_wake(7, tid));
    let woken: Vec<_> = page.wakes_since(&mut 0).collect();
    assert_eq!(woken[0], Woken { pid: 0, tid: 0 });
    assert_eq!(woken.last(), Some(&Woken { pid: 7, tid: 1000 }));
}
