//! The files that are allowed real time.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::files::{is_repository, read_text};

pub const ALLOW_LIST: &str = ".tickline-allow";

/// The patterns of `--allow`, and of each folder's allow list.
pub struct AllowList {
    given: Arc<Gitignore>,
    /// Each folder that has been asked about, and its list.
    known: Mutex<HashMap<PathBuf, Arc<Gitignore>>>,
}

fn compile<'a>(folder: &Path, patterns: impl Iterator<Item = &'a str>) -> Result<Arc<Gitignore>> {
    let mut builder = GitignoreBuilder::new(folder);
    for pattern in patterns {
        // To git, `./src` would match nothing.
        let anchored = pattern
            .strip_prefix('.')
            .filter(|rest| rest.starts_with('/'));
        builder.add_line(None, anchored.unwrap_or(pattern))?;
    }
    Ok(builder.build()?.into())
}

impl AllowList {
    pub fn new(patterns: &[String]) -> Result<Self> {
        let folder = std::env::current_dir()?.canonicalize()?;
        Ok(Self {
            given: compile(&folder, patterns.iter().map(String::as_str))?,
            known: Mutex::default(),
        })
    }

    fn of_folder(&self, folder: &Path) -> Result<Arc<Gitignore>> {
        let mut known = self.known.lock().expect("nothing panics under the lock");
        if !known.contains_key(folder) {
            let path = folder.join(ALLOW_LIST);
            let text = path.exists().then(|| read_text(&path)).transpose();
            let list =
                text.and_then(|text| compile(folder, text.unwrap_or_default().split(['\n', '\r'])));
            let list = list.with_context(|| format!("cannot read {}", path.display()))?;
            known.insert(folder.into(), list);
        }
        Ok(known[folder].clone())
    }

    /// The nearest list that speaks of the file decides, however the file was reached.
    pub fn allows(&self, file: &Path) -> Result<bool> {
        let file = std::path::absolute(file)?;
        let folder = file.parent().unwrap_or(&file).canonicalize()?;
        let file = folder.join(file.file_name().unwrap_or_default());
        let mut lists = vec![self.given.clone()];
        for folder in folder.ancestors() {
            lists.push(self.of_folder(folder)?);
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
