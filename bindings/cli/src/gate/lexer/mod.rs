//! Splits source into words and marks, leaving comments and the insides of strings out.
//!
//! It never fails: a file that does not compile still gets its best reading.

mod javascript;
mod strings;

use std::collections::HashSet;
use std::ops::Range;

use super::language::Language;
use super::tokens::{Kind, Token, Tokens};

/// Strings hold code that holds strings. Past this depth, the innermost is read as text.
const DEEPEST: usize = 200;

/// The tokens of `source`, whose lines end in `\n`, and where its comments are.
pub fn read(source: &str, language: Language) -> (Tokens<'_>, Vec<Range<usize>>) {
    let mut lexer = Lexer {
        source,
        language,
        at: 0,
        depth: 0,
        tokens: Vec::with_capacity(source.len() / 8),
        comments: Vec::new(),
        not_elements: HashSet::new(),
    };
    if source.starts_with("#!/") {
        lexer.skip_to("\n");
    }
    lexer.code();
    (Tokens::new(lexer.tokens), lexer.comments)
}

struct Lexer<'a> {
    source: &'a str,
    language: Language,
    at: usize,
    /// How many strings or elements the code being read is inside.
    depth: usize,
    tokens: Vec<Token<'a>>,
    comments: Vec<Range<usize>>,
    /// Each `<` that was tried as JSX and was not, so that it is tried once.
    not_elements: HashSet<usize>,
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '$')
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    fn next(&mut self) -> Option<char> {
        let letter = self.rest().chars().next()?;
        self.at += letter.len_utf8();
        Some(letter)
    }

    fn eat(&mut self, text: &str) -> bool {
        let is_next = self.rest().starts_with(text);
        self.at += if is_next { text.len() } else { 0 };
        is_next
    }

    fn eat_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|letter| !belongs(letter)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    /// `belongs` must take all bytes that are not ASCII, or none.
    fn skip_bytes(&mut self, belongs: impl Fn(u8) -> bool) {
        let rest = self.rest().bytes();
        self.at += rest.take_while(|&byte| belongs(byte)).count();
    }

    fn skip_to(&mut self, end: &str) {
        let rest = self.rest();
        let mut starts = memchr::memchr_iter(end.as_bytes()[0], rest.as_bytes());
        self.at += starts
            .find(|&at| rest[at..].starts_with(end))
            .unwrap_or(rest.len());
    }

    fn skip_past(&mut self, end: &str) {
        self.skip_to(end);
        self.eat(end);
    }

    fn push(&mut self, kind: Kind, text: &'a str, offset: usize) {
        self.tokens.push(Token { kind, text, offset });
    }

    /// Reads to the end of the source or, inside a string, of the hole.
    fn code(&mut self) {
        let is_python = self.language == Language::Python;
        let mut brackets = 0_usize;
        loop {
            self.skip_bytes(|byte| byte == b' ');
            let start = self.at;
            let may_be_skipped =
                matches!(self.source.as_bytes().get(start), Some(b'/' | b'#' | b'\\'));
            if may_be_skipped && (self.comment() || self.eat("\\\n")) {
                continue;
            }
            let Some(letter) = self.next() else { return };
            let ends_hole = letter == '}' || (is_python && letter == ':');
            if ends_hole && self.depth > 0 && brackets == 0 {
                return;
            }
            match letter {
                '\n' if is_python && brackets == 0 => self.push(Kind::Mark, ";", start),
                _ if letter.is_whitespace() => {}
                '0'..='9' => self.number(start),
                _ if is_in_word(letter) => self.word(start),
                '"' | '\'' => self.string("", letter),
                '`' if self.language.is_javascript() => self.string("", letter),
                '/' if self.regex() => {}
                '<' if self.element_in_code() => {}
                _ => {
                    match letter {
                        '(' | '[' | '{' => brackets += 1,
                        ')' | ']' | '}' => brackets = brackets.saturating_sub(1),
                        _ => {}
                    }
                    self.at += match self.source.as_bytes()[start..] {
                        [b'.', b'.', b'.', ..] => 2,
                        [b'-' | b'=', b'>', ..]
                        | [b'=' | b'!', b'=', ..]
                        | [b'?' | b'.', b'.', ..] => 1,
                        [b':', b':', ..] | [b'<', b'<', ..] => 1,
                        _ => 0,
                    };
                    let mark = &self.source[start..self.at];
                    self.push(Kind::Mark, if mark == "?." { "." } else { mark }, start);
                }
            }
        }
    }

    /// Code inside a string or an element, after its opening brace.
    fn hole(&mut self) {
        if self.depth < DEEPEST {
            self.depth += 1;
            self.push(Kind::Mark, "[", self.at);
            self.code();
            self.push(Kind::Mark, "]", self.at);
            self.depth -= 1;
        }
    }

    fn comment(&mut self) -> bool {
        let start = self.at;
        let is_python = self.language == Language::Python;
        if self.eat(if is_python { "#" } else { "//" }) {
            self.skip_to("\n");
            while self.language.is_c() && self.source[..self.at].ends_with('\\') && self.eat("\n") {
                self.skip_to("\n");
            }
        } else if !is_python && self.eat("/*") {
            let mut open = 1;
            while open > 0 {
                self.skip_bytes(|byte| byte != b'*' && byte != b'/');
                if self.eat("*/") {
                    open -= 1;
                } else if self.language == Language::Rust && self.eat("/*") {
                    open += 1;
                } else if self.next().is_none() {
                    break;
                }
            }
        } else {
            return false;
        }
        self.comments.push(start..self.at);
        true
    }

    fn number(&mut self, start: usize) {
        // C++ writes 1'000.
        let has_apostrophes = self.language.is_c();
        self.eat_while(|letter| is_in_word(letter) || (has_apostrophes && letter == '\''));
        self.push(Kind::Value, &self.source[start..self.at], start);
    }

    fn word(&mut self, start: usize) {
        self.skip_bytes(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        self.eat_while(is_in_word);
        let word = &self.source[start..self.at];
        if !self.prefixed_string(word) {
            self.push(Kind::Word, word, start);
        }
    }
}
