//! The table, as configuration for each language's own linter.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::language::Language;
use super::rules::{self, GLOBAL_OBJECTS};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Linter {
    /// For clippy.toml
    Clippy,
    /// For ruff.toml, or a file that it extends
    Ruff,
    /// A module for eslint.config.mjs to import
    Eslint,
}

impl Linter {
    pub fn configuration(self) -> String {
        let (comment, name, body) = match self {
            Self::Clippy => ("#", "clippy", clippy()),
            Self::Ruff => ("#", "ruff", ruff()),
            Self::Eslint => ("//", "eslint", eslint()),
        };
        format!(
            "{comment} Keeps code on the injected clock. Written by `tickline gate --print {name}`.\n{body}"
        )
    }
}

/// `allow-invalid` is for the crates that a project does not use.
fn clippy() -> String {
    let entries = rules::names(Language::Rust).map(|(name, rule)| {
        let (path, reason) = (name.replace('#', "::"), rule.advice());
        format!("    {{ path = {path:?}, reason = \"it {reason}\", allow-invalid = true }},\n")
    });
    format!("disallowed-methods = [\n{}]\n", String::from_iter(entries))
}

/// Ruff bans a name whatever its arguments, so names such as `time.gmtime()` are left to the gate.
fn ruff() -> String {
    let names = rules::names(Language::Python).filter(|(name, _)| !name.contains('('));
    let entries = names.map(|(name, rule)| format!("{name:?}.msg = \"it {}\"\n", rule.advice()));
    let start = "[lint]\nextend-select = [\"TID251\"]\n\n[lint.flake8-tidy-imports.banned-api]";
    format!("{start}\n{}", String::from_iter(entries))
}

fn eslint() -> String {
    let mut rules = BTreeMap::<_, Vec<Value>>::new();
    let mut restrict = |what: &str, option| {
        let options = rules.entry(format!("no-restricted-{what}"));
        options.or_insert_with(|| vec!["error".into()]).push(option);
    };
    let mut modules = BTreeMap::<_, (Vec<_>, String)>::new();
    for (name, rule) in rules::names(Language::JavaScript { has_jsx: false }) {
        let message = format!("It {}.", rule.advice());
        if let Some(class) = name.strip_suffix("()") {
            let call = ":matches(NewExpression, CallExpression)";
            let selector = format!("{call}[callee.name='{class}'][arguments.length=0]");
            restrict(
                "syntax",
                json!({ "selector": selector, "message": message }),
            );
            continue;
        }
        match name
            .trim_start_matches("node:")
            .split('.')
            .collect::<Vec<_>>()[..]
        {
            [module, member] if name.starts_with("node:") => {
                let (members, advice) = modules.entry(module).or_default();
                members.push(member);
                advice.push_str(&format!("`{member}` {}. ", rule.advice()));
            }
            [global] => {
                restrict("globals", json!({ "name": global, "message": message }));
                for object in GLOBAL_OBJECTS {
                    restrict(
                        "properties",
                        json!({ "object": object, "property": global, "message": message }),
                    );
                }
            }
            // ESLint goes by the object's name: the first is the global again, the second anyone's.
            [_, "performance" | "scheduler", _] => {}
            [.., object, property] => {
                restrict(
                    "properties",
                    json!({ "object": object, "property": property, "message": message }),
                );
            }
            [] => {}
        }
    }
    for (module, (members, advice)) in modules {
        for name in [module.into(), format!("node:{module}")] {
            restrict(
                "imports",
                json!({ "name": name, "importNames": members, "message": advice.trim_end() }),
            );
        }
    }
    let rules = rules.into_iter().map(|(name, options)| {
        let options = String::from_iter(options.iter().map(|option| format!("      {option},\n")));
        format!("    {name:?}: [\n{options}    ],\n")
    });
    format!(
        "export default {{\n  name: \"tickline\",\n  rules: {{\n{}  }},\n}};\n",
        String::from_iter(rules)
    )
}
