//! Values to CBOR and back, within the same limits, so that what is written can always be read.

use std::convert::Infallible;

use minicbor::data::{Tag, Type};
use minicbor::{Decoder, Encoder};

use super::{MAX_DEPTH, MAX_ITEMS};
use crate::recording::value::Value;

/// The registered tag for an object given as its type's name and its data.
const TYPED: Tag = Tag::new(27);
const BIG_NUMBERS: [Tag; 2] = [Tag::new(2), Tag::new(3)];

pub type Out<'a> = Encoder<&'a mut Vec<u8>>;

/// Why something cannot be encoded or decoded.
#[derive(Debug)]
pub struct Unfit(pub String);

impl From<minicbor::decode::Error> for Unfit {
    fn from(error: minicbor::decode::Error) -> Self {
        Self(error.to_string())
    }
}

impl From<minicbor::encode::Error<Infallible>> for Unfit {
    fn from(error: minicbor::encode::Error<Infallible>) -> Self {
        Self(error.to_string())
    }
}

/// Counts the values of one event.
#[derive(Default)]
struct Budget(usize);

impl Budget {
    #[inline]
    fn spend(&mut self, depth: usize) -> Result<(), Unfit> {
        self.0 += 1;
        if depth > MAX_DEPTH {
            return Err(Unfit(format!("a value nests more than {MAX_DEPTH} deep")));
        }
        if self.0 > MAX_ITEMS {
            return Err(Unfit(format!(
                "an event holds more than {MAX_ITEMS} values"
            )));
        }
        Ok(())
    }
}

pub fn encode(out: &mut Out<'_>, value: &Value) -> Result<(), Unfit> {
    encode_at(out, value, 0, &mut Budget::default())
}

fn encode_at(
    out: &mut Out<'_>,
    value: &Value,
    depth: usize,
    budget: &mut Budget,
) -> Result<(), Unfit> {
    budget.spend(depth)?;
    match value {
        Value::Null => out.null()?,
        Value::Undefined => out.undefined()?,
        Value::Bool(truth) => out.bool(*truth)?,
        Value::Int(number) => out.i128(*number)?,
        Value::Float(number) => out.f64(*number)?,
        Value::Text(text) => out.str(text)?,
        Value::Bytes(bytes) => out.bytes(bytes)?,
        Value::List(items) => {
            out.array(items.len() as u64)?;
            return items
                .iter()
                .try_for_each(|item| encode_at(out, item, depth + 1, budget));
        }
        Value::Map(fields) => {
            out.map(fields.len() as u64)?;
            let mut parts = fields.iter().flat_map(|(key, value)| [key, value]);
            return parts.try_for_each(|part| encode_at(out, part, depth + 1, budget));
        }
        Value::Typed(name, value) => {
            out.tag(TYPED)?.array(2)?.str(name)?;
            return encode_at(out, value, depth + 1, budget);
        }
    };
    Ok(())
}

pub fn decode(input: &mut Decoder<'_>) -> Result<Value, Unfit> {
    decode_at(input, 0, &mut Budget::default())
}

fn decode_at(input: &mut Decoder<'_>, depth: usize, budget: &mut Budget) -> Result<Value, Unfit> {
    budget.spend(depth)?;
    let mut inner = |input: &mut Decoder<'_>| decode_at(input, depth + 1, budget);
    Ok(match input.datatype()? {
        Type::Null => input.null().map(|()| Value::Null)?,
        Type::Undefined => input.undefined().map(|()| Value::Undefined)?,
        Type::Bool => input.bool()?.into(),
        Type::F16 | Type::F32 | Type::F64 => input.f64()?.into(),
        Type::String => input.str()?.into(),
        Type::Bytes => input.bytes()?.into(),
        // A stated length reserves nothing: the items must be there.
        Type::Array => {
            let items = (0..input.array()?.unwrap_or(0)).map(|_| inner(input));
            Value::List(items.collect::<Result<_, _>>()?)
        }
        Type::Map => {
            let fields = (0..input.map()?.unwrap_or(0)).map(|_| Ok((inner(input)?, inner(input)?)));
            Value::Map(fields.collect::<Result<_, Unfit>>()?)
        }
        Type::Tag if !BIG_NUMBERS.contains(&input.probe().tag()?) => {
            if input.tag()? != TYPED || input.array()? != Some(2) {
                return Err(Unfit("a value has a tag that is not known".into()));
            }
            Value::Typed(input.str()?.into(), Box::new(inner(input)?))
        }
        _ => input.i128()?.into(),
    })
}
