//! Finds the direct uses of real time in source code, without compiling it.

pub mod allow_list;
mod allowances;
pub mod files;
mod language;
mod lexer;
pub mod linters;
mod meaning;
mod names;
mod rules;
mod suspects;
mod tokens;

use std::borrow::Cow;

use language::Language;
use names::Names;
use rules::Rule;
use suspects::Suspects;
use tokens::Tokens;

/// One use of real time.
#[derive(Debug, PartialEq)]
pub struct Finding {
    pub line: usize,
    pub message: String,
}

/// The uses in `source` that no comment allows.
pub fn check(source: &str, language: Language) -> Vec<Finding> {
    let suspects = Suspects::in_source(source, language);
    if suspects.names.is_empty() {
        return Vec::new();
    }
    let source = match source.contains('\r') {
        true => Cow::from(source.replace("\r\n", "\n").replace('\r', "\n")),
        false => source.into(),
    };
    let (tokens, comments) = lexer::read(&source, language);
    let breaks: Vec<_> = memchr::memchr_iter(b'\n', source.as_bytes()).collect();
    let line_of = |offset: usize| breaks.partition_point(|&end| end < offset) + 1;
    let Some(allowed) = allowances::allowed_lines(&source, comments, line_of) else {
        return Vec::new();
    };
    let names = Names::of(&tokens, language, &suspects);
    let methods = methods(&tokens, &suspects);
    let mut findings = Vec::from_iter((0..tokens.len()).filter_map(|index| {
        let word = tokens.word(index).filter(|_| !names.introduces(index))?;
        let before = tokens.before(index);
        let (name, rule) = if before == "." || (before == "->" && language.is_c()) {
            let is_called = |(method, _): &Use| *method == word && tokens.code(index + 1) == "(";
            methods.iter().copied().find(is_called)?
        } else {
            names
                .may_lead_to_a_rule(word)
                .then(|| function(&tokens, index, language, &names))??
        };
        let line = line_of(tokens.all[index].offset);
        let message = format!("`{name}` {}", rule.advice());
        (!allowed.contains(&line)).then_some(Finding { line, message })
    }));
    findings.dedup();
    findings
}

type Use = (&'static str, &'static Rule);

/// The methods that count in this file, since its code has one of their cues.
fn methods(tokens: &Tokens<'_>, suspects: &Suspects) -> Vec<Use> {
    let has_cue = |rule: &Rule| {
        (0..tokens.len()).any(|index| {
            tokens
                .word(index)
                .is_some_and(|word| rule.cues.contains(&word))
        })
    };
    let methods = suspects
        .names
        .iter()
        .filter_map(|&(name, rule)| Some((name.split_once('#')?.1, rule)));
    methods.filter(|(_, rule)| has_cue(rule)).collect()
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
    let is_call = tokens.code(end) == "(";
    let arguments = (is_call || (before == "new" && language.is_javascript()))
        .then_some(|| if is_call { tokens.items(end).len() } else { 0 });
    // In C, so short a name is more often a variable than a pointer to the function.
    if language.is_c() && path.len() == 1 && arguments.is_none() {
        return None;
    }
    let meanings = names.meanings(&path, index, arguments.is_some());
    // A Python name that is not imported is no module.
    let meanings = meanings
        .iter()
        .filter(|meaning| language != Language::Python || !meaning.is_unbound);
    meanings.into_iter().find_map(|meaning| {
        meaning.rule(
            names.suspects,
            language,
            arguments.as_ref().map(|count| count as _),
        )
    })
}
