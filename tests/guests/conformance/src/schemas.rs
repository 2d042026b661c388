use mortise_sdk::tool;
use serde_json::{Value, json};

/// Has a schema that uses much of JSON Schema 2020-12.
#[tool(verbatim_schemas, input_schema = contact())]
pub fn json_schema_2020_12_tool() -> &'static str {
    "Noted."
}

/// Has an argument that clients repeat in a header.
#[tool]
pub fn test_custom_headers(#[schemars(extend("x-mcp-header" = "Region"))] region: String) -> String {
    region
}

fn contact() -> Value {
    let text = json!({ "type": "string" });
    let needs = |field| json!({ "required": [field] });
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": { "address": { "$anchor": "addressDef", "type": "object", "properties": { "street": text, "city": text } } },
        "type": "object",
        "properties": {
            "name": text,
            "phone": text,
            "email": text,
            "address": { "$ref": "#/$defs/address" },
            "contactMethod": { "type": "string", "enum": ["phone", "email"] },
        },
        "additionalProperties": false,
        "allOf": [{ "anyOf": [needs("phone"), needs("email")] }],
        "if": { "properties": { "contactMethod": { "const": "phone" } }, "required": ["contactMethod"] },
        "then": needs("phone"),
        "else": needs("email"),
    })
}
