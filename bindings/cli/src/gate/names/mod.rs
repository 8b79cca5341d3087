//! What a file's names stand for: its imports, its aliases, and its own definitions.

mod c;
mod javascript;
mod python;
mod rust;

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::language::Language;
use super::meaning::Meaning;
use super::rules::GLOBAL_OBJECTS;
use super::suspects::Suspects;
use super::tokens::Tokens;

pub use javascript::expression;

type Path<'a> = Vec<&'a str>;

/// An alias may name others, or itself. Following one name ends after this many.
const MOST_ALIASES: usize = 64;

struct Binding<'a> {
    /// `None` for the file's own variable, function or type.
    target: Option<Path<'a>>,
    scope: Range<usize>,
}

impl Binding<'_> {
    fn leads_to(&self, words: &FxHashSet<&str>) -> bool {
        let first = self.target.as_ref().and_then(|target| target.first());
        first.is_some_and(|first| words.contains(first))
    }
}

pub struct Names<'a> {
    language: Language,
    tokens: &'a Tokens<'a>,
    pub suspects: &'a Suspects,
    /// By name, and by the innermost bracket that holds the whole scope.
    bindings: FxHashMap<(&'a str, Option<usize>), Vec<Binding<'a>>>,
    /// The suspects' words, and the names that lead to one.
    leads: FxHashSet<&'a str>,
    /// Modules whose every name is imported.
    globs: Vec<Path<'a>>,
    /// For each token, whether it only introduces a name, and so is no use of one.
    introduces: Vec<bool>,
}

impl<'a> Names<'a> {
    pub fn of(tokens: &'a Tokens<'a>, language: Language, suspects: &'a Suspects) -> Self {
        let mut names = Self {
            language,
            tokens,
            suspects,
            bindings: FxHashMap::default(),
            leads: suspects.words.iter().copied().chain(["node:"]).collect(),
            globs: Vec::new(),
            introduces: vec![false; tokens.len()],
        };
        let learn = match language {
            Language::Rust => rust::learn,
            Language::C | Language::Cpp => c::learn,
            Language::Python => python::learn,
            Language::JavaScript { .. } => javascript::learn,
        };
        for index in 0..tokens.len() {
            if !names.introduces[index] {
                learn(&mut names, tokens, index);
            }
        }
        names.spread_leads();
        names
    }

    /// An alias may stand before the name that it is for.
    fn spread_leads(&mut self) {
        for _ in 0..MOST_ALIASES {
            let known = self.leads.len();
            for ((name, _), bindings) in &self.bindings {
                if bindings.iter().any(|binding| binding.leads_to(&self.leads)) {
                    self.leads.insert(name);
                }
            }
            if self.leads.len() == known {
                return;
            }
        }
    }

    /// False spares a closer look at a name that starts with `word`.
    pub fn may_lead_to_a_rule(&self, word: &str) -> bool {
        self.leads.contains(word)
    }

    pub fn introduces(&self, index: usize) -> bool {
        self.introduces[index]
    }

    /// What `path` may stand for at `index`. `is_called` tells a function from a variable of its name.
    pub fn meanings(&self, path: &[&'a str], index: usize, is_called: bool) -> Vec<Meaning<'a>> {
        let mut meanings = Vec::new();
        let (is_bare, mut steps) = (path.len() == 1 && !is_called, 0..MOST_ALIASES);
        self.expand(path, index, is_bare, &mut steps, &mut meanings);
        meanings
    }

    fn expand(
        &self,
        path: &[&'a str],
        index: usize,
        is_bare: bool,
        steps: &mut Range<usize>,
        meanings: &mut Vec<Meaning<'a>>,
    ) {
        let Some((&first, rest)) = path.split_first().filter(|_| steps.next().is_some()) else {
            return;
        };
        let is_visible = |binding: &&Binding| binding.scope.contains(&index);
        let brackets = self.tokens.brackets_around(index).map(Some).chain([None]);
        let mut around = brackets.filter_map(|bracket| self.bindings.get(&(first, bracket)));
        let Some((visible, innermost)) = around.find_map(|all| {
            let visible = all.iter().filter(is_visible);
            Some((
                visible.clone(),
                visible.map(|binding| binding.scope.len()).min()?,
            ))
        }) else {
            let is_global_object = self.language.is_javascript() && GLOBAL_OBJECTS.contains(&first);
            let path = if is_global_object { rest } else { path };
            meanings.push(Meaning {
                path: path.into(),
                is_unbound: true,
            });
            meanings.extend(self.globs.iter().map(|glob| Meaning {
                path: [glob, path].concat(),
                is_unbound: false,
            }));
            return;
        };
        let nearest = visible.filter(|binding| binding.scope.len() == innermost);
        if is_bare && nearest.clone().any(|binding| binding.target.is_none()) {
            return;
        }
        for target in nearest.filter_map(|binding| binding.target.as_deref()) {
            let path = [target, rest].concat();
            // A Python import is whole as it stands: in `from time import time`, the first is the module.
            if self.language == Language::Python || target.first() == Some(&first) {
                meanings.push(Meaning {
                    path,
                    is_unbound: false,
                });
            } else {
                self.expand(&path, index, false, steps, meanings);
            }
        }
    }

    fn bind(&mut self, name: &'a str, target: Option<Path<'a>>, scope: Range<usize>) {
        let is_a_block =
            self.tokens.code(scope.start) == "{" && self.tokens.closer(scope.start) == scope.end;
        let bracket = if is_a_block {
            Some(scope.start)
        } else {
            self.tokens.opener(scope.start)
        };
        let bindings = self.bindings.entry((name, bracket)).or_default();
        if !bindings
            .iter()
            .any(|known| known.scope == scope && known.target == target)
        {
            bindings.push(Binding { target, scope });
        }
    }

    fn introduce(&mut self, range: Range<usize>) {
        let end = range.end.min(self.introduces.len());
        self.introduces[range.start.min(end)..end].fill(true);
    }

    /// The word at `index` names something of the file's own.
    fn define(&mut self, tokens: &Tokens<'a>, index: usize, scope: Range<usize>) {
        if let Some(name) = tokens.word(index) {
            self.bind(name, None, scope);
            self.introduce(index..index + 1);
        }
    }

    /// Binds the import of `target`, whose name ends before `end`, where `as NAME` may stand.
    /// Gives the index after it all.
    fn import(
        &mut self,
        tokens: &Tokens<'a>,
        target: Path<'a>,
        end: usize,
        scope: Range<usize>,
    ) -> usize {
        let alias = tokens.word(end + 1).filter(|_| tokens.code(end) == "as");
        if let Some(name) = alias.or(target.last().copied()) {
            self.bind(name, Some(target), scope);
        }
        if alias.is_some() { end + 2 } else { end }
    }
}
