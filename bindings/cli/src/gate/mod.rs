//! Finds the direct uses of real time in source code, without compiling it.

pub mod files;
mod language;
mod lexer;
pub mod linters;
mod meaning;
mod names;
mod rules;
mod tokens;

use std::collections::HashSet;
use std::ops::Range;

use language::Language;
use names::Names;
use rules::Rule;
use tokens::Tokens;

const ALLOW: &str = "tickline: allow";
const ALLOW_FILE: &str = "tickline: allow-file";

/// One use of real time.
#[derive(Debug, PartialEq)]
pub struct Finding {
    pub line: usize,
    pub message: String,
}

/// The uses in `source` that no comment allows.
pub fn check(source: &str, language: Language) -> Vec<Finding> {
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    let (tokens, comments) = lexer::read(&source, language);
    let breaks: Vec<_> = source
        .match_indices('\n')
        .map(|(offset, _)| offset)
        .collect();
    let line_of = |offset: usize| breaks.partition_point(|&end| end < offset) + 1;

    let mut allowed = HashSet::new();
    for Range { start, end } in comments {
        let comment = &source[start..end];
        if comment.contains(ALLOW_FILE) {
            return Vec::new();
        } else if comment.contains(ALLOW) {
            let before = source[..start].rsplit('\n').next().unwrap_or_default();
            let after = source[end..].lines().next().unwrap_or_default();
            // In JSX, a comment stands in braces.
            let is_alone = matches!((before.trim(), after.trim()), ("", "") | ("{", "}"));
            allowed.extend(line_of(start)..=line_of(end) + usize::from(is_alone));
        }
    }

    let names = Names::of(&tokens, language);
    let cues = rules::names(language).flat_map(|(_, rule)| rule.cues);
    let words: HashSet<_> = (0..tokens.len())
        .filter_map(|index| tokens.word(index))
        .collect();
    let cues: HashSet<_> = cues.copied().filter(|cue| words.contains(cue)).collect();
    let mut findings = Vec::from_iter((0..tokens.len()).filter_map(|index| {
        tokens.word(index).filter(|_| !names.introduces(index))?;
        let (name, rule) = match tokens.before(index) {
            "." => method(&tokens, index, language, &cues),
            "->" if language.is_c() => method(&tokens, index, language, &cues),
            _ => function(&tokens, index, language, &names),
        }?;
        let line = line_of(tokens.all[index].offset);
        let message = format!("`{name}` {}", rule.advice());
        (!allowed.contains(&line)).then_some(Finding { line, message })
    }));
    findings.dedup();
    findings
}

type Use = (&'static str, &'static Rule);

fn method(
    tokens: &Tokens<'_>,
    index: usize,
    language: Language,
    cues: &HashSet<&str>,
) -> Option<Use> {
    let called = tokens
        .word(index)
        .filter(|_| !cues.is_empty() && tokens.code(index + 1) == "(")?;
    rules::names(language).find_map(|(name, rule)| {
        let (_, method) = name.split_once('#')?;
        (method == called && rule.cues.iter().any(|cue| cues.contains(cue)))
            .then_some((method, rule))
    })
}

fn function<'a>(
    tokens: &Tokens<'a>,
    index: usize,
    language: Language,
    names: &Names<'a>,
) -> Option<Use> {
    let before = tokens.before(index);
    let outer = index.wrapping_sub(2);
    let is_inner_part =
        tokens.word(outer).is_some_and(|word| word != "return") || tokens.code(outer) == ">";
    // `#name` is a private member in JavaScript.
    if (before == "::" && is_inner_part) || before == "#" {
        return None;
    }
    let (path, end) = match language {
        Language::JavaScript { .. } => names::expression(tokens, index),
        _ => tokens.path(index, language.separator()),
    };
    let arguments = match tokens.code(end) {
        "(" => Some(tokens.items(end).len()),
        _ => (before == "new" && language.is_javascript()).then_some(0),
    };
    // In C, so short a name is more often a variable than a pointer to the function.
    if language.is_c() && path.len() == 1 && arguments.is_none() {
        return None;
    }
    let meanings = names.meanings(&path, index, arguments.is_some());
    // A Python name that is not imported is no module.
    let meanings = meanings
        .iter()
        .filter(|meaning| language != Language::Python || !meaning.is_unbound);
    meanings
        .into_iter()
        .find_map(|meaning| meaning.rule(language, arguments))
}
