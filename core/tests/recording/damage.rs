use std::fs;

use tickline::recording::{
    Entry, MAX_DEPTH, MAX_EVENT_BYTES, RecordOptions, Recorder, Recording, Replayer, Value, recover,
};
use tickline::{Error, NoticeKind};

use crate::{entries, notices, record_with};

/// Twelve events in four chunks.
fn sound() -> (Vec<u8>, Vec<Entry>) {
    let bytes = record_with(RecordOptions::default(), |recorder| {
        for number in 1..=12 {
            recorder.read("n", number);
            if number % 3 == 0 && number < 12 {
                recorder.flush();
            }
        }
    });
    let all = entries(&Recording::from_bytes(&*bytes).unwrap());
    (bytes, all)
}

/// What can be read, and whether the reader takes it for all.
fn read(bytes: &[u8]) -> (Vec<Entry>, bool) {
    let Ok(mut reader) = Recording::from_bytes(bytes).map(|recording| recording.entries()) else {
        return (Vec::new(), false);
    };
    (
        reader.by_ref().map_while(Result::ok).collect(),
        reader.is_complete(),
    )
}

#[test]
fn no_flipped_bit_gives_wrong_data_or_passes_for_a_whole_recording() {
    let (bytes, all) = sound();
    for bit in 0..bytes.len() * 8 {
        let mut flipped = bytes.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        let (found, is_complete) = read(&flipped);
        assert!(
            all.starts_with(&found) && (!is_complete || found == all),
            "bit {bit}"
        );
    }
}

#[test]
fn a_file_cut_anywhere_keeps_its_whole_chunks() {
    let (bytes, all) = sound();
    let mut counts: Vec<_> = (0..=bytes.len())
        .map(|length| {
            let (found, is_complete) = read(&bytes[..length]);
            assert!(all.starts_with(&found) && is_complete == (found == all));
            found.len()
        })
        .collect();
    counts.dedup();
    assert_eq!(counts, [0, 3, 6, 9, 12]);
}

/// Where each chunk's record starts.
fn chunks(bytes: &[u8]) -> Vec<usize> {
    (37..bytes.len())
        .filter(|&at| bytes[at..].starts_with(b"\x03\0\0\0lz4"))
        .map(|at| at - 37)
        .collect()
}

#[test]
fn an_oversized_record_or_chunk_is_refused_unread() {
    for field in [1, 25] {
        let (mut bytes, _) = sound();
        let at = chunks(&bytes)[1] + field;
        bytes[at..at + 8].copy_from_slice(&(1_u64 << 40).to_le_bytes());
        let error = Recording::from_bytes(bytes)
            .unwrap()
            .entries()
            .find_map(Result::err)
            .unwrap();
        assert!(
            error.to_string().contains("claims 1099511627776 bytes"),
            "{error}"
        );
    }
}

#[test]
fn a_missing_chunk_is_noticed() {
    let (mut bytes, _) = sound();
    let starts = chunks(&bytes);
    bytes.drain(starts[1]..starts[2]);
    let error = Recording::from_bytes(bytes)
        .unwrap()
        .entries()
        .find_map(Result::err)
        .unwrap();
    assert!(error.to_string().contains("event #4 is missing"), "{error}");
}

#[test]
fn other_files_and_later_versions_are_refused_by_name() {
    let refusal = |bytes: &[u8]| Recording::from_bytes(bytes).unwrap_err().to_string();
    assert!(
        refusal(b"").ends_with("it is empty")
            && refusal(b"{\"events\": []}").ends_with("not an MCAP file")
    );
    let (mut bytes, _) = sound();
    let version = bytes
        .windows(10)
        .position(|text| text == b"tickline/1")
        .unwrap()
        + 9;
    bytes[version] = b'9';
    assert!(refusal(&bytes).contains("is in format 9"));
}

#[test]
fn a_cut_file_replays_only_once_it_is_recovered() {
    let (folder, (bytes, all)) = (tempfile::tempdir().unwrap(), sound());
    let path = folder.path().join("cut.mcap");
    fs::write(&path, &bytes[..chunks(&bytes)[2] + 20]).unwrap();
    let replay = || {
        let replayer = Replayer::open(&path).unwrap();
        (0..6).for_each(|_| _ = replayer.read("n").unwrap());
        replayer.finish()
    };
    assert!(matches!(replay(), Err(Error::Damaged(_))));
    let recovered = recover(&path, None).unwrap();
    assert_eq!(
        (recovered.events, recovered.was_whole, recovered.original),
        (6, false, None)
    );
    assert!(replay().unwrap().is_recovered);
    assert_eq!(entries(&Recording::open(&path).unwrap()), all[..6]);
    assert!(recover(&path, None).unwrap().was_whole);
}

#[test]
fn recovering_from_corruption_keeps_the_original() {
    let (folder, (mut bytes, _)) = (tempfile::tempdir().unwrap(), sound());
    let (path, at) = (folder.path().join("bad.mcap"), chunks(&bytes)[1] + 70);
    bytes[at] ^= 1;
    fs::write(&path, &bytes).unwrap();
    let recovered = recover(&path, None).unwrap();
    assert_eq!(
        (
            recovered.events,
            fs::read(recovered.original.unwrap()).unwrap()
        ),
        (3, bytes)
    );
}

#[test]
#[cfg(unix)]
fn a_file_is_private_is_written_while_idle_and_has_one_writer() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("live.mcap");
    fs::write(&path, "an older file that anyone could read").unwrap();
    let recorder = Recorder::create(&path, RecordOptions::default()).unwrap();
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let mut follower = Recording::open(&path).unwrap().entries();
    recorder.read("n", 1);
    let has_come = |_| {
        tickline::os::sleep(std::time::Duration::from_millis(10));
        follower.next().is_some()
    };
    assert!((0..6000).any(has_come));
    assert!(
        Recorder::create(&path, RecordOptions::default()).is_err() && recover(&path, None).is_err()
    );
    drop(recorder);
    while follower.next().is_some() || !follower.is_complete() {}
    assert_eq!(follower.last_sequence(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_reported_once_and_breaks_nothing() {
    let (handler, told) = notices();
    let options = RecordOptions {
        on_notice: Some(handler),
        ..RecordOptions::default()
    };
    let recorder = Recorder::create("/dev/full", options).unwrap();
    recorder.complete(recorder.call("effect", "f", 1), Ok(2.into()));
    let error = recorder.finish().unwrap_err();
    assert!(error.to_string().contains("No space left on device"));
    let told: Vec<_> = told
        .lock()
        .unwrap()
        .iter()
        .map(|notice| (notice.kind, notice.message.clone()))
        .collect();
    assert_eq!(told, [(NoticeKind::RecordingFailed, error.to_string())]);
}

#[test]
fn what_could_not_be_read_back_stops_the_recorder_and_spares_what_came_before() {
    let nested = |depth| (0..depth).fold(Value::Null, |inner, _| Value::list([inner]));
    let folder = tempfile::tempdir().unwrap();
    for (value, why) in [
        (nested(MAX_DEPTH + 1), "nests more than"),
        (vec![0_u8; MAX_EVENT_BYTES].into(), "more than 64 MiB"),
    ] {
        let (path, options) = (
            folder.path().join("run.mcap"),
            RecordOptions {
                on_notice: Some(notices().0),
                ..RecordOptions::default()
            },
        );
        let recorder = Recorder::create(&path, options).unwrap();
        [nested(MAX_DEPTH), value, Value::Null]
            .into_iter()
            .for_each(|value| recorder.draw("v", value));
        assert!(recorder.finish().unwrap_err().to_string().contains(why));
        let (found, is_complete) = read(&fs::read(&path).unwrap());
        assert_eq!((found.len(), is_complete), (1, false));
    }
}
