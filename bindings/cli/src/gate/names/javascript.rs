//! `import`, `require`, variables and parameters.

use std::ops::Range;

use super::{Names, Path, Tokens};

pub fn learn<'a>(names: &mut Names<'a>, tokens: &Tokens<'a>, index: usize) {
    let next = index + 1;
    match tokens.code(index) {
        "import" if !matches!(tokens.code(next), "(" | ".") => import(names, tokens, index),
        "const" | "let" | "var" => variable(names, tokens, next),
        "function" | "class" => names.define(tokens, next, tokens.block(index)),
        // A type, or a test for the function's presence.
        "typeof" => names.introduce(next..next + 1),
        // A key, or an assignment that replaces the function.
        "{" | "}" | "," | ";" | "readonly" | "private" | "public" | "protected" | "static"
            if matches!(
                (tokens.code(index + 2), tokens.code(index + 3)),
                (":" | "=", _) | ("?", ":" | "(")
            ) =>
        {
            names.introduce(next..next + 1);
        }
        _ => {}
    }
    if tokens.code(index) == "(" {
        parameters(names, tokens, index);
    }
}

/// A module, as the start of a path.
fn module(name: &str) -> Path<'_> {
    vec!["node:", name.strip_prefix("node:").unwrap_or(name)]
}

/// The module that `require("m")` or `import("m")` at `start` loads, and the index after it.
fn loaded<'a>(tokens: &Tokens<'a>, start: usize) -> Option<(Path<'a>, usize)> {
    let is_load =
        matches!(tokens.code(start), "require" | "import") && tokens.code(start + 1) == "(";
    let name = tokens.value(start + 2).filter(|_| is_load)?;
    Some((module(name), tokens.closer(start + 1) + 1))
}

/// A name, or a module that is loaded in place, with the members that follow it.
pub fn expression<'a>(tokens: &Tokens<'a>, start: usize) -> (Path<'a>, usize) {
    match loaded(tokens, start) {
        Some((module, end)) if tokens.code(end) == "." => {
            let (members, end) = tokens.path(end + 1, ".");
            ([module, members].concat(), end)
        }
        Some(module) => module,
        None => tokens.path(start, "."),
    }
}

fn import<'a>(names: &mut Names<'a>, tokens: &Tokens<'a>, index: usize) {
    let file = 0..tokens.len();
    let Some(end) =
        (index..tokens.len()).find(|&end| tokens.value(end).is_some() || tokens.code(end) == ";")
    else {
        return;
    };
    let module = module(tokens.value(end).unwrap_or_default());
    for at in index + 1..end {
        let Some(word) = tokens.word(at) else {
            continue;
        };
        let is_member = tokens.opener(at).is_some_and(|opener| opener > index);
        if is_member && tokens.before(at) != "as" {
            let member = Some(word).filter(|word| *word != "default");
            let target = module.iter().copied().chain(member).collect();
            names.import(tokens, target, at + 1, file.clone());
        } else if !is_member && matches!(tokens.code(at + 1), "from" | "," | "=") {
            names.bind(word, Some(module.clone()), file.clone());
        }
    }
    names.introduce(index..end);
}

fn variable<'a>(names: &mut Names<'a>, tokens: &Tokens<'a>, start: usize) {
    let is_pattern = matches!(tokens.code(start), "{" | "[");
    let equals = if is_pattern {
        tokens.closer(start)
    } else {
        start
    } + 1;
    let value = equals + 1 + usize::from(tokens.code(equals + 1) == "await");
    let (target, end) = expression(tokens, value);
    let is_alias = tokens.code(equals) == "="
        && !target.is_empty()
        && !matches!(tokens.code(end), "(" | "[" | "=>")
        && tokens.word(end).is_none_or(|_| target[0] != "new");
    // `const wait = setTimeout` is reported where it stands, and not again at each `wait`.
    let is_reported = || {
        let meanings = names.meanings(&target, value, true);
        meanings
            .iter()
            .any(|meaning| meaning.rule(names.suspects, names.language, None).is_some())
    };
    let target = (is_alias && (is_pattern || !is_reported())).then_some(target);
    pattern(names, tokens, start, target, &tokens.block(start));
}

/// Binds the name at `start`, or each name in the braces or brackets there.
fn pattern<'a>(
    names: &mut Names<'a>,
    tokens: &Tokens<'a>,
    start: usize,
    target: Option<Path<'a>>,
    scope: &Range<usize>,
) {
    let mut parts = vec![(start, target)];
    while let Some((start, target)) = parts.pop() {
        let start = start + usize::from(tokens.code(start) == "...");
        match tokens.code(start) {
            "[" => parts.extend(tokens.items(start).into_iter().map(|item| (item, None))),
            "{" => parts.extend(tokens.items(start).into_iter().map(|item| {
                let member = target
                    .as_ref()
                    .map(|whole| [whole, &[tokens.code(item)][..]].concat());
                names.introduce(item..item + 1);
                (
                    if tokens.code(item + 1) == ":" {
                        item + 2
                    } else {
                        item
                    },
                    member,
                )
            })),
            _ => {
                if let Some(name) = tokens.word(start) {
                    names.bind(name, target, scope.clone());
                    names.introduce(start..start + 1);
                }
            }
        }
    }
}

/// If the bracket at `opener` holds a function's parameters, binds them.
fn parameters<'a>(names: &mut Names<'a>, tokens: &Tokens<'a>, opener: usize) {
    let after = tokens.closer(opener) + 1;
    if matches!(
        tokens.before(opener),
        "if" | "for" | "while" | "switch" | "with" | "await"
    ) {
        return;
    }
    // In `ready ? later(1) : 0` and `case later(1):`, the colon starts no return type.
    let may_be_member = |name: usize| {
        matches!(
            tokens.before(name),
            "{" | "}"
                | ";"
                | ","
                | "async"
                | "static"
                | "public"
                | "private"
                | "protected"
                | "abstract"
                | "override"
        ) || tokens.code(name) == "function"
            || tokens.before(name) == "function"
    };
    let is_named = tokens
        .word(opener.wrapping_sub(1))
        .is_some_and(|word| word != "async");
    let has_return_type = tokens.code(after) == ":" && (!is_named || may_be_member(opener - 1));
    let is_beside = |index: usize| tokens.opener(index) == tokens.opener(opener);
    let ends = |index: &usize| {
        is_beside(*index) && matches!(tokens.code(*index), ";" | "," | ")" | "]" | "}")
    };
    let starts_body = |index: &usize| matches!(tokens.code(*index), "{" | "=>");
    let body = match has_return_type {
        true => (after..tokens.len())
            .take_while(|index| !ends(index))
            .find(starts_body),
        false => Some(after).filter(starts_body),
    };
    if is_named && (body.is_some() || has_return_type) {
        names.introduce(opener - 1..opener);
    }
    let Some(body) = body else { return };
    let body = body + usize::from(tokens.code(body) == "=>");
    let end = match tokens.code(body) {
        "{" => tokens.closer(body),
        _ => (body..tokens.len()).find(ends).unwrap_or(tokens.len()),
    };
    for item in tokens.items(opener) {
        pattern(names, tokens, item, None, &(body..end));
    }
}
