//! A server's definitions as the operator approves them: every field, whole, but for a view's HTML.

use std::collections::{BTreeMap, BTreeSet};

use model::{Digest, Manifest, visible};
use serde_json::{Map, Value, json};

/// `+` marks what is new, `-` what is gone, and `~` an entry whose fields have changed. Empty if nothing has.
pub fn lines(old: &Manifest, new: &Manifest) -> Vec<String> {
    let (old, new) = (entries(old), entries(new));
    let mut lines = Vec::from_iter(old.keys().filter(|name| !new.contains_key(*name)).map(|name| format!("- {name}")));
    for (name, fields) in &new {
        match old.get(name) {
            None => {
                lines.push(format!("+ {name}"));
                lines.extend(fields.iter().map(|(key, value)| format!("    {key}: {value}")));
            }
            Some(earlier) if earlier != fields => {
                lines.push(format!("~ {name}"));
                for key in BTreeSet::from_iter(earlier.keys().chain(fields.keys())) {
                    let sides = [('-', earlier.get(key)), ('+', fields.get(key))];
                    let changed = sides.iter().filter(|_| sides[0].1 != sides[1].1);
                    lines.extend(changed.filter_map(|(sign, value)| Some(format!("  {sign} {key}: {}", (*value)?))));
                }
            }
            Some(_) => {}
        }
    }
    lines.iter().map(|line| visible(line)).collect()
}

/// The fields of each entry, by its kind and name. A second entry of one name is shown too.
fn entries(manifest: &Manifest) -> BTreeMap<String, Map<String, Value>> {
    let lists = [
        ("tool", "name", json!(manifest.tools)),
        ("prompt", "name", json!(manifest.prompts)),
        ("resource", "uri", json!(manifest.resources)),
        ("resource", "uriTemplate", json!(manifest.resource_templates)),
    ];
    let mut entries = BTreeMap::new();
    for (kind, key, list) in lists {
        for mut fields in list.as_array().into_iter().flatten().filter_map(Value::as_object).cloned() {
            let mut name =
                format!("{kind} {}", fields.shift_remove(key).unwrap_or_default().as_str().unwrap_or_default());
            fields.retain(|key, value| !value.is_null() && *value != json!([]) && key != "verbatimSchemas");
            for key in ["annotations", "arguments", "icons"] {
                fields.get_mut(key).into_iter().for_each(drop_nulls);
            }
            if let Some(Value::String(html)) = fields.get_mut("text") {
                *html = format!("{} bytes of HTML, {}", html.len(), Digest::of(html.as_bytes()));
            }
            while entries.contains_key(&name) {
                name += " (again)";
            }
            entries.insert(name, fields);
        }
    }
    entries
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|_, value| !value.is_null()),
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_tool_is_shown_whole_and_a_changed_one_by_its_fields_with_nothing_hidden() {
        let manifest = |tools: Value| serde_json::from_value::<Manifest>(json!({ "tools": tools })).unwrap();
        let tool = |name, description| json!({ "name": name, "description": description, "inputSchema": { "type": "object" } });
        let mut added = tool("c", "New.");
        added["annotations"] = json!({ "readOnlyHint": true });
        let (old, new) = (
            json!([tool("a", "Adds."), tool("b", ""), tool("d", "")]),
            json!([tool("a", "Adds.\u{e0041}"), added, tool("d", "")]),
        );
        let expected = [
            "- tool b",
            "~ tool a",
            r#"  - description: "Adds.""#,
            r#"  + description: "Adds.\u{e0041}""#,
            "+ tool c",
            r#"    description: "New.""#,
            r#"    inputSchema: {"type":"object"}"#,
            r#"    annotations: {"readOnlyHint":true}"#,
        ];
        assert_eq!(lines(&manifest(old), &manifest(new)), expected);
    }
}
