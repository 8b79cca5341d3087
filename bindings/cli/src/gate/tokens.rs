//! A file's tokens, and the shapes that every language builds from them.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    Mark,
    /// A string, a number or another literal.
    Value,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub offset: usize,
}

impl Token<'_> {
    pub fn is(&self, code: &str) -> bool {
        self.kind != Kind::Value && self.text == code
    }
}

/// Any index may be asked for. Outside the file there is nothing, so `index.wrapping_sub(1)` is safe.
pub struct Tokens<'a> {
    pub all: Vec<Token<'a>>,
    /// For an opening bracket, its closing one.
    closers: Vec<usize>,
    /// For each token, the innermost bracket that it is inside.
    openers: Vec<Option<usize>>,
}

impl<'a> Tokens<'a> {
    pub fn new(all: Vec<Token<'a>>) -> Self {
        let mut closers = vec![all.len(); all.len()];
        let mut openers = Vec::with_capacity(all.len());
        let mut open = Vec::new();
        for (index, token) in all.iter().enumerate() {
            openers.push(open.last().copied());
            match (token.kind, token.text) {
                (Kind::Mark, "(" | "[" | "{") => open.push(index),
                (Kind::Mark, ")" | "]" | "}") => open
                    .pop()
                    .into_iter()
                    .for_each(|opener| closers[opener] = index),
                _ => {}
            }
        }
        Self {
            all,
            closers,
            openers,
        }
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    fn of_kind(&self, index: usize, kind: Kind) -> Option<&'a str> {
        self.all
            .get(index)
            .filter(|token| token.kind == kind)
            .map(|token| token.text)
    }

    pub fn word(&self, index: usize) -> Option<&'a str> {
        self.of_kind(index, Kind::Word)
    }

    pub fn value(&self, index: usize) -> Option<&'a str> {
        self.of_kind(index, Kind::Value)
    }

    /// The word or mark at `index`, or else nothing.
    pub fn code(&self, index: usize) -> &'a str {
        let token = self
            .all
            .get(index)
            .filter(|token| token.kind != Kind::Value);
        token.map_or("", |token| token.text)
    }

    pub fn before(&self, index: usize) -> &'a str {
        self.code(index.wrapping_sub(1))
    }

    pub fn closer(&self, opener: usize) -> usize {
        self.closers.get(opener).copied().unwrap_or(self.len())
    }

    pub fn opener(&self, inside: usize) -> Option<usize> {
        self.openers.get(inside).copied().flatten()
    }

    /// The opening brackets that `index` is inside, from the innermost out.
    pub fn brackets_around(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.opener(index), |&inner| self.opener(inner))
    }

    /// The innermost braces around `index`, or else the file.
    pub fn block(&self, index: usize) -> Range<usize> {
        let brace = self
            .brackets_around(index)
            .find(|&opener| self.code(opener) == "{");
        brace.map_or(0..self.len(), |brace| brace..self.closer(brace))
    }

    /// The parts of a name such as `a.b.c` that starts at `start`, and the index after it.
    pub fn path(&self, start: usize, separator: &str) -> (Vec<&'a str>, usize) {
        let mut parts = Vec::from_iter(self.word(start));
        let mut end = start + parts.len();
        while let Some(part) = self.word(end + 1).filter(|_| self.code(end) == separator) {
            parts.push(part);
            end += 2;
        }
        (parts, end)
    }

    /// Where each item of the list in the bracket at `opener` starts.
    pub fn items(&self, opener: usize) -> Vec<usize> {
        let (mut starts, mut index) = (Vec::new(), opener + 1);
        while index < self.closer(opener) {
            if index == opener + 1 || self.before(index) == "," {
                starts.push(index);
            }
            let opens = matches!(self.code(index), "(" | "[" | "{");
            index = if opens { self.closer(index) } else { index } + 1;
        }
        starts
    }
}
