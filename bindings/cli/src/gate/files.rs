//! Which files the gate reads, and which of them are allowed real time.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use ignore::{DirEntry, WalkBuilder};

use super::language::Language;

pub const ALLOW_LIST: &str = ".tickline-allow";

/// The files under `root` that git does not ignore, in order. A file named outright is never ignored.
pub fn under(root: &Path) -> Result<Vec<PathBuf>> {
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
        .sort_by_file_path(Path::cmp)
        .build();
    let mut files = Vec::new();
    for entry in walk {
        let path = entry?.into_path();
        if path.is_file() {
            files.push(path.strip_prefix(".").unwrap_or(&path).into());
        }
    }
    Ok(files)
}

fn is_repository(folder: &Path) -> bool {
    folder.join(".git").exists()
}

fn holds_other_peoples_code(entry: &DirEntry) -> bool {
    let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
    matches!(entry.file_name().to_str(), Some(".git" | "node_modules"))
        || (is_folder && entry.path().join("pyvenv.cfg").exists())
}

/// The file's text and language, unless it is in none that the gate knows.
pub fn read(path: &Path) -> Result<Option<(String, Language)>> {
    let language = match Language::of_path(path) {
        None if path.extension().is_none() => {
            let mut start = Vec::new();
            File::open(path)?.take(200).read_to_end(&mut start)?;
            Language::of_shebang(&String::from_utf8_lossy(&start))
        }
        known => known,
    };
    let Some(language) = language else {
        return Ok(None);
    };
    // Every name in the table is ASCII, so other bytes need not be understood.
    let text = encoding_rs::UTF_8.decode(&fs::read(path)?).0.into_owned();
    ensure!(
        !text.chars().take(2).any(|letter| letter == '\0'),
        "it is binary, UTF-32, or UTF-16 with no byte order mark\n\
         help: save it as UTF-8, or list it in {ALLOW_LIST}"
    );
    Ok(Some((text, language)))
}

/// The patterns of `--allow`, and of each folder's allow list.
pub struct AllowList(Gitignore);

impl AllowList {
    pub fn new(patterns: &[String]) -> Result<Self> {
        let mut builder = GitignoreBuilder::new(std::env::current_dir()?.canonicalize()?);
        for pattern in patterns {
            builder.add_line(
                None,
                pattern
                    .strip_prefix('.')
                    .filter(|rest| rest.starts_with('/'))
                    .unwrap_or(pattern),
            )?;
        }
        Ok(Self(builder.build()?))
    }

    /// The nearest list that speaks of the file decides, however the file was reached.
    pub fn allows(&self, file: &Path) -> Result<bool> {
        let file = std::path::absolute(file)?;
        let folder = file.parent().unwrap_or(&file).canonicalize()?;
        let file = folder.join(file.file_name().unwrap_or_default());
        let mut lists = vec![self.0.clone()];
        for folder in folder.ancestors() {
            let path = folder.join(ALLOW_LIST);
            if path.exists() {
                let (list, error) = Gitignore::new(path);
                error.map_or(Ok(()), Err)?;
                lists.push(list);
            }
            if is_repository(folder) {
                break;
            }
        }
        let lists = lists.iter().filter(|list| file.starts_with(list.path()));
        let mut verdicts = lists.map(|list| list.matched_path_or_any_parents(&file, false));
        Ok(verdicts
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore()))
    }
}
