//! Forgives what clients commonly get wrong in arguments, where the schema leaves one reading.

use serde_json::Value;

use super::repair::lists;
use super::resolve;
use super::timed::step;

/// Decodes JSON that was sent as a string, and takes null for unset where the schema has no null. `schema` has passed
/// [`super::Schema`]'s checks, so its references end.
pub fn coerce(schema: &Value, value: &mut Value) {
    visit(schema, schema, value);
}

fn visit(root: &Value, schema: &Value, value: &mut Value) {
    step(1);
    if let Some(text) = value.as_str().filter(|_| !allows(root, schema, value)) {
        // The string is decoded only once, so JSON that was encoded twice is still refused.
        if let Some(decoded) = serde_json::from_str(text).ok().filter(|decoded: &Value| !decoded.is_string()) {
            *value = decoded;
        }
    }
    let Some(shape) = shape(root, schema) else { return };
    match value {
        Value::Array(items) if shape.get("prefixItems").is_none() => {
            items.iter_mut().for_each(|item| visit(root, &shape["items"], item));
        }
        Value::Object(object) => {
            for (name, field) in shape["properties"].as_object().into_iter().flatten() {
                step(1);
                let is_required = lists(&shape["required"], name);
                match object.get_mut(name) {
                    Some(Value::Null) if !is_required && !allows(root, field, &Value::Null) => {
                        _ = object.shift_remove(name)
                    }
                    Some(inner) => visit(root, field, inner),
                    None if is_required && names_null(root, field) => _ = object.insert(name.clone(), Value::Null),
                    None => {}
                }
            }
        }
        _ => {}
    }
}

fn target<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    resolve(root, schema["$ref"].as_str()?)
}

fn branches(schema: &Value) -> Option<&Vec<Value>> {
    schema["anyOf"].as_array().or(schema["oneOf"].as_array())
}

/// Whether a schema lets a value be of this one's type, which is a string or null.
fn allows(root: &Value, schema: &Value, like: &Value) -> bool {
    step(1);
    let kind = if like.is_null() { "null" } else { "string" };
    let is_alike = |other: &Value| std::mem::discriminant(other) == std::mem::discriminant(like);
    *schema != false
        && schema.get("type").is_none_or(|types| types == kind || lists(types, kind))
        && schema.get("const").is_none_or(is_alike)
        && schema["enum"].as_array().is_none_or(|choices| choices.iter().any(is_alike))
        && target(root, schema).is_none_or(|target| allows(root, target, like))
        && branches(schema).is_none_or(|branches| branches.iter().any(|branch| allows(root, branch, like)))
        && schema["allOf"].as_array().is_none_or(|parts| parts.iter().all(|part| allows(root, part, like)))
}

/// Whether null is one of a field's listed choices, so that the advertised schema calls the field optional.
fn names_null(root: &Value, schema: &Value) -> bool {
    super::repair::drop_null(&mut schema.clone()) || target(root, schema).is_some_and(|target| names_null(root, target))
}

/// The one subschema that says what is inside the value.
fn shape<'a>(root: &'a Value, schema: &'a Value) -> Option<&'a Value> {
    if schema.get("properties").or(schema.get("items")).is_some() {
        return Some(schema);
    }
    let mut others = branches(schema).into_iter().flatten().filter(|branch| branch["type"] != "null");
    let only_branch = others.next().filter(|_| others.next().is_none());
    shape(root, target(root, schema).or(only_branch)?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn coerced(mut value: Value) -> Value {
        let properties = json!({
            "n": { "type": "integer" },
            "tags": { "type": ["array", "null"], "items": { "type": "string" } },
            "either": { "type": ["string", "integer"] },
            "inner": { "anyOf": [{ "$ref": "#" }, { "type": "null" }] },
        });
        coerce(&json!({ "type": "object", "properties": properties }), &mut value);
        value
    }

    #[test]
    fn strings_are_decoded_only_where_no_string_is_allowed() {
        let sent = json!({ "n": "5", "tags": "[\"1\"]", "either": "5", "inner": "{\"n\":\"6\"}" });
        assert_eq!(coerced(sent), json!({ "n": 5, "tags": ["1"], "either": "5", "inner": { "n": 6 } }));
        assert_eq!(coerced(json!({ "n": "\"5\"" })), json!({ "n": "\"5\"" }));
    }

    #[test]
    fn null_stays_where_the_schema_allows_it_and_is_unset_elsewhere() {
        assert_eq!(coerced(json!({ "n": null, "inner": { "tags": null } })), json!({ "inner": { "tags": null } }));
        let cases = [
            (json!({ "anyOf": [{ "type": "integer" }, { "type": "null" }], "default": 30 }), true),
            (json!({ "enum": ["a", null] }), true),
            (json!({ "$ref": "#/$defs/maybe" }), true),
            (json!({}), true),
            (json!({ "type": "integer", "default": 30 }), false),
            (json!({ "enum": ["a"] }), false),
            (json!({ "const": 1 }), false),
            (json!({ "allOf": [{ "$ref": "#/$defs/maybe" }, { "type": "string" }] }), false),
        ];
        for (field, is_kept) in cases {
            let schema = json!({ "properties": { "x": field }, "$defs": { "maybe": { "type": ["string", "null"] } } });
            let mut value = json!({ "x": null });
            coerce(&schema, &mut value);
            assert_eq!(value.get("x").is_some(), is_kept, "{field}");
        }
    }
}
