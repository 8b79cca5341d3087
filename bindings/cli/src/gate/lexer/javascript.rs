//! Regular expressions and JSX, which start with what is elsewhere an operator.

use super::{DEEPEST, Kind, Language, Lexer, is_in_word};

const BEFORE_AN_EXPRESSION: [&str; 13] = [
    "await", "case", "default", "delete", "do", "else", "in", "of", "return", "throw", "typeof",
    "void", "yield",
];

impl Lexer<'_> {
    fn expects_expression(&self) -> bool {
        // `count++ / 2`, and TypeScript's `count! / 2`, go by what stands before those marks.
        let mut before = self.tokens.iter().rev();
        let mut last = before.next();
        match last.map(|token| (token.kind, token.text)) {
            Some((Kind::Mark, "!")) => last = before.next(),
            Some((Kind::Mark, sign @ ("+" | "-"))) => {
                return before.next().is_none_or(|token| token.text != sign);
            }
            _ => {}
        }
        last.is_none_or(|token| match token.kind {
            Kind::Word => BEFORE_AN_EXPRESSION.contains(&token.text),
            Kind::Mark if token.text == ")" => self.has_closed_a_condition(),
            Kind::Mark => token.text != "]",
            Kind::Value => false,
        })
    }

    fn has_closed_a_condition(&self) -> bool {
        let mut before = self.tokens.iter().rev();
        let mut open = 0;
        before.find(|token| {
            open += i32::from(token.is(")")) - i32::from(token.is("("));
            open == 0 && token.is("(")
        });
        (before.next()).is_some_and(|token| matches!(token.text, "if" | "while" | "for"))
    }

    /// Reads a regular expression if the `/` just read starts one.
    pub(super) fn regex(&mut self) -> bool {
        if !self.language.is_javascript() || !self.expects_expression() {
            return false;
        }
        let start = self.at;
        let mut is_in_class = false;
        loop {
            match self.next() {
                Some('\\') => drop(self.next()),
                Some(bracket @ ('[' | ']')) => is_in_class = bracket == '[',
                Some('/') if !is_in_class => break,
                Some('\n') | None => {
                    self.at = start;
                    return false;
                }
                Some(_) => {}
            }
        }
        self.eat_while(is_in_word);
        self.push(Kind::Value, "", start);
        true
    }

    /// Reads a JSX element if the `<` just read starts one that is closed. Otherwise it is a type's.
    pub(super) fn element_in_code(&mut self) -> bool {
        let (start, tokens, comments) = (self.at, self.tokens.len(), self.comments.len());
        if self.language != (Language::JavaScript { has_jsx: true })
            || self.not_elements.contains(&start)
            || !self.expects_expression()
        {
            return false;
        }
        self.push(Kind::Value, "", start);
        if self.element().is_some() {
            self.push(Kind::Value, "", start);
            return true;
        }
        self.not_elements.insert(start);
        self.at = start;
        self.tokens.truncate(tokens);
        self.comments.truncate(comments);
        false
    }

    fn element(&mut self) -> Option<()> {
        let mut open = Vec::new();
        loop {
            let is_closing = self.eat("/");
            let name = self.eat_while(|letter| is_in_word(letter) || "-.:".contains(letter));
            let is_empty = self.rest_of_tag()?;
            if is_closing {
                open.pop().filter(|opened| *opened == name)?;
            } else if !is_empty {
                open.push(name);
            }
            if open.is_empty() {
                return Some(());
            }
            loop {
                match self.next().filter(|_| open.len() < DEEPEST)? {
                    '<' => break,
                    '{' => self.hole(),
                    '>' | '}' => return None,
                    _ => {}
                }
            }
        }
    }

    /// Reads the attributes, and tells whether the tag closes itself.
    fn rest_of_tag(&mut self) -> Option<bool> {
        if self.eat("<") {
            self.skip_past(">");
        }
        loop {
            if self.comment() {
                continue;
            }
            match self.next()? {
                '>' => return Some(false),
                '/' => return self.eat(">").then_some(true),
                '{' => self.hole(),
                '"' => self.skip_past("\""),
                '\'' => self.skip_past("'"),
                '=' | '-' | ':' => {}
                letter if is_in_word(letter) || letter.is_whitespace() => {}
                _ => return None,
            }
        }
    }
}
