//! Strings and characters, in all their forms.

use super::{Kind, Language, Lexer, is_in_word};

impl Lexer<'_> {
    /// Reads a string if `word`, just read, is the prefix of one.
    pub(super) fn prefixed_string(&mut self, word: &str) -> bool {
        let start = self.at;
        if !self.rest().starts_with(['"', '\'', '#']) {
            return false;
        }
        let is_made_of = |letters: &str| word.chars().all(|letter| letters.contains(letter));
        let end = match self.language {
            Language::Python if word.len() <= 2 && is_made_of("bfrtuBFRTU") => {
                let quote = ['"', '\'']
                    .into_iter()
                    .find(|&quote| self.rest().starts_with(quote));
                return quote.is_some_and(|quote| {
                    self.next();
                    self.string(word, quote);
                    true
                });
            }
            Language::Rust if matches!(word, "r" | "br" | "cr") => {
                let hashes = self.eat_while(|letter| letter == '#');
                self.eat("\"").then(|| format!("\"{hashes}"))
            }
            Language::C | Language::Cpp if matches!(word, "R" | "LR" | "uR" | "UR" | "u8R") => {
                let is_quoted = self.eat("\"");
                let tag = self.eat_while(|letter| letter != '(' && !letter.is_whitespace());
                (is_quoted && self.eat("(")).then(|| format!("){tag}\""))
            }
            _ => None,
        };
        match &end {
            Some(end) => {
                self.skip_past(end);
                self.push(Kind::Value, "", start);
            }
            None => self.at = start,
        }
        end.is_some()
    }

    /// Reads a string whose opening `quote` has just been read.
    pub(super) fn string(&mut self, prefix: &str, quote: char) {
        if self.language == Language::Rust && quote == '\'' && self.eat_lifetime() {
            return;
        }
        let opening = self.at - 1;
        let is_triple = self.language == Language::Python && self.eat(&format!("{quote}{quote}"));
        let (start, close) = (self.at, &self.source[opening..self.at]);
        let spans_lines = is_triple || quote == '`' || self.language == Language::Rust;
        let has_fields = prefix.contains(['f', 'F', 't', 'T']);
        let has_named_escapes = has_fields && !prefix.contains(['r', 'R']);
        let end = loop {
            self.skip_bytes(|byte| {
                !matches!(byte, b'"' | b'\'' | b'`' | b'\\' | b'\n' | b'{' | b'$')
            });
            let end = self.at;
            if self.eat(close) || (!spans_lines && self.rest().starts_with('\n')) {
                break end;
            }
            match self.next() {
                None => break end,
                Some('\\') if has_named_escapes && self.eat("N{") => {}
                Some('\\') if has_fields && self.rest().starts_with('{') => {}
                Some('\\') => drop(self.next()),
                Some('{') if has_fields && !self.eat("{") => self.hole(),
                Some('$') if quote == '`' && self.eat("{") => self.hole(),
                Some(_) => {}
            }
        };
        self.push(Kind::Value, &self.source[start..end], opening);
    }

    /// `'a`, as against `'a'`.
    fn eat_lifetime(&mut self) -> bool {
        let start = self.at;
        let is_lifetime = !self.eat_while(is_in_word).is_empty() && !self.rest().starts_with('\'');
        if !is_lifetime {
            self.at = start;
        }
        is_lifetime
    }
}
