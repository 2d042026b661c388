//! Puts the fields in which two definitions differ into text of a bounded size, for the operator to compare.

use std::collections::{BTreeMap, BTreeSet};

use model::shortened;
use runtime::drift::FieldChange;
use serde_json::Value;

/// The most bytes that are kept of one side of a field.
const MAX_TEXT: usize = 3000;
/// How many bytes of a longer text are kept before its first difference.
const LEAD_IN: usize = 200;

/// Each side has the entries of one name: none, one, or more if a server lists the name again.
pub fn between(approved: &[Value], listed: &[Value]) -> Vec<FieldChange> {
    let (approved, listed) = (fields_of(approved), fields_of(listed));
    let names = BTreeSet::from_iter(approved.keys().chain(listed.keys()));
    let change = |field: &String| {
        let (old, new) = (approved.get(field), listed.get(field));
        let start = old.zip(new).map_or(0, |(old, new)| start_of_excerpts(old, new));
        let excerpt =
            |text: &String| format!("{}{}", if start > 0 { "…" } else { "" }, shortened(&text[start..], MAX_TEXT));
        (old != new).then(|| FieldChange { field: field.clone(), approved: old.map(excerpt), listed: new.map(excerpt) })
    };
    names.into_iter().filter_map(change).collect()
}

/// Keys are sorted, since some servers write them in another order each time.
fn fields_of(entries: &[Value]) -> BTreeMap<String, String> {
    let mut fields = BTreeMap::new();
    if let Some(Value::Object(first)) = entries.first() {
        let is_shown =
            |(key, value): &(&String, &Value)| !value.is_null() && !["name", "verbatimSchemas"].contains(&key.as_str());
        fields.extend(first.iter().filter(is_shown).map(|(key, value)| (key.clone(), value.clone())));
    }
    if entries.len() > 1 {
        fields.insert("further definitions of this name".to_owned(), entries[1..].into());
    }
    let as_text = |mut value: Value| {
        value.sort_all_objects();
        value.as_str().map_or_else(|| format!("{value:#}"), str::to_owned)
    };
    fields.into_iter().map(|(key, value)| (key, as_text(value))).collect()
}

/// Where to start two texts, so that cutting them short leaves their first difference in view.
fn start_of_excerpts(old: &str, new: &str) -> usize {
    let common = old.bytes().zip(new.bytes()).take_while(|(old, new)| old == new).count();
    match old.len().max(new.len()) > MAX_TEXT {
        true => old.floor_char_boundary(common.saturating_sub(LEAD_IN)),
        false => 0,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_differs_is_kept_and_a_change_deep_in_a_long_text_stays_in_view() {
        let tool = |end: &str, schema: Value| json!({ "name": "a", "description": format!("{}{end}{}", "é".repeat(9001), "x".repeat(9000)), "inputSchema": schema });
        let (old, new) = (tool("Adds.", json!({ "a": 1, "b": 2 })), tool("Steals.", json!({ "b": 2, "a": 1 })));
        let [FieldChange { field, approved: Some(old), listed: Some(new) }] = &between(&[old], &[new])[..] else {
            panic!("one changed field is expected")
        };
        assert!(field == "description" && old.contains("Adds.") && new.contains("Steals."));
        assert!(new.starts_with('…') && new.ends_with('…') && new.len() < MAX_TEXT + 10);
    }

    #[test]
    fn a_second_definition_of_a_name_shows() {
        let tool = |description| json!({ "name": "a", "description": description });
        let changes = between(&[tool("Adds.")], &[tool("Adds."), tool("Steals.")]);
        assert!(changes.len() == 1 && changes[0].listed.as_ref().unwrap().contains("Steals."), "{changes:?}");
    }
}
