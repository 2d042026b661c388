//! Shortens a schema to its upper levels, for a list of tools in which every token is paid for.

use serde_json::{Map, Value};

/// The keywords that say something about a value without looking inside it.
const KEPT: [&str; 4] = ["type", "enum", "const", "description"];

/// The schema with only `levels` levels of fields. It leaves keywords out and changes none, so whatever fits the
/// schema also fits its outline.
pub fn outline_schema(schema: &Value, levels: u8) -> Value {
    let kept = KEPT.into_iter().filter_map(|key| Some((key.to_owned(), schema.get(key)?.clone())));
    let mut outline = Map::from_iter(kept);
    if let Some(items) = schema.get("items") {
        // Beside `prefixItems`, `items` is only for the items after those.
        let items = if schema.get("prefixItems").is_none() { items } else { &Value::Null };
        outline.insert("items".to_owned(), outline_schema(items, levels));
    }
    if let (Some(fields), Some(below)) = (schema["properties"].as_object(), levels.checked_sub(1)) {
        let fields = fields.iter().map(|(name, field)| (name.clone(), outline_schema(field, below)));
        outline.insert("properties".to_owned(), Map::from_iter(fields).into());
        outline.extend(schema.get("required").map(|names| ("required".to_owned(), names.clone())));
    }
    outline.into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Schema;

    #[test]
    fn an_outline_keeps_the_upper_fields_and_allows_all_that_the_schema_does() {
        let row = json!({ "type": "object", "properties": { "n": { "type": "integer" } }, "required": ["n"] });
        let pair = json!({ "prefixItems": [{ "type": "string" }], "items": { "type": "integer" } });
        let fields = json!({ "rows": { "type": "array", "items": row }, "pair": pair, "other": { "not": row } });
        let schema = json!({ "type": "object", "properties": fields, "additionalProperties": false });
        assert_eq!(outline_schema(&schema, 1)["properties"]["rows"]["items"], json!({ "type": "object" }));
        assert_eq!(outline_schema(&schema, 2)["properties"]["rows"]["items"], row);
        let value = json!({ "rows": [{ "n": 1 }], "pair": ["a", 2], "other": {} });
        for schema in (0..3).map(|levels| outline_schema(&schema, levels)).chain([schema.clone()]) {
            assert_eq!(Schema::compile(&schema).unwrap().check(&value), Ok(()), "{schema}");
        }
    }
}
