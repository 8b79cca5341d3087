//! Holds what a name stands for against the table.

use super::language::Language;
use super::rules::Rule;
use super::suspects::Suspects;

/// What a name may stand for.
pub struct Meaning<'a> {
    pub path: Vec<&'a str>,
    /// Whether the file never says what the path's first part is.
    pub is_unbound: bool,
}

impl Meaning<'_> {
    /// The name in the table that this is, and its rule. `arguments` counts those of a call.
    pub fn rule(
        &self,
        suspects: &Suspects,
        language: Language,
        arguments: Option<&dyn Fn() -> usize>,
    ) -> Option<(&'static str, &'static Rule)> {
        let separator = language.separator();
        // An import that this file cannot see, such as `use super::*`, may bring in `Instant`.
        let may_be_short = self.is_unbound
            && matches!(language, Language::Rust | Language::Cpp)
            && self.path.len() > 1;
        let path = match &self.path[..] {
            ["node:", rest @ ..] => format!("node:{}", rest.join(separator)),
            path => path.join(separator),
        };
        suspects.names.iter().find_map(|&(entry, rule)| {
            let (name, count) = match entry.split_once('(') {
                Some((name, list)) => (name, Some(list.matches('_').count())),
                None => (entry, None),
            };
            let is_whole =
                |rest: &str| rest.is_empty() || (count.is_none() && rest.starts_with(separator));
            let is_named = path.strip_prefix(name).is_some_and(is_whole)
                || (may_be_short
                    && name
                        .strip_suffix(&path)
                        .is_some_and(|start| start.ends_with(separator)))
                || name.split_once('#').is_some_and(|(owner, method)| {
                    // `Instant::elapsed(&start)`
                    self.path.last() == Some(&method)
                        && path == format!("{owner}{separator}{method}")
                });
            (is_named && count.is_none_or(|count| arguments.is_some_and(|given| given() == count)))
                .then_some((name, rule))
        })
    }
}
