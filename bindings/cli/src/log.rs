//! The output of a timeline's detached programs, kept in its directory.
//!
//! Each program has a file `programs/RANK.json`. All append to one log, whose entries are lines of
//! the form `NOW_NS RANK KIND TEXT`.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tickline::shared::Directory;

const LOG_FILE: &str = "log";
const PROGRAMS_FOLDER: &str = "programs";
/// Holds the offset in the log up to which advances have looked.
const CURSOR_FILE: &str = "log.cursor";
const READ_BYTES: u64 = 1 << 16;

/// A program that `run --detach` started.
#[derive(Clone, Serialize, Deserialize)]
pub struct Detached {
    pub program: String,
    pub host: String,
    pub pid: u32,
    pub relay_pid: u32,
}

impl Detached {
    /// Every one that was ever started on the timeline, by rank.
    pub fn all(timeline: &Directory) -> BTreeMap<u32, Self> {
        let read = |path: PathBuf| {
            let rank = path.file_stem()?.to_str()?.parse().ok()?;
            Some((rank, serde_json::from_slice(&fs::read(path).ok()?).ok()?))
        };
        let files = fs::read_dir(timeline.path().join(PROGRAMS_FOLDER));
        let files = files.into_iter().flatten().flatten();
        files.filter_map(|file| read(file.path())).collect()
    }

    /// Its host or, if it has none, its program's name.
    pub fn label(&self) -> String {
        match Path::new(&self.program).file_name() {
            Some(name) if self.host.is_empty() => name.to_string_lossy().into(),
            _ => self.host.clone(),
        }
    }
}

impl fmt::Display for Detached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.program)?;
        if !self.host.is_empty() {
            write!(f, " on host {:?}", self.host)?;
        }
        write!(f, " (pid {})", self.pid)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// The end of a line of output.
    Line = b'L',
    /// Output that has no newline after it yet.
    Part = b'P',
    /// How the program ended, if that was not with status 0.
    Failure = b'F',
}

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub now_ns: i64,
    pub rank: u32,
    pub kind: Kind,
    pub text: &'a [u8],
}

impl<'a> Entry<'a> {
    fn parse(line: &'a [u8]) -> Option<Self> {
        let mut fields = line.splitn(4, |&byte| byte == b' ');
        let mut word = || str::from_utf8(fields.next()?).ok();
        let (now_ns, rank, letter) = (word()?.parse().ok()?, word()?.parse().ok()?, word()?);
        let mut kinds = [Kind::Line, Kind::Part, Kind::Failure].into_iter();
        Some(Self {
            now_ns,
            rank,
            kind: kinds.find(|&kind| letter.as_bytes() == [kind as u8])?,
            text: fields.next()?,
        })
    }

    /// For a failure: which program it was, how it ended and when.
    pub fn describe_failure(&self, timeline: &Directory) -> Option<String> {
        let program = Detached::all(timeline).remove(&self.rank)?;
        let how = String::from_utf8_lossy(self.text);
        let date = tickline::text::format_date(self.now_ns.into());
        Some(format!("tickline: {program} {how} at {date}"))
    }
}

fn open_log(timeline: &Directory) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).append(true).create(true);
    options.open(timeline.path().join(LOG_FILE))
}

/// Appends one program's entries.
pub struct Writer {
    timeline: Directory,
    file: File,
    rank: u32,
}

impl Writer {
    pub fn new(timeline: Directory, rank: u32, program: &Detached) -> io::Result<Self> {
        let folder = timeline.path().join(PROGRAMS_FOLDER);
        fs::create_dir_all(&folder)?;
        fs::write(
            folder.join(format!("{rank}.json")),
            serde_json::to_vec(program)?,
        )?;
        Ok(Self {
            file: open_log(&timeline)?,
            timeline,
            rank,
        })
    }

    pub fn output(&self, bytes: &[u8]) -> io::Result<()> {
        let pieces = bytes.split_inclusive(|&byte| byte == b'\n');
        self.append(pieces.map(|piece| match piece.strip_suffix(b"\n") {
            Some(line) => (Kind::Line, line),
            None => (Kind::Part, piece),
        }))
    }

    pub fn failure(&self, how: &str) -> io::Result<()> {
        self.append([(Kind::Failure, how.as_bytes())])
    }

    /// One write, so that other programs' entries never land inside these.
    fn append<'a>(&self, entries: impl IntoIterator<Item = (Kind, &'a [u8])>) -> io::Result<()> {
        let head = format!("{} {} ", self.timeline.now_ns(), self.rank);
        let mut bytes = Vec::new();
        for (kind, text) in entries {
            for field in [head.as_bytes(), &[kind as u8, b' '], text, b"\n"] {
                bytes.extend_from_slice(field);
            }
        }
        (&self.file).write_all(&bytes)
    }
}

/// Reads entries as they come.
pub struct Reader {
    file: File,
    cursor_path: PathBuf,
    /// The end of the last entry read.
    offset: u64,
    unread: Vec<u8>,
}

impl Reader {
    pub fn from_start(timeline: &Directory) -> io::Result<Self> {
        Ok(Self {
            file: open_log(timeline)?,
            cursor_path: timeline.path().join(CURSOR_FILE),
            offset: 0,
            unread: Vec::new(),
        })
    }

    /// Starts at the first entry that no advance has looked at.
    pub fn from_cursor(timeline: &Directory) -> io::Result<Self> {
        let mut reader = Self::from_start(timeline)?;
        let saved = fs::read_to_string(&reader.cursor_path).unwrap_or_default();
        reader.offset = reader
            .file
            .seek(SeekFrom::Start(saved.parse().unwrap_or(0)))?;
        Ok(reader)
    }

    pub fn save_cursor(&self) -> io::Result<()> {
        fs::write(&self.cursor_path, self.offset.to_string())
    }

    /// Shows `take` each entry that has come, until it gives a result.
    pub fn read_until<T>(
        &mut self,
        mut take: impl FnMut(Entry<'_>) -> io::Result<Option<T>>,
    ) -> io::Result<Option<T>> {
        loop {
            let (mut start, mut result) = (0, None);
            while let (None, Some(length)) = (&result, memchr::memchr(b'\n', &self.unread[start..]))
            {
                // A relay that was killed while it wrote can leave something that is no entry.
                let entry = Entry::parse(&self.unread[start..][..length]);
                result = entry.map_or(Ok(None), &mut take)?;
                start += length + 1;
            }
            self.unread.drain(..start);
            self.offset += start as u64;
            if result.is_some()
                || (&self.file)
                    .take(READ_BYTES)
                    .read_to_end(&mut self.unread)?
                    == 0
            {
                return Ok(result);
            }
        }
    }
}

/// Puts together one program's lines from their parts.
#[derive(Default)]
pub struct Line {
    text: Vec<u8>,
    /// When the last part came, unless the line has ended since.
    open_at_ns: Option<i64>,
}

impl Line {
    /// Adds a line's end or a part, and gives all of that line so far.
    pub fn add<'a>(&'a mut self, entry: Entry<'a>) -> &'a [u8] {
        let is_part = entry.kind == Kind::Part;
        match std::mem::replace(&mut self.open_at_ns, is_part.then_some(entry.now_ns)) {
            None if !is_part => return entry.text,
            None => self.text.clear(),
            Some(_) => {}
        }
        self.text.extend_from_slice(entry.text);
        &self.text
    }

    /// The line that has no end, and when its last part came.
    pub fn unfinished(&self) -> Option<(i64, &[u8])> {
        self.open_at_ns.map(|now_ns| (now_ns, &self.text[..]))
    }
}
