//! JSON values as component values, and back.

use heck::ToSnakeCase;
use serde_json::{Number, Value, json};
use wasmtime::component::Val;

use super::shape::{Case, Integer, Member, Shape};

/// The largest integer that is written as a JSON number. JavaScript clients round larger ones, so those are written as
/// strings of digits.
const MAX_EXACT_INTEGER: i128 = (1 << 53) - 1;

/// What is wrong with a value, and where in it.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("`{path}`: {fault}")]
pub struct Mismatch {
    path: String,
    fault: String,
}

impl Mismatch {
    fn new(fault: impl Into<String>) -> Self {
        Self { path: String::new(), fault: fault.into() }
    }

    pub fn inside(self, outer: impl std::fmt::Display) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        Self { path: format!("{outer}{dot}{}", self.path), ..self }
    }
}

/// How JSON spells a WIT name.
pub fn key(name: &str) -> String {
    name.to_snake_case()
}

pub fn read(shape: &Shape, json: &Value) -> Result<Val, Mismatch> {
    Ok(match (shape, json) {
        (Shape::Bool, Value::Bool(value)) => Val::Bool(*value),
        (Shape::Integer(integer), _) => read_integer(*integer, json)?,
        (Shape::F32 | Shape::F64, Value::Number(number)) => {
            let out_of_range = || Mismatch::new(format!("{number} is too large for this float"));
            let wide = number.as_f64().ok_or_else(out_of_range)?;
            match shape {
                Shape::F64 => Val::Float64(wide),
                _ => Val::Float32(Some(wide as f32).filter(|narrow| narrow.is_finite()).ok_or_else(out_of_range)?),
            }
        }
        (Shape::Char, Value::String(text)) => Val::Char(text.parse().map_err(|_| Mismatch::new("give one character"))?),
        (Shape::String, Value::String(text)) => Val::String(text.clone()),
        (Shape::List(item), Value::Array(items)) => Val::List(each(items, |_, json| read(item, json))?),
        (Shape::Tuple(shapes), Value::Array(items)) if items.len() == shapes.len() => {
            Val::Tuple(each(items, |index, json| read(&shapes[index], json))?)
        }
        (Shape::Option(_), Value::Null) => Val::Option(None),
        // A nested option is wrapped in an object, since null alone could not tell `none` from `some(none)`.
        (Shape::Option(inner), _) if matches!(**inner, Shape::Option(_)) => {
            Val::Option(Some(read_member(inner, json, "some")?.into()))
        }
        (Shape::Option(inner), _) => Val::Option(Some(read(inner, json)?.into())),
        (Shape::Record(fields), Value::Object(_)) => {
            Val::Record(fields.iter().map(|field| field.name.clone()).zip(read_fields(fields, json)?).collect())
        }
        (Shape::Variant(cases), _) => {
            let (name, payload) = read_case(cases, json)?;
            Val::Variant(name, payload)
        }
        (Shape::Result(cases), _) => {
            let (name, payload) = read_case(&**cases, json)?;
            Val::Result(if name == "ok" { Ok(payload) } else { Err(payload) })
        }
        (Shape::Enum(choices), _) => Val::Enum(named(choices, json)?.name.clone()),
        (Shape::Flags(flags), Value::Array(set)) => {
            Val::Flags(each(set, |_, json| Ok(named(flags, json)?.name.clone()))?)
        }
        _ => return Err(Mismatch::new("the value does not fit the schema")),
    })
}

/// The members of an object, in the order of the fields.
pub fn read_fields(fields: &[Member<Shape>], object: &Value) -> Result<Vec<Val>, Mismatch> {
    fields.iter().map(|field| read_member(&field.payload, object, &key(&field.name))).collect()
}

pub fn write(value: &Val) -> Result<Value, Mismatch> {
    let float = |number| Number::from_f64(number).ok_or_else(|| Mismatch::new(format!("JSON cannot express {number}")));
    Ok(match value {
        Val::Bool(value) => json!(value),
        Val::U8(value) => json!(value),
        Val::U16(value) => json!(value),
        Val::U32(value) => json!(value),
        Val::U64(value) => write_wide((*value).into()),
        Val::S8(value) => json!(value),
        Val::S16(value) => json!(value),
        Val::S32(value) => json!(value),
        Val::S64(value) => write_wide((*value).into()),
        Val::Float32(value) => float(shortest(*value))?.into(),
        Val::Float64(value) => float(*value)?.into(),
        Val::Char(value) => json!(value),
        Val::String(value) => json!(value),
        Val::List(items) | Val::Tuple(items) => each(items, |_, item| write(item))?.into(),
        Val::Option(None) => Value::Null,
        Val::Option(Some(inner)) if matches!(**inner, Val::Option(_)) => {
            Value::from_iter([write_member("some", inner)?])
        }
        Val::Option(Some(inner)) => write(inner)?,
        Val::Record(fields) => {
            fields.iter().map(|(name, value)| write_member(name, value)).collect::<Result<_, _>>()?
        }
        Val::Variant(name, payload) => write_case(name, payload.as_deref())?,
        Val::Result(Ok(payload)) => write_case("ok", payload.as_deref())?,
        Val::Result(Err(payload)) => write_case("err", payload.as_deref())?,
        Val::Enum(name) => key(name).into(),
        Val::Flags(names) => names.iter().map(|name| key(name)).collect(),
        _ => return Err(Mismatch::new("JSON cannot express a value of this type")),
    })
}

fn read_integer(integer: Integer, json: &Value) -> Result<Val, Mismatch> {
    // JSON Schema counts 5.0 as an integer.
    let exact = |float: &f64| float.fract() == 0.0 && float.abs() <= MAX_EXACT_INTEGER as f64;
    let number = match json {
        Value::Number(number) => number.as_i128().or_else(|| number.as_f64().filter(exact).map(|float| float as i128)),
        Value::String(digits) => digits.parse().ok(),
        _ => None,
    };
    let range = integer.range();
    let Some(number) = number.filter(|number| range.contains(number)) else {
        return Err(Mismatch::new(format!("give a whole number from {} to {}", range.start(), range.end())));
    };
    Ok(match integer {
        Integer::U8 => Val::U8(number as u8),
        Integer::U16 => Val::U16(number as u16),
        Integer::U32 => Val::U32(number as u32),
        Integer::U64 => Val::U64(number as u64),
        Integer::S8 => Val::S8(number as i8),
        Integer::S16 => Val::S16(number as i16),
        Integer::S32 => Val::S32(number as i32),
        Integer::S64 => Val::S64(number as i64),
    })
}

fn read_member(shape: &Shape, object: &Value, key: &str) -> Result<Val, Mismatch> {
    read(shape, &object[key]).map_err(|mismatch| mismatch.inside(key))
}

fn read_case(cases: &[Case], json: &Value) -> Result<(String, Option<Box<Val>>), Mismatch> {
    let case = named(cases, &json["tag"]).map_err(|mismatch| mismatch.inside("tag"))?;
    let payload = case.payload.as_ref().map(|shape| read_member(shape, json, "value")).transpose()?;
    Ok((case.name.clone(), payload.map(Box::new)))
}

fn named<'a, Payload>(members: &'a [Member<Payload>], json: &Value) -> Result<&'a Member<Payload>, Mismatch> {
    members.iter().find(|member| *json == key(&member.name)).ok_or_else(|| Mismatch::new("there is no such choice"))
}

fn write_wide(number: i128) -> Value {
    if number.abs() <= MAX_EXACT_INTEGER { json!(number) } else { number.to_string().into() }
}

/// Widens a float through its shortest decimal form. A plain cast would turn 0.1 into 0.10000000149011612.
fn shortest(narrow: f32) -> f64 {
    narrow.to_string().parse().ok().filter(|wide| *wide as f32 == narrow).unwrap_or(narrow.into())
}

fn write_member(name: &str, value: &Val) -> Result<(String, Value), Mismatch> {
    Ok((key(name), write(value).map_err(|mismatch| mismatch.inside(key(name)))?))
}

fn write_case(name: &str, payload: Option<&Val>) -> Result<Value, Mismatch> {
    let value = payload.map(|payload| write_member("value", payload)).transpose()?;
    Ok([("tag".to_owned(), key(name).into())].into_iter().chain(value).collect())
}

fn each<In, Out>(items: &[In], convert: impl Fn(usize, &In) -> Result<Out, Mismatch>) -> Result<Vec<Out>, Mismatch> {
    let converted = items.iter().enumerate();
    converted.map(|(index, item)| convert(index, item).map_err(|mismatch| mismatch.inside(index))).collect()
}
