//! `using`, `typedef` and `namespace`, and declarations, which look much like calls.

use super::{Names, Tokens};

const BEFORE_A_CALL: [&str; 11] = [
    "return",
    "else",
    "do",
    "case",
    "throw",
    "and",
    "or",
    "not",
    "co_return",
    "co_await",
    "co_yield",
];
const AFTER_PARAMETERS: [&str; 5] = ["{", "const", "noexcept", "override", "final"];

pub fn learn<'a>(names: &mut Names<'a>, tokens: &Tokens<'a>, index: usize) {
    let path = |start: usize| tokens.path(start + usize::from(tokens.code(start) == "::"), "::");
    // A class's alias is seen by its methods outside the braces too.
    let file = 0..tokens.len();
    let next = tokens.code(index + 1);
    match tokens.code(index) {
        "using" if next == "namespace" => names.globs.push(path(index + 2).0),
        "using" | "namespace" if tokens.code(index + 2) == "=" => {
            names.bind(next, Some(path(index + 3).0), file)
        }
        "using" => {
            let (target, end) = path(index + 1);
            names.import(tokens, target, end, tokens.block(index));
            names.introduce(index..end);
        }
        "typedef" => {
            let (target, end) = path(index + 1);
            names.bind(tokens.code(end), Some(target), file);
        }
        _ if next == "(" && tokens.word(index).is_some() => {
            let closer = tokens.closer(index + 1);
            let has_body = AFTER_PARAMETERS.contains(&tokens.code(closer + 1));
            if has_body && !matches!(tokens.before(index), ":" | ",") {
                names.define(tokens, index, tokens.block(index));
            } else if follows_a_type(tokens, index) || initializes_a_member(tokens, index) {
                names.introduce(index..index + 1);
            }
        }
        _ => {}
    }
}

fn follows_a_type(tokens: &Tokens<'_>, index: usize) -> bool {
    let is_macro_body = tokens.code(index.wrapping_sub(2)) == "define";
    let word = tokens.word(index.wrapping_sub(1));
    !is_macro_body
        && word.is_some_and(|word| !BEFORE_A_CALL.contains(&word))
        && !follows_a_directive(tokens, index)
}

/// The last word of `#endif` or `#ifdef NAME` is no type.
fn follows_a_directive(tokens: &Tokens<'_>, index: usize) -> bool {
    let code = |back: usize| tokens.code(index.wrapping_sub(back));
    (code(2) == "#" && code(1) != "define") || code(3) == "#"
}

/// As `time` in `Event(int t) : time(t), id(0) {}`.
fn initializes_a_member(tokens: &Tokens<'_>, index: usize) -> bool {
    let mut after = tokens.closer(index + 1) + 1;
    while tokens.code(after) == "," && matches!(tokens.code(after + 2), "(" | "{") {
        after = tokens.closer(after + 2) + 1;
    }
    matches!(tokens.before(index), ":" | ",") && tokens.code(after) == "{"
}
