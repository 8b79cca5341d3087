use tickline::recording::{Due, Entry, Event, Recording, Value, changes, first_difference};

use crate::{entries, record};

fn sequences(entries: &[Entry]) -> Vec<u64> {
    entries.iter().map(|entry| entry.sequence).collect()
}

#[test]
fn a_state_found_through_marks_is_the_state_found_by_reading_it_all() {
    let mut rng = tickline::Rng::new(1);
    let recording = record(|recorder| {
        recorder.fault("db", "jump +1s");
        let mut open = vec![recorder.arm("forever", Due::Every(1))];
        for round in 0..4000_u64 {
            recorder.draw("padding", vec![0_u8; 1000]);
            match rng.next_u32() % 5 {
                0 => open.push(recorder.arm("t", Due::After(1))),
                1 => open.push(recorder.call("db", "q", round)),
                2 => recorder.checkpoint(["a", "b"][round as usize % 2], round),
                _ if open.len() > 1 => recorder
                    .cancel(open.swap_remove(1 + rng.next_u32() as usize % (open.len() - 1))),
                _ => {}
            }
        }
    });
    let all = entries(&recording);
    for at in (0..=all.len()).step_by(397).chain([all.len()]) {
        let (state, seen) = (recording.state(Some(at as u64)).unwrap(), &all[..at]);
        let ended: std::collections::HashSet<_> = seen
            .iter()
            .filter_map(|entry| entry.event.subject())
            .collect();
        let open = |type_name| -> Vec<_> {
            let is_open = |entry: &&Entry| {
                entry.event.type_name() == type_name && !ended.contains(&entry.sequence)
            };
            seen.iter().filter(is_open).cloned().collect()
        };
        assert_eq!(
            (&state.timers, &state.calls, &state.faults),
            (&open("arm"), &open("call"), &open("fault"))
        );
        let latest = |name| {
            seen.iter()
                .rfind(|entry| entry.event.name() == Some(name))
                .map(|entry| entry.sequence)
        };
        let mut checkpoints: Vec<_> = ["a", "b"].into_iter().filter_map(latest).collect();
        checkpoints.sort_unstable();
        assert_eq!(
            (sequences(&state.checkpoints), state.last.as_ref()),
            (checkpoints, seen.last())
        );
        assert_eq!(
            state.counts.iter().map(|(_, count)| count).sum::<u64>(),
            at as u64
        );
        assert_eq!(
            recording
                .entries_from(at as u64 + 1)
                .next()
                .map(Result::unwrap)
                .as_ref(),
            all.get(at)
        );
    }
    assert_eq!(
        recording.state(None),
        recording.state(Some(all.len() as u64))
    );
    assert!(recording.state(Some(all.len() as u64 + 1)).is_err());
}

#[test]
fn a_history_gives_durations_values_and_changes() {
    let recording = record(|recorder| {
        let start_ns = i64::MAX - 100;
        let query = Event::Call {
            kind: "db".into(),
            name: "q".into(),
            arguments: 1.into(),
        };
        let call = recorder.record_at(start_ns, "", query);
        recorder.read("Date.now", 5);
        recorder.record_at(
            start_ns + 7,
            "",
            Event::Complete {
                call,
                outcome: Ok(2.into()),
            },
        );
    });
    let history = recording.history(None).unwrap();
    let lines: Vec<_> = history
        .timeline()
        .iter()
        .map(|moment| (moment.name, moment.duration_ns))
        .collect();
    assert_eq!(lines, [("q", Some(7)), ("Date.now", None), ("q", Some(7))]);
    let at = |sequence| {
        let history = recording.history(Some(sequence)).unwrap();
        Value::map([
            ("dates", history.values("Date.now")),
            ("queries", history.calls("db")),
        ])
    };
    let paths = |from, to| {
        let found = changes(&at(from), &at(to));
        [found.added, found.removed, found.changed].map(|list| {
            list.into_iter()
                .map(|change| change.path)
                .collect::<Vec<_>>()
                .join(" ")
        })
    };
    assert_eq!(
        paths(1, 3),
        ["dates[0] queries[0].result", "", "queries[0].status"]
    );
    assert_eq!(paths(1, 0), ["", "queries[0]", ""]);
}

#[test]
fn a_diff_gives_the_first_divergence_with_its_context() {
    let run = |values: &[i64]| {
        record(|recorder| values.iter().for_each(|&value| recorder.input("n", value)))
    };
    let diff = |a: &Recording, b: &Recording| {
        first_difference(a.entries(), b.entries(), 1, false).unwrap()
    };
    assert_eq!(diff(&run(&[1, 2]), &run(&[1, 2])), None);
    let found = diff(&run(&[1, 2, 3, 4, 5]), &run(&[1, 2, 9])).unwrap();
    assert_eq!(
        [&found.before, &found.left, &found.right].map(|side| sequences(side)),
        [vec![2], vec![3, 4], vec![3]]
    );
    assert_eq!(found.detail.unwrap(), "expected 3, came 9");
    assert_eq!(diff(&run(&[1]), &run(&[1, 2])).unwrap().sequence, 2);
}

#[test]
fn a_printed_entry_holds_nothing_that_a_terminal_would_obey() {
    let recording = record(|recorder| recorder.input("a\x1b[2J\n", "b\x07\u{202e}"));
    assert_eq!(
        entries(&recording)[0].event.to_string(),
        r#"input a\u{1b}[2J\n "b\u{7}\u{202e}""#
    );
}
