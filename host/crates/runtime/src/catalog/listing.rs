//! Entries as MCP's lists have them.

use model::Name;
use serde_json::{Map, Value, json};

/// Clients take an absent field, but not a null one. `_meta` is the plugin's own, and stays as it is.
pub fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let fields = fields.into_iter().filter(|(_, value)| !value.is_null());
            let clean =
                |(key, value): (String, Value)| if key == "_meta" { (key, value) } else { (key, without_nulls(value)) };
            fields.map(clean).collect::<Map<_, _>>().into()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

/// Adds what the host does for a report: the `platform` argument, and the wrapper around the result. `able` has the
/// adapters that can serve it.
pub fn as_report(listing: &mut Value, able: &[&Name]) {
    let names = able.iter().map(|name| name.to_string()).collect::<Vec<_>>().join(", ");
    let support =
        if able.is_empty() { "No loaded adapter can serve it.".to_owned() } else { format!("Platforms: {names}") };
    let description = listing["description"].as_str().into_iter().chain([support.as_str()]);
    listing["description"] = description.collect::<Vec<_>>().join("\n\n").into();

    let input = &mut listing["inputSchema"];
    let mut platform = json!({ "type": "string", "description": "The platform to report on." });
    if !able.is_empty() {
        platform["enum"] = json!(able);
    }
    let declared = input["properties"].as_object().cloned().unwrap_or_default();
    input["properties"] = [("platform".to_owned(), platform)].into_iter().chain(declared).collect::<Map<_, _>>().into();
    let required = input["required"].as_array().cloned().unwrap_or_default();
    input["required"] = std::iter::once("platform".into()).chain(required).collect::<Vec<Value>>().into();

    if let Some(output) = listing.get_mut("outputSchema") {
        let mut data = output.take();
        move_references(&mut data);
        let cache = json!({ "type": "string", "enum": ["hit", "miss"] });
        *output =
            json!({ "type": "object", "properties": { "data": data, "cache": cache }, "required": ["data", "cache"] });
    }
}

/// Keeps references right once their root has become the property `data`.
fn move_references(schema: &mut Value) {
    match schema {
        Value::Object(object) => {
            let path = object.get("$ref").and_then(Value::as_str).and_then(|reference| reference.strip_prefix('#'));
            if let Some(path) = path.filter(|path| path.is_empty() || path.starts_with('/')) {
                object["$ref"] = format!("#/properties/data{path}").into();
            }
            object.values_mut().for_each(move_references);
        }
        Value::Array(items) => items.iter_mut().for_each(move_references),
        _ => {}
    }
}
