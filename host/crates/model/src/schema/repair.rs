//! Rewrites names and schemas into forms that every client takes. Calls are still checked against the originals.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::resolve;

const MAX_NAME: usize = 64;
/// Subschemas that inlining may add, and how deep it may go. Past either, references stay.
const INLINE_BUDGET: usize = 2000;
const INLINE_DEPTH: usize = 24;

const HOLD_ONE: [&str; 9] = [
    "items",
    "contains",
    "propertyNames",
    "not",
    "if",
    "then",
    "else",
    "additionalProperties",
    "unevaluatedProperties",
];
const HOLD_MANY: [&str; 7] =
    ["properties", "patternProperties", "dependentSchemas", "prefixItems", "allOf", "anyOf", "oneOf"];
const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];

pub struct Repaired {
    pub schema: Value,
    /// What was changed, for the author.
    pub notes: BTreeSet<&'static str>,
}

/// Makes a name that every client accepts: at most 64 letters, digits, `_` and `-`.
pub fn repair_name(name: &str) -> String {
    let keep = |character: char| if character.is_ascii_alphanumeric() || character == '-' { character } else { '_' };
    name.chars().map(keep).take(MAX_NAME).collect()
}

/// With `drop_nulls`, an optional field loses its `null` type. That suits input, where a field can be left out,
/// but not output, which clients check against the advertised schema.
pub fn repair_schema(original: &Value, drop_nulls: bool) -> Repaired {
    let mut repair = Repair { root: original, drop_nulls, budget: INLINE_BUDGET, ..Repair::default() };
    let mut schema = original.clone();
    let mut definitions = Map::new();
    if let Some(object) = schema.as_object_mut() {
        if object.shift_remove("$schema").is_some() {
            repair.notes.insert("`$schema` is left out, since clients disagree on dialects");
        }
        definitions.extend(DEFINITIONS.into_iter().filter_map(|key| Some((key.to_owned(), object.shift_remove(key)?))));
    }
    repair.visit(&mut schema, 0);
    if repair.kept_reference {
        (repair.budget, repair.is_out_of_reach) = (0, true);
        for (key, mut group) in definitions {
            members(&mut group).into_iter().for_each(|definition| repair.visit(definition, 0));
            schema[key] = group;
        }
    }
    Repaired { schema, notes: repair.notes }
}

#[derive(Default)]
struct Repair<'a> {
    root: &'a Value,
    drop_nulls: bool,
    /// Whether this part is one that `coerce` does not reach, so that it cannot fill in a required null.
    is_out_of_reach: bool,
    budget: usize,
    inlining: Vec<String>,
    kept_reference: bool,
    notes: BTreeSet<&'static str>,
}

impl Repair<'_> {
    fn visit(&mut self, schema: &mut Value, depth: usize) {
        if *schema == true {
            self.notes.insert("the schema `true` is written `{}`");
            *schema = json!({});
        }
        let Some(object) = schema.as_object_mut() else { return };
        let outer_references = self.inlining.len();
        while self.inline(object, depth) {}
        let (was_out_of_reach, reached) = (self.is_out_of_reach, keys_reached(object));
        for (key, inner) in object.iter_mut() {
            self.is_out_of_reach = was_out_of_reach || !reached.contains(&key.as_str());
            if HOLD_MANY.contains(&key.as_str()) {
                members(inner).into_iter().for_each(|member| self.visit(member, depth + 1));
            } else if HOLD_ONE.contains(&key.as_str()) && !(inner.is_boolean() && key.ends_with("Properties")) {
                self.visit(inner, depth + 1);
            }
        }
        self.is_out_of_reach = was_out_of_reach;
        self.inlining.truncate(outer_references);
        if self.drop_nulls {
            self.make_nullable_fields_optional(object);
        }
        let is = |wanted| object.get("type").is_some_and(|kind| kind == wanted || lists(kind, wanted));
        let (is_array, is_number) = (is("array"), (is("integer") || is("number")) && !is("string"));
        if is_number {
            // Generators write such formats as `uint32`, which JSON Schema lacks and clients warn of.
            object.shift_remove("format");
        }
        if is_array && !object.contains_key("items") {
            self.notes.insert("an array without `items` gets `{}`");
            object.insert("items".to_owned(), json!({}));
        }
    }

    /// Replaces a `$ref` by its target, and says whether it did.
    fn inline(&mut self, object: &mut Map<String, Value>, depth: usize) -> bool {
        let Some(reference) = object.get("$ref").and_then(Value::as_str).map(str::to_owned) else { return false };
        let target = resolve(self.root, &reference).filter(|_| reference != "#");
        let is_note =
            |key: &String| ["$ref", "description", "title", "default", "examples", "deprecated"].contains(&&**key);
        let target = target.and_then(Value::as_object).filter(|target| {
            let clashes = object.keys().any(|key| !is_note(key) && target.contains_key(key));
            !clashes && depth < INLINE_DEPTH && !self.inlining.contains(&reference)
        });
        let budget = target.and_then(|target| self.budget.checked_sub(target.values().map(size).sum::<usize>() + 1));
        let (Some(target), Some(budget)) = (target, budget) else {
            self.kept_reference = true;
            return false;
        };
        self.notes.insert("`$ref` is inlined");
        self.budget = budget;
        self.inlining.push(reference);
        object.shift_remove("$ref");
        merge_under(object, target.clone());
        true
    }

    fn make_nullable_fields_optional(&mut self, object: &mut Map<String, Value>) {
        let fields = object.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten();
        let nullable: Vec<String> = fields.filter_map(|(name, field)| drop_null(field).then(|| name.clone())).collect();
        if !nullable.is_empty() {
            self.notes.insert("a field that may be null gets one type, and is not required");
        }
        if let Some(Value::Array(required)) = object.get_mut("required").filter(|_| !self.is_out_of_reach) {
            required.retain(|name| !nullable.iter().any(|other| name == other));
        }
    }
}

/// The keywords of a schema into which `coerce` follows a value.
fn keys_reached(schema: &Map<String, Value>) -> &'static [&'static str] {
    let branches = ["anyOf", "oneOf"].into_iter().filter_map(|key| schema.get(key)?.as_array()).flatten();
    match () {
        _ if schema.contains_key("prefixItems") => &["properties"],
        _ if schema.contains_key("properties") || schema.contains_key("items") => &["properties", "items"],
        _ if branches.filter(|branch| branch["type"] != "null").count() == 1 => &["anyOf", "oneOf"],
        _ => &[],
    }
}

/// Takes `null` out of what a schema allows, and says whether it was in.
pub(super) fn drop_null(schema: &mut Value) -> bool {
    let Some(object) = schema.as_object_mut() else { return false };
    let mut dropped = false;
    for key in ["type", "enum", "anyOf", "oneOf"] {
        let Some(Value::Array(choices)) = object.get_mut(key) else { continue };
        let is_null = |choice: &Value| match key {
            "type" => choice == "null",
            "enum" => choice.is_null(),
            _ => choice["type"] == "null",
        };
        if !choices.iter().any(is_null) || choices.iter().all(is_null) {
            continue;
        }
        dropped = true;
        choices.retain(|choice| !is_null(choice));
        match choices.as_slice() {
            [only] if key == "type" => object[key] = only.clone(),
            [Value::Object(only)] if key != "enum" => {
                let only = only.clone();
                object.shift_remove(key);
                merge_under(object, only);
            }
            _ => {}
        }
    }
    if dropped && object.get("default").is_some_and(Value::is_null) {
        object.shift_remove("default");
    }
    dropped
}

pub(super) fn lists(list: &Value, item: &str) -> bool {
    list.as_array().is_some_and(|list| list.iter().any(|other| other == item))
}

fn merge_under(object: &mut Map<String, Value>, more: Map<String, Value>) {
    more.into_iter().for_each(|(key, value)| _ = object.entry(key).or_insert(value));
}

fn members(group: &mut Value) -> Vec<&mut Value> {
    match group {
        Value::Object(object) => object.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    }
}

/// The size of a schema, as a count of its values. A long string counts as several.
fn size(value: &Value) -> usize {
    match value {
        Value::Object(object) => 1 + object.iter().map(|(key, inner)| key.len() / 64 + size(inner)).sum::<usize>(),
        Value::Array(items) => 1 + items.iter().map(size).sum::<usize>(),
        other => 1 + other.as_str().map_or(0, str::len) / 64,
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Schema, coerce};
    use super::*;

    fn field(schema: Value) -> Value {
        let root = json!({ "properties": { "x": schema }, "required": ["x"], "$defs": { "N": { "type": "integer" } } });
        repair_schema(&root, true).schema
    }

    #[test]
    fn each_form_that_clients_choke_on_is_rewritten() {
        let cases = [
            (json!(true), json!({}), true),
            (json!({ "$ref": "#/$defs/N", "title": "t" }), json!({ "title": "t", "type": "integer" }), true),
            (json!({ "$ref": "#/%24defs/N" }), json!({ "type": "integer" }), true),
            (json!({ "type": ["array", "null"], "default": null }), json!({ "type": "array", "items": {} }), false),
            (json!({ "anyOf": [{ "$ref": "#/$defs/N" }, { "type": "null" }] }), json!({ "type": "integer" }), false),
            (json!({ "const": { "type": "array" } }), json!({ "const": { "type": "array" } }), true),
        ];
        for (declared, advertised, required) in cases {
            let required = if required { json!(["x"]) } else { json!([]) };
            assert_eq!(field(declared), json!({ "properties": { "x": advertised }, "required": required }));
        }
    }

    #[test]
    fn a_recursive_reference_keeps_its_definition() {
        let node = json!({ "properties": { "next": { "$ref": "#/$defs/Node" } } });
        let repaired = repair_schema(&json!({ "$ref": "#/$defs/Node", "$defs": { "Node": node } }), true).schema;
        assert_eq!(repaired, json!({ "properties": node["properties"], "$defs": { "Node": node } }));
    }

    #[test]
    fn inlining_stays_within_its_budget() {
        let mut schema = json!({ "$ref": "#/$defs/0", "$defs": { "40": {} } });
        for level in 0..40 {
            let next = json!({ "$ref": format!("#/$defs/{}", level + 1) });
            schema["$defs"][level.to_string()] = json!({ "properties": { "a": next, "b": next } });
        }
        assert!(size(&repair_schema(&schema, true).schema) < INLINE_BUDGET + size(&schema));
    }

    #[test]
    fn what_fits_the_advertised_schema_is_accepted() {
        let mut random = fastrand::Rng::with_seed(5);
        let needs_null =
            json!({ "type": "object", "properties": { "c": { "type": ["integer", "null"] } }, "required": ["c"] });
        let fields = [
            json!(true),
            json!({ "type": ["integer", "null"] }),
            json!({ "type": "array" }),
            json!({ "$ref": "#/$defs/N" }),
            json!({ "enum": ["a", null] }),
            json!({ "anyOf": [{ "$ref": "#/$defs/N" }, { "type": "null" }] }),
            json!({ "anyOf": [needs_null, { "type": "null" }] }),
            json!({ "anyOf": [needs_null, { "type": "string" }] }),
            json!({ "allOf": [needs_null] }),
        ];
        let values = [json!(1), json!("a"), json!([1]), json!(null), json!({})];
        let mut fitting = 0;
        for _ in 0..1000 {
            let (mut declared, mut value) =
                (json!({ "required": [], "$defs": { "N": { "type": "integer" } } }), json!({}));
            for name in ["a", "b"] {
                declared["properties"][name] = random.choice(&fields).unwrap().clone();
                declared["required"].as_array_mut().unwrap().extend(random.bool().then(|| name.into()));
                if random.bool() {
                    value[name] = random.choice(&values).unwrap().clone();
                }
            }
            if Schema::compile(&repair_schema(&declared, true).schema).unwrap().check(&value).is_ok() {
                fitting += 1;
                coerce(&declared, &mut value);
                assert_eq!(Schema::compile(&declared).unwrap().check(&value), Ok(()), "{declared} {value}");
            }
        }
        assert!(fitting > 50);
    }

    #[test]
    fn names_keep_only_what_every_client_takes() {
        assert_eq!((repair_name("a:b/c.d-é"), repair_name(&"x".repeat(70)).len()), ("a_b_c_d-_".to_owned(), 64));
    }
}
