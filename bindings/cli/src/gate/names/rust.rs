//! `use`, `type`, and items.

use std::ops::Range;

use super::{Names, Tokens};

pub fn learn<'a>(names: &mut Names<'a>, tokens: &Tokens<'a>, index: usize) {
    let next = index + 1;
    match tokens.code(index) {
        // `use<'a>` is a bound.
        "use" if tokens.code(next) != "<" => {
            let end = tree(names, tokens, next, &tokens.block(index));
            names.introduce(index..end);
        }
        "type" if tokens.code(index + 2) == "=" => {
            let (target, _) = tokens.path(index + 3, "::");
            names.bind(tokens.code(next), Some(target), tokens.block(index));
        }
        "struct" | "enum" | "trait" | "mod" => names.define(tokens, next, tokens.block(index)),
        // A method does not hide a function of its name, and a variable may: see `Names::meanings`.
        "fn" => names.introduce(next..next + 1),
        "let" | "mut" | "|" | "(" | "," | "{" if is_variable(tokens, next) => {
            let around = tokens.block(index);
            names.define(tokens, next, around);
        }
        _ => {}
    }
}

fn is_variable(tokens: &Tokens<'_>, index: usize) -> bool {
    match tokens.code(index + 1) {
        ":" | "=" => true,
        "|" => tokens.before(index) == "|",
        _ => false,
    }
}

/// Reads a `use` tree, and gives the index after it.
fn tree<'a>(
    names: &mut Names<'a>,
    tokens: &Tokens<'a>,
    start: usize,
    scope: &Range<usize>,
) -> usize {
    let mut last = start;
    let mut branches = vec![(Vec::new(), start)];
    while let Some((mut target, start)) = branches.pop() {
        let (path, end) = tokens.path(start + usize::from(tokens.code(start) == "::"), "::");
        let is_own = target.is_empty();
        target.extend(path.into_iter().filter(|part| is_own || *part != "self"));
        let next = end + usize::from(tokens.code(end) == "::");
        last = last.max(match tokens.code(next) {
            "{" => {
                branches.extend(
                    tokens
                        .items(next)
                        .into_iter()
                        .map(|item| (target.clone(), item)),
                );
                tokens.closer(next)
            }
            "*" => {
                names.globs.push(target);
                next
            }
            _ => names.import(tokens, target, end, scope.clone()),
        });
    }
    last
}
