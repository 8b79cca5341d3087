//! The data that a recording holds. It is only ever data: nothing in it names code to run.

use std::fmt::{self, Display};

/// How much of a value a message shows.
const BRIEF_BYTES: usize = 200;

/// An argument, a result or a state, in a form that every language can read.
#[derive(Clone, Debug, Default)]
pub enum Value {
    /// `null` or `None`.
    #[default]
    Null,
    /// JavaScript's `undefined`.
    Undefined,
    /// True or false.
    Bool(bool),
    /// A whole number.
    Int(i128),
    /// A double, kept bit for bit.
    Float(f64),
    /// Text.
    Text(String),
    /// Bytes.
    Bytes(Vec<u8>),
    /// Values in order.
    List(Vec<Value>),
    /// Keys and their values. The order is kept, but a replay does not hold a call to it.
    Map(Vec<(Value, Value)>),
    /// A type of the language's own, such as `"Date"` or `"Decimal"`, and the data to rebuild it.
    /// A binding rebuilds only the types on a fixed list.
    Typed(String, Box<Value>),
}

impl Value {
    /// A map with text keys.
    pub fn map<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let fields = fields.into_iter();
        Self::Map(fields.map(|(key, value)| (key.into(), value)).collect())
    }

    /// A list.
    pub fn list<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    /// A [`Self::Typed`] value.
    pub fn typed(name: &str, value: impl Into<Value>) -> Self {
        Self::Typed(name.into(), Box::new(value.into()))
    }

    /// What a map holds under the text `key`.
    pub fn get(&self, key: &str) -> Option<&Value> {
        let Self::Map(fields) = self else {
            return None;
        };
        let field = fields.iter().find(|(name, _)| name.as_str() == Some(key));
        field.map(|(_, value)| value)
    }

    /// The text, if this is text.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The bytes, if this is bytes or text.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Bytes(bytes) => Some(bytes),
            _ => self.as_str().map(str::as_bytes),
        }
    }

    /// The number, if this is a whole number that fits `T`.
    pub fn as_int<T: TryFrom<i128>>(&self) -> Option<T> {
        match *self {
            Self::Int(number) => number.try_into().ok(),
            _ => None,
        }
    }

    /// The items, if this is a list.
    pub fn as_list(&self) -> Option<&[Value]> {
        match self {
            Self::List(items) => Some(items),
            _ => None,
        }
    }

    /// The start of the [`Display`] form, fit for one line of a message.
    pub fn brief(&self) -> String {
        cut(self, BRIEF_BYTES)
    }
}

/// About the first `most_bytes` of what `shown` displays. The rest is never worked out.
pub(super) fn cut(shown: &dyn Display, most_bytes: usize) -> String {
    struct Cut(String, usize);
    impl fmt::Write for Cut {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            for letter in text.chars() {
                if self.0.len() >= self.1 {
                    self.0.push('…');
                    return Err(fmt::Error);
                }
                self.0.push(letter);
            }
            Ok(())
        }
    }
    let mut cut = Cut(String::new(), most_bytes);
    let _ = fmt::write(&mut cut, format_args!("{shown}"));
    cut.0
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) | (Self::Undefined, Self::Undefined) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => {
                a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
            }
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::Bytes(a), Self::Bytes(b)) => a == b,
            (Self::List(a), Self::List(b)) => a == b,
            (Self::Map(a), Self::Map(b)) => a == b,
            (Self::Typed(a, x), Self::Typed(b, y)) => a == b && x == y,
            _ => false,
        }
    }
}

impl Eq for Value {}

/// One line, with control characters escaped, so that it is safe to print on a terminal.
impl Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comma = |index| if index == 0 { "" } else { ", " };
        match self {
            Self::Null => out.write_str("null"),
            Self::Undefined => out.write_str("undefined"),
            Self::Bool(truth) => write!(out, "{truth}"),
            Self::Int(number) => write!(out, "{number}"),
            Self::Float(number) => write!(out, "{number:?}"),
            Self::Text(text) => write!(out, "{text:?}"),
            Self::Bytes(bytes) => write!(out, "b\"{}\"", bytes.escape_ascii()),
            Self::Typed(name, value) => write!(out, "{}({value})", Plain(name)),
            Self::List(items) => {
                out.write_str("[")?;
                for (index, item) in items.iter().enumerate() {
                    write!(out, "{}{item}", comma(index))?;
                }
                out.write_str("]")
            }
            Self::Map(fields) => {
                out.write_str("{")?;
                for (index, (key, value)) in fields.iter().enumerate() {
                    write!(out, "{}{key}: {value}", comma(index))?;
                }
                out.write_str("}")
            }
        }
    }
}

/// Shows a recorded name without quotes, and with whatever a terminal would obey escaped.
pub(super) struct Plain<'a>(pub &'a str);

impl Display for Plain<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|letter| match letter {
            '"' | '\'' | '\\' => write!(out, "{letter}"),
            _ => write!(out, "{}", letter.escape_debug()),
        })
    }
}

macro_rules! value_from {
    ($($variant:ident: $($source:ty),+;)+) => {$($(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                Self::$variant(source.into())
            }
        }
    )+)+};
}

value_from! {
    Bool: bool;
    Int: i32, i64, i128, u32, u64;
    Float: f64;
    Text: &str, String;
    Bytes: &[u8], Vec<u8>;
    List: Vec<Value>;
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
