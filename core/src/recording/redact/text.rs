//! Finds named secrets in text: JSON, forms, URLs, header lines, XML and multipart bodies.
//!
//! It looks at what stands around each `:`, `=` and `>` and parses no document, so it also works on
//! text that is cut short, malformed, or one format inside another.

use std::ops::Range;

use memchr::{memchr, memchr2, memchr3_iter, memmem};

use super::rules::{Redaction, Secrecy};

type Spans = Vec<Range<usize>>;

/// How far back a name is looked for, and how far on the rest of a tag.
const REACH: usize = 512;

pub fn find_secrets(text: &[u8], rules: &Redaction, spans: &mut Spans) {
    let mut done = 0;
    for at in memchr3_iter(b':', b'=', b'>', text) {
        if at < done {
            continue;
        }
        let count = spans.len();
        match text[at] {
            b':' if text[at..].starts_with(b"://") => spans.extend(url_credentials(text, at + 3)),
            b'>' => spans.extend(element_content(text, at, rules)),
            _ => done = assignment(text, at, rules, spans).unwrap_or(done),
        }
        done = spans[count..]
            .last()
            .map_or(done, |span| span.end.max(done));
    }
}

/// The parts of the value at `span` that are secret.
pub fn secret_parts(text: &[u8], span: Range<usize>, secrecy: Secrecy, spans: &mut Spans) {
    if secrecy == Secrecy::Whole {
        return spans.push(span);
    }
    let mut start = span.start;
    for (index, part) in text[span].split(|&byte| byte == b';').enumerate() {
        let end = start + part.len();
        if index == 0 || secrecy == Secrecy::Cookies {
            spans.push(start + memchr(b'=', part).map_or(0, |equals| equals + 1)..end);
        } else if let Some(comma) = memmem::rfind(part, b", ") {
            // Several headers, joined into one.
            spans
                .extend(memchr(b'=', &part[comma..]).map(|equals| start + comma + equals + 1..end));
        }
        start = end + 1;
    }
}

fn run_end(text: &[u8], from: usize, belongs: impl Fn(u8) -> bool) -> usize {
    from + text[from..]
        .iter()
        .take_while(|&&byte| belongs(byte))
        .count()
}

fn run_start(text: &[u8], to: usize, belongs: impl Fn(u8) -> bool) -> usize {
    to - text[..to]
        .iter()
        .rev()
        .take(REACH)
        .take_while(|&&byte| belongs(byte))
        .count()
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric()
        || !byte.is_ascii()
        || matches!(byte, b'_' | b'-' | b'.' | b'%' | b'[' | b']')
}

fn url_credentials(text: &[u8], from: usize) -> Option<Range<usize>> {
    let end = run_end(text, from, |byte| {
        !b"/?#\"<>\\".contains(&byte) && !byte.is_ascii_whitespace()
    });
    Some(from..from + memchr::memrchr(b'@', &text[from..end])?)
}

/// `<password>…<`, given the first `>`.
fn element_content(text: &[u8], at: usize, rules: &Redaction) -> Option<Range<usize>> {
    let start = run_start(text, at, |byte| byte != b'<' && byte != b'>');
    let name = &text[start..run_end(text, start, |byte| is_in_name(byte) || byte == b':')];
    (text[..start].ends_with(b"<") && !text[..at].ends_with(b"/")).then_some(())?;
    rules.secrecy(name)?;
    let (opening, closing): (&[u8], &[u8]) = match text[at + 1..].starts_with(b"<![CDATA[") {
        true => (b"<![CDATA[", b"]]>"),
        false => (b"", b"<"),
    };
    let from = at + 1 + opening.len();
    let content =
        from..memmem::find(&text[from..], closing).map_or(text.len(), |length| from + length);
    (!text[content.clone()].trim_ascii().is_empty()).then_some(content)
}

/// `name=value`, `name: value` or `"name": value`, given the sign. Gives the end of the value.
fn assignment(text: &[u8], at: usize, rules: &Redaction, spans: &mut Spans) -> Option<usize> {
    let before = run_start(text, at, |byte| byte.is_ascii_whitespace());
    let name_end = run_start(text, before, |byte| matches!(byte, b'"' | b'\'' | b'\\'));
    let is_quoted = name_end < before;
    let name_start = run_start(text, name_end, |byte| {
        is_in_name(byte) || (is_quoted && byte == b' ')
    });
    let name = &text[name_start..name_end];
    if name == b"name" && text[at] == b'=' {
        spans.extend(form_part(text, at + 1, rules));
        return None;
    }
    let secrecy = rules.secrecy(name.strip_suffix(b"%5D").unwrap_or(name))?;
    let from = run_end(text, at + 1, |byte| {
        byte == b' ' || byte == b'\t' || (is_quoted && byte.is_ascii_whitespace())
    });
    let span = if let Some(inside) = quoted(text, from) {
        // In `"Password:", "Name:"` the quote ends a string, and opens none.
        let is_outside = text
            .get(inside.start)
            .is_none_or(|byte| b",:)]}> \r\n".contains(byte));
        (is_quoted || !is_outside).then_some(inside)?
    } else if is_quoted && text[at] == b':' {
        return Some(json_leaves(text, from, spans));
    } else if text[at] == b'=' && before == at && from == at + 1 {
        from..run_end(text, from, |byte| {
            !b"&;#\"'<>\\".contains(&byte) && !byte.is_ascii_whitespace()
        })
    } else {
        // Only a line of its own is a header or a setting. Elsewhere this is prose, code or SQL.
        let indent = run_start(text, name_start, |byte| byte == b' ');
        (text[at] == b':' && (indent == 0 || text[indent - 1] == b'\n')).then_some(())?;
        from..memchr2(b'\r', b'\n', &text[from..]).map_or(text.len(), |length| from + length)
    };
    if !is_placeholder(&text[span.clone()]) {
        secret_parts(text, span.clone(), secrecy, spans);
    }
    Some(span.end)
}

/// Whether this stands for a value in SQL, as in `password=$1`.
fn is_placeholder(value: &[u8]) -> bool {
    let end = value
        .iter()
        .rposition(|byte| !b",)".contains(byte))
        .map_or(0, |last| last + 1);
    match &value[..end] {
        [b'$', digits @ ..] => digits.iter().all(u8::is_ascii_digit),
        value => value == b"?" || value == b"%s" || value.starts_with(b"%("),
    }
}

/// The inside of the string that opens at `from`. Its quotes may be escaped, as in JSON in JSON.
fn quoted(text: &[u8], from: usize) -> Option<Range<usize>> {
    let opening = run_end(text, from, |byte| byte == b'\\');
    let quote = *text
        .get(opening)
        .filter(|byte| matches!(byte, b'"' | b'\''))?;
    let (escapes, start) = (opening - from, opening + 1);
    let mut slashes = 0;
    for (at, &byte) in text.iter().enumerate().skip(start) {
        if byte == quote && slashes % (2 * escapes + 2) == escapes {
            return Some(start..at - escapes);
        }
        slashes = if byte == b'\\' { slashes + 1 } else { 0 };
    }
    Some(start..text.len())
}

/// Every string and number in the JSON value at `from`, but not its keys. Gives its end.
fn json_leaves(text: &[u8], from: usize, spans: &mut Spans) -> usize {
    let (mut at, mut depth) = (from, 0_usize);
    while let Some(&byte) = text.get(at) {
        at = if let Some(inside) = quoted(text, at) {
            let end = text
                .len()
                .min(run_end(text, inside.end, |byte| byte == b'\\') + 1);
            let is_key =
                text.get(run_end(text, end, |byte| byte.is_ascii_whitespace())) == Some(&b':');
            spans.extend((!is_key).then_some(inside));
            end
        } else if byte == b'-' || byte.is_ascii_digit() {
            let end = run_end(text, at, |byte| {
                byte.is_ascii_digit() || b"+-.eE".contains(&byte)
            });
            spans.push(at..end);
            end
        } else {
            depth = (depth + usize::from(matches!(byte, b'{' | b'[')))
                .saturating_sub(matches!(byte, b'}' | b']').into());
            run_end(text, at, |byte| byte == b'\\').max(at + 1)
        };
        if depth == 0 {
            break;
        }
    }
    at
}

/// Whether the value at `span` is a bare JSON number, whose stand-in must be a number too.
pub fn is_json_number(text: &[u8], span: &Range<usize>) -> bool {
    let is_numeric = text[span.clone()]
        .iter()
        .all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(byte));
    let before = text[..span.start].trim_ascii_end();
    let is_value = before
        .strip_suffix(b":")
        .map_or(before.ends_with(b",") || before.ends_with(b"["), |name| {
            name.trim_ascii_end().ends_with(b"\"")
        });
    is_numeric && is_value
}

/// What a multipart field or an HTML input holds, given the place after its `name=`.
fn form_part(text: &[u8], from: usize, rules: &Redaction) -> Option<Range<usize>> {
    let near = &text[..text.len().min(from + REACH)];
    let name = quoted(near, from)?;
    rules.secrecy(&text[name.clone()])?;
    let rest = &near[name.end..];
    if text[..from].ends_with(b"form-data; name=") {
        let start = name.end + memmem::find(rest, b"\r\n\r\n")? + 4;
        return Some(
            start
                ..memmem::find(&text[start..], b"\r\n--")
                    .map_or(text.len(), |length| start + length),
        );
    }
    let tag = &rest[..memchr(b'>', rest)?];
    quoted(
        text,
        name.end + memmem::find(tag, b" value=")? + b" value=".len(),
    )
}
