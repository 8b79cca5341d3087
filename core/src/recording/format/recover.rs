//! Mends a recording that was cut short or damaged.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::file::{Output, claim};
use super::recording::Recording;
use super::writer::Writer;
use crate::error::{Error, Result};

/// What a recovery found and did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recovered {
    /// How many events the mended recording has.
    pub events: u64,
    /// Whether nothing was wrong with it.
    pub was_whole: bool,
    /// The damage that it stopped at, unless it was only cut short.
    pub damage: Option<Error>,
    /// Where the damaged original has been kept, if it was replaced.
    pub original: Option<PathBuf>,
}

/// Keeps every event up to the first that is missing or damaged, and gives them an end.
///
/// The result replaces `path`, unless there is an `output`. Fails while a recorder is writing there.
pub fn recover(path: &Path, output: Option<&Path>) -> Result<Recovered> {
    let recording = Recording::open(path)?;
    // A link is followed, so that it is the recording that is replaced.
    let resolved = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
    let (source, target) = (resolved(path), resolved(output.unwrap_or(path)));
    mend(&recording, &source, &target).map_err(Error::os(format_args!("recover {recording}")))
}

fn mend(recording: &Recording, source: &Path, target: &Path) -> io::Result<Recovered> {
    let (held, is_in_place) = (File::open(source)?, source == target);
    if is_in_place {
        claim(&held)?;
    } else if target.exists() {
        return Err(io::Error::other(format!(
            "{} exists already",
            target.display()
        )));
    }
    let folder = std::path::absolute(target)?.with_file_name("");
    let (file, draft) = tempfile::NamedTempFile::new_in(folder)?.into_parts();
    let mut writer = Writer::new(Output::File(file.try_clone()?), recording.start().clone())?;
    let (mut entries, mut damage) = (recording.entries(), None);
    for entry in &mut entries {
        match entry {
            Ok(entry) => writer.append(&entry)?,
            Err(error @ Error::Damaged(_)) => damage = Some(error),
            Err(error) => return Err(io::Error::other(error)),
        }
    }
    writer.end(!entries.is_complete() || entries.is_recovered())?;
    let was_whole = entries.is_complete() && recording.is_closed();
    // What lies past the damage may still be worth something to someone.
    let original = (is_in_place && damage.is_some()).then(|| {
        let mut name = source.as_os_str().to_owned();
        name.push(".damaged");
        PathBuf::from(name)
    });
    if let Some(original) = &original {
        let explain = |why| {
            io::Error::other(format!(
                "the original cannot be kept as {}: {why}",
                original.display()
            ))
        };
        fs::hard_link(source, original).map_err(explain)?;
    }
    if !(is_in_place && was_whole) {
        file.sync_all()?;
        draft.persist(target)?;
    }
    Ok(Recovered {
        events: writer.last_sequence(),
        was_whole,
        damage,
        original,
    })
}
