//! Which files the gate reads, and their text.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use anyhow::{Context, Result, ensure};
use ignore::{DirEntry, WalkBuilder, WalkState};

use super::language::Language;

/// What `visit` makes of each file under `root` that git does not ignore, in order of path. A file
/// named outright is never ignored.
pub fn visit_under<T: Send>(
    root: &Path,
    visit: impl Fn(&Path) -> T + Sync,
) -> Result<Vec<(PathBuf, T)>> {
    let real = root
        .canonicalize()
        .with_context(|| format!("cannot read {}", root.display()))?;
    let is_in_repository = real.ancestors().any(is_repository);
    let walk = WalkBuilder::new(root)
        .hidden(false)
        .ignore(false)
        // One person's settings must not hide what CI will find.
        .git_global(false)
        .require_git(is_in_repository)
        .parents(is_in_repository)
        .filter_entry(|entry| !holds_other_peoples_code(entry))
        .build_parallel();
    let (sender, receiver) = mpsc::channel();
    walk.run(|| {
        Box::new(|entry| {
            let visited = entry.map(|entry| {
                let path = entry.path().strip_prefix(".").unwrap_or(entry.path());
                let is_file = entry
                    .file_type()
                    .is_some_and(|kind| kind.is_file() || (kind.is_symlink() && path.is_file()));
                is_file.then(|| (path.to_owned(), visit(path)))
            });
            sender
                .send(visited)
                .map_or(WalkState::Quit, |()| WalkState::Continue)
        })
    });
    let mut files: Vec<_> = receiver
        .try_iter()
        .filter_map(Result::transpose)
        .collect::<Result<_, _>>()?;
    files.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
    Ok(files)
}

pub fn is_repository(folder: &Path) -> bool {
    folder.join(".git").exists()
}

fn holds_other_peoples_code(entry: &DirEntry) -> bool {
    let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
    matches!(entry.file_name().to_str(), Some(".git" | "node_modules"))
        || (is_folder && entry.path().join("pyvenv.cfg").exists())
}

/// `None` if the file is in no language that the gate knows.
pub fn language_of(path: &Path) -> Result<Option<Language>> {
    if path.extension().is_some() {
        return Ok(Language::of_path(path));
    }
    let mut start = Vec::new();
    File::open(path)?.take(200).read_to_end(&mut start)?;
    Ok(Language::of_shebang(&encoding_rs::UTF_8.decode(&start).0))
}

pub fn read_text(path: &Path) -> Result<String> {
    // Every name in the table is ASCII, so other bytes need not be understood.
    let text = encoding_rs::UTF_8.decode(&fs::read(path)?).0.into_owned();
    ensure!(
        !text.chars().take(2).any(|letter| letter == '\0'),
        "it is binary, UTF-32, or UTF-16 with no byte order mark\nhelp: save it as UTF-8"
    );
    Ok(text)
}
