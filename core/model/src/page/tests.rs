//! The page's protocol, under loom. Each thread stands for a process.

use std::vec::Vec;

use loom::sync::Arc;
use loom::thread::{JoinHandle, spawn};

use super::copies::Copies;
use super::*;
use crate::time::Class;
use crate::wall::Record;

const SIGNAL: Wake = Wake::Signal(63);

impl Default for Table {
    fn default() -> Self {
        // SAFETY: a table holds only the standard library's atomics.
        unsafe { core::mem::zeroed() }
    }
}

fn process(pid: i32) -> Identity {
    Identity::new(pid, 1_000_000_000)
}

fn seat(pid: i32) -> Seat {
    let (host, rank) = (pid as u32, pid as u32);
    Seat { host, rank }
}

fn enter(page: &Page, caller: Identity, identity: Identity) -> Option<usize> {
    let entrant = Entrant {
        identity,
        seat: seat(identity.pid()),
        is_preloaded: false,
    };
    page.claim_member(caller, entrant)
}

fn claim(page: &Page, pid: i32, wake: Wake) -> &Slot {
    &page.slots[page.claim_slot(process(pid), pid, seat(pid), wake).unwrap()]
}

fn arm(page: &Page, slot: &Slot, deadline_ns: i64) {
    page.arm(slot, Deadline::Now(deadline_ns), Class::Ordinary);
}

/// What an advancer does with slot 0.
fn fire_first(page: &Page) -> Option<Bell> {
    let armed = page.slots[0].armed()?;
    let (Deadline::Now(deadline_ns) | Deadline::Wall(deadline_ns)) = armed.deadline;
    page.set_now(deadline_ns);
    page.fire(0, armed.ticket)
}

/// `make stress` lifts the bound, with `LOOM_MAX_PREEMPTIONS`.
fn explore(scenario: impl Fn() + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(2);
    model.check(scenario);
}

fn check(scenario: fn(&Arc<Page>)) {
    explore(move || scenario(&Arc::default()));
}

fn beside<S: 'static, T: 'static>(shared: &Arc<S>, act: fn(&S) -> T) -> JoinHandle<T> {
    let shared = shared.clone();
    spawn(move || act(&shared))
}

#[test]
fn a_deadline_is_either_cancelled_or_fired_and_woken_once() {
    check(|page| {
        let slot = claim(page, 1, SIGNAL);
        arm(page, slot, 5);
        let advancers = [beside(page, fire_first), beside(page, fire_first)];
        let had_fired = slot.disarm();
        assert!(!had_fired || page.now_ns(|| 0) == 5);
        let bells = advancers.map(|advancer| advancer.join().unwrap());
        assert_eq!(bells.iter().flatten().count(), usize::from(had_fired));
    });
}

#[test]
fn a_fired_slot_reads_now_at_its_own_deadline() {
    check(|page| {
        arm(page, claim(page, 1, Wake::Pipe), 5);
        let owner = beside(page, |page| {
            let slot = &page.slots[0];
            arm(page, slot, 9);
            assert!(!slot.disarm() || page.now_ns(|| 0) == 9);
        });
        fire_first(page);
        owner.join().unwrap();
    });
}

#[test]
fn a_slot_is_read_whole_while_it_is_armed_anew() {
    check(|page| {
        let slot = claim(page, 1, Wake::Pipe);
        arm(page, slot, 5);
        let reader = beside(page, |page| page.slots[0].armed());
        page.arm(slot, Deadline::Wall(9), Class::Idle);
        if let Some(armed) = reader.join().unwrap() {
            let armings = [
                (1, Deadline::Now(5), Class::Ordinary),
                (2, Deadline::Wall(9), Class::Idle),
            ];
            assert!(armings.contains(&(armed.ticket, armed.deadline, armed.class)));
        }
    });
}

#[test]
fn a_signal_never_goes_to_the_slots_next_owner() {
    let wakers: [fn(&Page) -> Option<Bell>; 2] = [fire_first, |page| page.bells(|_| true).next()];
    for waker in wakers {
        explore(move || {
            let page = &Arc::<Page>::default();
            let slot = claim(page, 1, SIGNAL);
            arm(page, slot, 5);
            let waker = beside(page, waker);
            let had_fired = slot.disarm();
            slot.free();
            claim(page, 2, Wake::Pipe);
            let bell = waker.join().unwrap();
            let route = bell.map(|bell| (bell.owner.pid(), bell.tid, bell.wake));
            let first = Some((1, 1, SIGNAL));
            assert!([None, first, Some((2, 2, Wake::Pipe))].contains(&route));
            assert!(!had_fired || route == first);
        });
    }
}

#[test]
fn a_deadline_armed_as_the_advancer_leaves_is_not_lost() {
    check(|page| {
        page.take_role(process(9), |_| true).unwrap();
        let slot = claim(page, 1, SIGNAL);
        let advancer = beside(page, |page| {
            page.set_now(7);
            page.give_up_role(process(9));
            fire_first(page)
        });
        arm(page, slot, 5);
        let has_come = page.is_left_overdue(5);
        assert!(advancer.join().unwrap().is_some() || has_come);
    });
}

#[test]
fn a_process_that_joins_as_the_timeline_closes_hears_of_it() {
    check(|page| {
        let closer = beside(page, |page| {
            let mut rung = Vec::new();
            page.close(|bell| rung.push(bell.owner));
            rung
        });
        claim(page, 1, Wake::Pipe);
        let is_closed = page.is_closed();
        assert!(closer.join().unwrap() == [process(1)] || is_closed);
    });
}

fn change_walls(page: &Page) {
    page.walls.replace([(&b""[..], &Record::default())]);
}

#[test]
fn a_wait_for_a_date_hears_of_a_change_to_the_walls() {
    check(|page| {
        let slot = claim(page, 1, SIGNAL);
        let writer = beside(page, |page| {
            let mut rings = 0;
            change_walls(page);
            page.tell_of_walls(|_| rings += 1);
            rings
        });
        slot.watch_walls();
        let version = page.walls.version();
        assert!(writer.join().unwrap() == 1 || version == 1);
    });
}

#[test]
fn the_advancer_goes_on_only_when_a_change_to_the_walls_has_been_told() {
    check(|page| {
        claim(page, 1, Wake::Pipe);
        change_walls(page);
        // `seed` stands for the pipe.
        let advancer = beside(page, |page| {
            assert!(page.tell_of_walls(drop) || page.header.seed.load(Relaxed) == 1);
        });
        page.tell_of_walls(|_| page.header.seed.store(1, Relaxed));
        advancer.join().unwrap();
    });
}

#[test]
fn a_date_is_never_an_earlier_now_under_later_faults() {
    check(|page| {
        let reader = beside(page, |page| page.walls.wall_ns(0, || page.now_ns(|| 0)));
        let mut record = Record::default();
        let (by_ns, over_ns) = (100, 0);
        record.change(5, crate::wall::Change::Shift { by_ns, over_ns }, None);
        page.set_now(5);
        page.walls.replace([(&b""[..], &record)]);
        assert!([0, 5, 105].contains(&reader.join().unwrap()));
    });
}

#[test]
fn two_copies_are_never_read_torn_or_out_of_order() {
    type Pair = Copies<[AtomicU64; 2]>;
    fn read(pair: &Pair) -> u64 {
        let (version, words) =
            pair.view(|version, words| (version, words.each_ref().map(|w| w.load(Relaxed))));
        assert_eq!(words, [version; 2]);
        version
    }
    explore(|| {
        let pair = &Arc::<Pair>::default();
        let reader = beside(pair, |pair| assert!(read(pair) <= read(pair)));
        // The second write is to the copy that a slow reader began with.
        for value in 1..=2 {
            pair.publish(|_, next| next.iter().for_each(|word| word.store(value, Relaxed)));
        }
        reader.join().unwrap();
    });
}

#[test]
fn two_claimants_get_two_entries_and_a_scan_finds_them_whole() {
    check(|page| {
        let other = beside(page, |page| enter(page, process(2), process(2)));
        let own = enter(page, process(1), process(1)).unwrap();
        assert_eq!(page.members()[own].pid(), 1);
        for member in page.members() {
            let pid = member.pid();
            assert!(pid == 0 || member.seat() == seat(pid));
        }
        assert_eq!(other.join().unwrap(), Some(1 - own));
    });
}

#[test]
fn a_slow_evictor_leaves_alone_the_next_owner_even_of_the_same_pid() {
    check(|page| {
        enter(page, process(1), process(1));
        arm(page, claim(page, 1, SIGNAL), 5);
        let slow = beside(page, |page| page.evict_where(|found| found == process(1)));
        page.evict(process(1));
        let heir = Identity::new(1, 2_000_000_000);
        let member = enter(page, heir, heir).unwrap();
        let slot = &page.slots[page.claim_slot(heir, 1, seat(1), Wake::Pipe).unwrap()];
        assert_eq!(slot.armed(), None);
        arm(page, slot, 9);
        slow.join().unwrap();
        assert_eq!(page.members()[member].identity(), Some(heir));
        let armed: Vec<_> = page.slots().iter().filter_map(Slot::armed).collect();
        assert!(matches!(armed[..], [one] if one.deadline == Deadline::Now(9)));
    });
}

#[test]
fn a_dead_processs_deadline_is_never_fired_at_the_slots_next_owner() {
    check(|page| {
        arm(page, claim(page, 1, SIGNAL), 5);
        page.evict(process(1));
        let advancer = beside(page, |page| (page.slots[0].armed(), page.fire(0, 1)));
        assert!(!claim(page, 2, Wake::Pipe).has_fired());
        assert_eq!(advancer.join().unwrap(), (None, None));
    });
}

#[test]
fn a_slow_launcher_of_a_dead_program_spoils_nobodys_entry() {
    check(|page| {
        let launcher = beside(page, |page| enter(page, process(9), process(1)));
        page.evict_where(|found| found == process(1));
        let own = enter(page, process(2), process(2)).unwrap();
        launcher.join().unwrap();
        let member = &page.members()[own];
        assert_eq!((member.pid(), member.seat()), (2, seat(2)));
    });
}

#[test]
fn there_is_one_advancer_and_each_starts_from_the_last_ones_now() {
    /// Moves now by one if it gets the role, and says how it did.
    fn advance(page: &Page, pid: i32) -> Option<Succession> {
        let taken = page.take_role(process(pid), |holder| holder != process(9));
        taken.ok().inspect(|_| {
            page.set_now(page.now_ns(|| 0) + 1);
            page.give_up_role(process(pid));
        })
    }
    check(|page| {
        page.take_role(process(9), |_| true).unwrap();
        let other = beside(page, |page| advance(page, 2));
        let turns = [advance(page, 1), advance(page, 1), other.join().unwrap()];
        let turns: Vec<_> = turns.into_iter().flatten().collect();
        assert_eq!(page.now_ns(|| 0), turns.len() as i64);
        let heirs = turns.iter().filter(|&&how| how == Succession::FromTheDead);
        assert_eq!(heirs.count(), 1);
    });
}

#[test]
fn no_announced_wake_is_passed_over() {
    check(|page| {
        let herald = beside(page, |page| {
            (1..=2).for_each(|tid| page.announce_wake(7, tid))
        });
        page.announce_wake(7, 3);
        let mut seen = 0;
        let mut woken: Vec<_> = page.wakes_since(&mut seen).collect();
        herald.join().unwrap();
        woken.extend(page.wakes_since(&mut seen));
        assert_eq!(woken.len(), 3);
        let named = woken.iter().filter(|woken| woken.tid != 0);
        let mut tids: Vec<_> = named.map(|woken| woken.tid).collect();
        tids.sort_unstable();
        assert!(tids.is_sorted_by(|a, b| a < b), "{woken:?}");
    });
}
