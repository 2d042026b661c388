//! The JSON Schema of a shape. It describes both what `values` reads and what it writes.

use serde_json::{Map, Value, json};

use super::shape::{Case, Integer, Member, Shape};
use super::values::key;

pub fn of(shape: &Shape) -> Value {
    match shape {
        Shape::Bool => json!({ "type": "boolean" }),
        Shape::Integer(integer) => of_integer(*integer),
        Shape::F32 | Shape::F64 => json!({ "type": "number" }),
        Shape::Char => json!({ "type": "string", "minLength": 1, "maxLength": 1 }),
        Shape::String => json!({ "type": "string" }),
        Shape::List(item) => json!({ "type": "array", "items": of(item) }),
        Shape::Tuple(items) => {
            let schemas = Vec::from_iter(items.iter().map(of));
            json!({ "type": "array", "prefixItems": schemas, "items": {}, "minItems": items.len(), "maxItems": items.len() })
        }
        Shape::Option(inner) if matches!(**inner, Shape::Option(_)) => {
            let some = Member { name: "some".to_owned(), docs: None, payload: (**inner).clone() };
            json!({ "anyOf": [of_record(&[some]), { "type": "null" }] })
        }
        Shape::Option(inner) => json!({ "anyOf": [of(inner), { "type": "null" }] }),
        Shape::Record(fields) => of_record(fields),
        Shape::Variant(cases) => of_cases(cases),
        Shape::Result(cases) => of_cases(&**cases),
        Shape::Enum(choices) => of_labels(choices),
        Shape::Flags(flags) => json!({ "type": "array", "items": of_labels(flags) }),
    }
}

pub fn of_record(fields: &[Member<Shape>]) -> Value {
    let properties = fields.iter().map(|field| (key(&field.name), described(of(&field.payload), field.docs.clone())));
    let required = fields.iter().filter(|field| !matches!(field.payload, Shape::Option(_)));
    json!({
        "type": "object",
        "properties": Map::from_iter(properties),
        "required": Vec::from_iter(required.map(|field| key(&field.name))),
        "additionalProperties": false,
    })
}

fn of_integer(integer: Integer) -> Value {
    match integer {
        Integer::U64 => {
            json!({ "anyOf": [{ "type": "integer", "minimum": 0 }, { "type": "string", "pattern": "^[0-9]+$" }] })
        }
        Integer::S64 => json!({ "anyOf": [{ "type": "integer" }, { "type": "string", "pattern": "^-?[0-9]+$" }] }),
        _ => json!({ "type": "integer", "minimum": integer.range().start(), "maximum": integer.range().end() }),
    }
}

fn of_cases(cases: &[Case]) -> Value {
    let of_case = |case: &Case| {
        let field = |name: &str, payload| Member { name: name.to_owned(), docs: None, payload };
        let tag = field("tag", Shape::Enum(vec![Member { name: case.name.clone(), docs: None, payload: () }]));
        let value = case.payload.clone().map(|payload| field("value", payload));
        described(of_record(&Vec::from_iter([tag].into_iter().chain(value))), case.docs.clone())
    };
    json!({ "anyOf": Vec::from_iter(cases.iter().map(of_case)) })
}

fn of_labels(labels: &[Member<()>]) -> Value {
    let notes = labels.iter().filter_map(|label| Some(format!("{}: {}", key(&label.name), label.docs.as_ref()?)));
    let schema = json!({ "type": "string", "enum": Vec::from_iter(labels.iter().map(|label| key(&label.name))) });
    described(schema, notes.reduce(|all, note| all + "\n" + &note))
}

/// Puts the docs before any description that the schema has.
fn described(mut schema: Value, docs: Option<String>) -> Value {
    if let Some(docs) = docs {
        let rest = schema["description"].as_str().map(|rest| format!("\n{rest}"));
        schema["description"] = (docs + &rest.unwrap_or_default()).into();
    }
    schema
}
