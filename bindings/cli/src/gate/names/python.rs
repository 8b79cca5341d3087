//! `import`, `from`, and the names that a file gives to its own things. Each counts for the whole file.

use super::{Names, Tokens};

pub fn learn<'a>(names: &mut Names<'a>, tokens: &Tokens<'a>, index: usize) {
    let file = 0..tokens.len();
    match tokens.code(index) {
        "import" => {
            let mut end = index;
            while end == index || tokens.code(end) == "," {
                let (module, after) = tokens.path(end + 1, ".");
                // `import a.b` binds `a`, and `import a.b as c` binds `a.b`.
                let kept = if tokens.code(after) == "as" {
                    module.len()
                } else {
                    1
                };
                let target = module.into_iter().take(kept).collect();
                end = names.import(tokens, target, after, file.clone());
            }
            names.introduce(index..end);
        }
        "from" => from(names, tokens, index),
        "def" | "class" | "for" | "as" => names.define(tokens, index + 1, file),
        ";" | "(" | "," | "lambda"
            if tokens.code(index + 2) == "=" && !is_parameter(tokens, index + 1) =>
        {
            // A keyword argument hides nothing.
            match tokens.opener(index + 1) {
                Some(_) => names.introduce(index + 1..index + 2),
                None => names.define(tokens, index + 1, file),
            }
        }
        ";" if tokens.code(index + 2) == ":" => names.define(tokens, index + 1, file),
        "(" | "," | "*" | "lambda" if is_parameter(tokens, index + 1) => {
            names.define(tokens, index + 1, file)
        }
        _ => {}
    }
}

fn is_parameter(tokens: &Tokens<'_>, index: usize) -> bool {
    let is_product = tokens.before(index) == "*"
        && !matches!(tokens.code(index.wrapping_sub(2)), "(" | "," | "*");
    let list = tokens.opener(index).filter(|_| !is_product);
    tokens.before(index) == "lambda"
        || list.is_some_and(|list| tokens.code(list.wrapping_sub(2)) == "def")
}

fn from<'a>(names: &mut Names<'a>, tokens: &Tokens<'a>, index: usize) {
    let dots = (index + 1..)
        .take_while(|&dot| tokens.code(dot).starts_with('.'))
        .count();
    let (mut module, mut end) = match tokens.code(index + 1 + dots) {
        "import" => (Vec::new(), index + 1 + dots),
        _ => tokens.path(index + 1 + dots, "."),
    };
    // `yield from` and `raise … from` import nothing.
    if tokens.code(end) != "import" {
        return;
    }
    if dots > 0 {
        module.insert(0, ".");
    }
    end += usize::from(tokens.code(end + 1) == "(");
    if tokens.code(end + 1) == "*" {
        names.globs.push(module.clone());
    }
    while let Some(name) = tokens.word(end + 1) {
        let target = [&module[..], &[name]].concat();
        end = names.import(tokens, target, end + 2, 0..tokens.len());
        if tokens.code(end) != "," {
            break;
        }
    }
    names.introduce(index..end + 1);
}
