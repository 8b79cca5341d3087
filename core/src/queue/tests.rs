use std::collections::{BTreeMap, HashMap};

use tickline_model::rng::Rng;

use super::*;

type ModelKey = (i64, Class, u64);

/// The queue beside a sorted map, checked against each other at every operation.
struct Pair {
    queue: Queue<u64>,
    model: BTreeMap<ModelKey, TimerId>,
    keys: HashMap<TimerId, ModelKey>,
    ids: Vec<TimerId>,
    armings: u64,
}

impl Pair {
    fn enqueue(&mut self, id: TimerId, deadline_ns: i64, class: Class) {
        self.armings += 1;
        assert_eq!(self.queue.enqueue(id, deadline_ns), Some(class));
        self.model.insert((deadline_ns, class, self.armings), id);
        self.keys.insert(id, (deadline_ns, class, self.armings));
    }

    fn pop(&mut self, limit_ns: i64) -> Option<i64> {
        let first = self
            .model
            .first_entry()
            .filter(|entry| entry.key().0 <= limit_ns);
        let expected = first.map(|entry| entry.remove_entry());
        let expected = expected.map(|((deadline_ns, class, _), id)| Due {
            id,
            deadline_ns,
            class,
        });
        assert_eq!(self.queue.pop(limit_ns), expected);
        let due = expected?;
        self.keys.remove(&due.id);
        assert!(matches!(self.queue.remove(due.id), Some((_, false))));
        Some(due.deadline_ns)
    }
}

fn run_random_program(seed: u64) {
    let mut rng = Rng::new(seed);
    let mut pair = Pair {
        queue: Queue::new(),
        model: BTreeMap::new(),
        keys: HashMap::new(),
        ids: Vec::new(),
        armings: 0,
    };
    if seed.is_multiple_of(3) {
        pair.queue.sequence = SEQUENCE_MASK - 700;
    }
    let mut now_ns = [0, -5_000, i64::MIN + 1, 1 << 60][seed as usize % 4];
    for _phase in 0..8 {
        let spread_bits = rng.next_u32() % 62;
        let arm_share = 20 + rng.next_u32() % 80;
        for _ in 0..500 {
            let wide = i64::from(rng.next_u32()) << 30 | i64::from(rng.next_u32());
            let deadline_ns = now_ns.saturating_add(wide % (1 << spread_bits) - 1);
            let old = pair
                .ids
                .get(rng.next_u32() as usize % pair.ids.len().max(1))
                .copied();
            match (rng.next_u32() % 100 < arm_share, rng.next_u32() % 5, old) {
                (true, class, _) => {
                    let class = Class::from_bits(class as u8 % 3);
                    let id = pair.queue.insert(class, seed);
                    assert!(!pair.ids.contains(&id));
                    pair.ids.push(id);
                    pair.enqueue(id, deadline_ns, class);
                }
                (_, 0 | 1, Some(id)) => {
                    let held = pair
                        .keys
                        .remove(&id)
                        .and_then(|key| pair.model.remove(&key));
                    assert_eq!(pair.queue.remove(id), held.map(|_| (seed, true)));
                }
                (_, 2, Some(id)) => match pair.keys.remove(&id) {
                    Some(key) => {
                        pair.model.remove(&key);
                        pair.enqueue(id, deadline_ns, key.1);
                    }
                    None => assert_eq!(pair.queue.enqueue(id, deadline_ns), None),
                },
                _ => now_ns = now_ns.max(pair.pop(deadline_ns).unwrap_or(now_ns)),
            }
            assert_eq!(pair.queue.len(), pair.model.len());
        }
        assert_eq!(pair.queue.order.len(), pair.queue.order.keys().count());
        let last = pair.model.last_key_value().map(|(key, _)| key.0);
        assert_eq!(pair.queue.last_deadline_ns(), last);
    }
    while pair.pop(i64::MAX).is_some() {}
    assert_eq!(pair.queue.len(), 0);
}

#[test]
fn random_programs_match_a_sorted_map() {
    (0..120).for_each(run_random_program);
}

#[test]
fn cancelling_leaves_bounded_memory() {
    let mut queue = Queue::new();
    let kept = queue.insert(Class::Ordinary, ());
    queue.enqueue(kept, 0);
    for deadline_ns in 1..100_000 {
        let id = queue.insert(Class::Ordinary, ());
        queue.enqueue(id, deadline_ns * 1_000_003);
        queue.remove(id);
        assert!(queue.order.len() <= 2 + DEAD_ALLOWANCE);
    }
    assert_eq!(queue.cells.len(), 2);
}

#[test]
fn a_cell_out_of_generations_is_retired() {
    let mut queue = Queue::new();
    queue.insert(Class::Ordinary, 'a');
    queue.cells[0].generation = u32::MAX;
    let last = TimerId::new(u32::MAX, 0);
    assert_eq!(queue.remove(last), Some(('a', false)));
    assert_eq!(queue.insert(Class::Ordinary, 'b').index(), 1);
    assert_eq!(queue.remove(last), None);
}
