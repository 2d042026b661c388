//! Generates the JSON Schemas of arguments, results and forms from Rust types.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::Value;

/// The schema of the JSON that `T` is deserialized from.
pub fn of_input<T: JsonSchema>() -> Value {
    generate::<T>(SchemaSettings::draft2020_12().for_deserialize())
}

/// The schema of the JSON that `T` is serialized to.
pub fn of_output<T: JsonSchema>() -> Value {
    generate::<T>(SchemaSettings::draft2020_12().for_serialize())
}

fn generate<T: JsonSchema>(mut settings: SchemaSettings) -> Value {
    // Leave out `$schema` and `$ref`, which clients handle differently, and the title, which is only a Rust type's
    // name.
    settings.meta_schema = None;
    settings.inline_subschemas = true;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.to_value()
}

/// The schema of a form. MCP allows each field only one type, and a `format` only on a string.
pub fn of_form<T: JsonSchema>() -> Value {
    let mut schema = of_input::<T>();
    let fields = schema["properties"].as_object_mut().into_iter().flat_map(|fields| fields.values_mut());
    for field in fields.filter_map(Value::as_object_mut) {
        if let Some(first) = field.get("type").and_then(|types| types.get(0)).cloned() {
            field["type"] = first;
        }
        if let Some(Value::Array(choices)) = field.get_mut("enum") {
            choices.retain(|choice| !choice.is_null());
        }
        if field.get("type").is_some_and(|kind| kind != "string") {
            field.remove("format");
        }
    }
    schema
}
