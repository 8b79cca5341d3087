//! Recorded values as `src/recording/values.ts` passes them. A primitive or a `Buffer` is itself,
//! and anything else is an array whose first item says what the rest are.

use napi::bindgen_prelude::{
    Array, BigInt, Buffer, FromNapiValue, Null, ToNapiValue, Uint8ArraySlice,
};
use napi::{Result, ValueType, sys, type_of};
use tickline::recording::Value;

const LIST: i128 = 0;
/// Keys and values in turn.
const MAP: i128 = 1;
/// A type's name, and its data.
const TYPED: i128 = 2;
const MAX_SAFE_INTEGER: u128 = (1 << 53) - 1;

pub struct Wire(pub Value);

/// Whole numbers are the same in every language's recordings.
fn from_number(number: f64) -> Value {
    let whole = number as i64;
    let is_safe = u128::from(whole.unsigned_abs()) <= MAX_SAFE_INTEGER;
    match is_safe && (whole as f64).to_bits() == number.to_bits() {
        true => whole.into(),
        false => number.into(),
    }
}

fn from_tagged(items: Vec<Wire>) -> Option<Value> {
    let mut items = items.into_iter().map(|item| item.0);
    Some(match items.next()?.as_int()? {
        LIST => Value::List(items.collect()),
        MAP => Value::Map(std::iter::from_fn(|| items.next().zip(items.next())).collect()),
        _ => Value::typed(items.next()?.as_str()?, items.next()?),
    })
}

fn tagged(tag: i128, items: impl IntoIterator<Item = Value>) -> Vec<Wire> {
    [tag.into()].into_iter().chain(items).map(Wire).collect()
}

impl FromNapiValue for Wire {
    unsafe fn from_napi_value(env: sys::napi_env, raw: sys::napi_value) -> Result<Self> {
        // SAFETY: the caller passes a live value of this environment, and each conversion checks
        // the type again.
        let value = unsafe {
            match type_of!(env, raw)? {
                ValueType::Undefined => Value::Undefined,
                ValueType::Null => Value::Null,
                ValueType::Boolean => bool::from_napi_value(env, raw)?.into(),
                ValueType::Number => from_number(f64::from_napi_value(env, raw)?),
                ValueType::BigInt => BigInt::from_napi_value(env, raw)?.get_i128().0.into(),
                ValueType::String => String::from_napi_value(env, raw)?.into(),
                _ if is_array(env, raw) => {
                    let array = Array::from_napi_value(env, raw)?;
                    let items = (0..array.len()).filter_map(|at| array.get(at).transpose());
                    from_tagged(items.collect::<Result<_>>()?)
                        .ok_or_else(|| napi::Error::from_reason("a value is not encoded"))?
                }
                _ => Uint8ArraySlice::from_napi_value(env, raw)?.to_vec().into(),
            }
        };
        Ok(Self(value))
    }
}

/// # Safety
/// `raw` must be a live value of `env`.
unsafe fn is_array(env: sys::napi_env, raw: sys::napi_value) -> bool {
    let mut is_array = false;
    // SAFETY: the caller's promise.
    unsafe { sys::napi_is_array(env, raw, &mut is_array) };
    is_array
}

impl ToNapiValue for Wire {
    unsafe fn to_napi_value(env: sys::napi_env, wire: Self) -> Result<sys::napi_value> {
        macro_rules! give {
            ($value:expr) => {{
                let value = $value;
                // SAFETY: the caller passes a live environment.
                unsafe { ToNapiValue::to_napi_value(env, value) }
            }};
        }
        match wire.0 {
            Value::Null => give!(Null),
            Value::Undefined => give!(()),
            Value::Bool(truth) => give!(truth),
            Value::Int(number) if number.unsigned_abs() > MAX_SAFE_INTEGER => give!(number),
            Value::Int(number) => give!(number as f64),
            Value::Float(number) => give!(number),
            Value::Text(text) => give!(text),
            Value::Bytes(bytes) => give!(Buffer::from(bytes)),
            Value::List(items) => give!(tagged(LIST, items)),
            Value::Map(fields) => give!(tagged(MAP, fields.into_iter().flat_map(<[_; 2]>::from))),
            Value::Typed(name, data) => give!(tagged(TYPED, [name.into(), *data])),
        }
    }
}
