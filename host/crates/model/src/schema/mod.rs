//! JSON Schemas: checking values against them, and repairing them for clients.

mod coerce;
mod outline;
mod repair;
mod results;
mod timed;

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jsonschema::error::ValidationErrorKind;
use jsonschema::{PatternOptions, ValidationError, Validator};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

pub use self::coerce::coerce;
pub use self::outline::outline_schema;
pub use self::repair::{Repaired, repair_name, repair_schema};
pub use self::results::ResultKind;
pub use self::timed::checking_within;
use self::timed::{Timed, TimedJson, is_timed, untimed, with_few_faults};
use crate::shortened;

/// The most subschemas that may apply to one value. Validation runs in the host, so a plugin must not be able to stall
/// it.
const MAX_APPLIED: usize = 10_000;
const MAX_REFERENCE_CHAIN: usize = 32;
const FAULTS_SHOWN: usize = 5;
/// The validator lists every fault before it gives any. Past this many, only the first is looked for.
const MAX_FAULTS: usize = 10_000;
/// How long checking a value may take.
pub const CHECK_TIME: Duration = Duration::from_secs(2);

/// A compiled JSON Schema. It never fetches a remote `$ref`.
#[derive(Debug)]
pub struct Schema(Validator<TimedJson>);

impl Schema {
    pub fn compile(schema: &Value) -> Result<Self> {
        check_references(schema)?;
        let patterns = PatternOptions::fancy_regex().backtrack_limit(100_000);
        let options = jsonschema::options_for::<TimedJson>().offline().should_validate_formats(false);
        let built = untimed(|| options.with_pattern_options(patterns).build(schema));
        built.map(Self).map_err(|error| anyhow!(describe(&error)))
    }

    /// Checks a value. The error names each field at fault. It takes [`CHECK_TIME`] at most, unless the caller has set
    /// another limit with [`checking_within`].
    pub fn check(&self, value: &Value) -> Result<(), String> {
        if !is_timed() {
            return checking_within(CHECK_TIME, || self.check(value))
                .unwrap_or_else(|| Err(too_slow_to_check(CHECK_TIME)));
        }
        if self.0.is_valid(Timed(value)) {
            return Ok(());
        }
        let several =
            || Vec::from_iter(self.0.iter_errors(Timed(value)).take(FAULTS_SHOWN).map(|error| describe(&error)));
        let first = || Vec::from_iter(self.0.validate(Timed(value)).err().map(|error| describe(&error)));
        let faults = with_few_faults(MAX_FAULTS, several).or_else(|| with_few_faults(MAX_FAULTS, first));
        Err(faults
            .map_or_else(|| format!("it breaks its schema in over {MAX_FAULTS} places"), |faults| faults.join("; ")))
    }
}

pub fn too_slow_to_check(limit: Duration) -> String {
    format!(
        "Checking the value against its schema took over {} s. The value must be smaller, or the plugin's schema simpler.",
        limit.as_secs()
    )
}

/// Whether an object's schema has this property, itself or in a schema that it is made of. The schema must have compiled
/// as a [`Schema`], which shows that its references do not loop.
pub fn declares_property(root: &Value, name: &str) -> bool {
    let mut schemas = vec![root];
    while let Some(schema) = schemas.pop() {
        if schema["properties"].get(name).is_some() {
            return true;
        }
        schemas.extend(["allOf", "anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten());
        schemas.extend(schema["$ref"].as_str().and_then(|reference| resolve(root, reference)));
    }
    false
}

/// What a `$ref` leads to, if it is a JSON pointer into the same schema. As part of a URI, it may be percent-encoded.
fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let fragment = reference.strip_prefix('#').filter(|fragment| fragment.is_empty() || fragment.starts_with('/'))?;
    let pointer = percent_decode_str(fragment).decode_utf8().ok()?;
    // The validator reads a stray `~` in another way, and so could reach another schema.
    let is_well_formed = pointer.split('~').skip(1).all(|escaped| escaped.starts_with(['0', '1']));
    root.pointer(&pointer).filter(|_| is_well_formed)
}

fn describe(error: &ValidationError<'_>) -> String {
    let value = error.instance().to_string();
    let value = shortened(&value, 80);
    let fault = match error.kind() {
        // Lists every choice, where the library's message has only the first few.
        ValidationErrorKind::Enum { options } => format!("{value} is not one of {options}"),
        ValidationErrorKind::AnyOf { context } if context.iter().all(|branch| !branch.is_empty()) => {
            return context
                .iter()
                .take(FAULTS_SHOWN)
                .map(|branch| describe(&branch[0]))
                .collect::<Vec<_>>()
                .join(", or ");
        }
        _ => error.masked_with(value).to_string(),
    };
    let fault = shortened(&fault, 2000);
    match error.instance_path().as_str().strip_prefix('/') {
        Some(path) => format!("`{}`: {fault}", shortened(&path.replace('/', "."), 200)),
        None => fault.into_owned(),
    }
}

/// Refuses references whose cost cannot be counted, and those that loop or multiply without moving into the value.
fn check_references(root: &Value) -> Result<()> {
    const MEND: &str = r##"put its target in `$defs`, and write {"$ref": "#/$defs/NAME"}"##;
    // A pointer can make a schema of any object, even one in `default` or `examples`.
    let mut objects = Vec::new();
    collect_objects(root, &mut objects);
    let texts = |key: &'static str| objects.iter().filter_map(move |object| object[key].as_str());
    if let Some(key) = ["$dynamicRef", "$recursiveRef"].into_iter().find(|key| texts(key).next().is_some()) {
        bail!("it has a `{key}`: {MEND}");
    }
    if let Some(reference) = texts("$ref").find(|reference| resolve(root, reference).is_none()) {
        bail!("the `$ref` {:?} is no JSON pointer to a part of it: {MEND}", shortened(reference, 80));
    }
    if texts("$ref").next().is_none() {
        return Ok(());
    }
    // An id changes where pointers start.
    let ids: &[&str] = if texts("$schema").any(|draft| draft.contains("draft-04")) { &["$id", "id"] } else { &["$id"] };
    if let Some(key) = ids.iter().find(|key| objects.iter().skip(1).any(|object| object[**key].is_string())) {
        bail!("it has both a `$ref` and an `{key}` below its root: remove the `{key}`, and point from the root");
    }
    let mut costs = HashMap::new();
    objects.iter().try_for_each(|object| applied(root, object, &mut costs, 0).map(drop))
}

/// Collects every object within a value, outermost first.
fn collect_objects<'a>(value: &'a Value, objects: &mut Vec<&'a Value>) {
    match value {
        Value::Object(object) => {
            objects.push(value);
            object.values().for_each(|inner| collect_objects(inner, objects));
        }
        Value::Array(items) => items.iter().for_each(|inner| collect_objects(inner, objects)),
        _ => {}
    }
}

fn applied(root: &Value, schema: &Value, costs: &mut HashMap<*const Value, usize>, chain: usize) -> Result<usize> {
    if let Some(cost) = costs.get(&std::ptr::from_ref(schema)) {
        return Ok(*cost);
    }
    let branches = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|key| schema.get(key)?.as_array()).flatten();
    let singles = ["not", "if", "then", "else"].into_iter().filter_map(|key| schema.get(key));
    let dependents = ["dependentSchemas", "dependencies"].into_iter().filter_map(|key| schema.get(key)?.as_object());
    let target = schema["$ref"].as_str().and_then(|reference| resolve(root, reference));
    let mut cost = 1;
    for inner in branches.chain(singles).chain(dependents.flat_map(Map::values)).chain(target) {
        let chain = Some(chain + 1).filter(|chain| *chain <= MAX_REFERENCE_CHAIN);
        cost += applied(root, inner, costs, chain.context("its `$ref`s go in a circle, or over 32 deep")?)?;
        ensure!(cost <= MAX_APPLIED, "its `$ref`s apply over {MAX_APPLIED} schemas to one value");
    }
    costs.insert(std::ptr::from_ref(schema), cost);
    Ok(cost)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_fault_names_its_field_and_every_allowed_value() {
        let choices = json!({ "enum": ["a", "b", "c", "d", "e", "f"] });
        let schema = Schema::compile(&json!({ "properties": { "x": { "items": choices } } })).unwrap();
        assert_eq!(schema.check(&json!({ "x": ["a"] })), Ok(()));
        assert_eq!(
            schema.check(&json!({ "x": ["z"] })).unwrap_err(),
            r#"`x.0`: "z" is not one of ["a","b","c","d","e","f"]"#
        );
    }

    #[test]
    fn references_may_recurse_into_the_value_but_not_loop_multiply_or_leave() {
        assert!(Schema::compile(&json!({ "properties": { "next": { "$ref": "#" } } })).is_ok());
        assert!(Schema::compile(&json!({ "allOf": [{ "$ref": "#" }] })).is_err());
        let escaped = json!({ "$defs": { "a<b>": { "$ref": "#/$defs/a%3Cb%3E" } } });
        assert!(Schema::compile(&escaped).unwrap_err().to_string().contains("in a circle"));
        assert!(Schema::compile(&json!({ "$ref": "https://schemas.invalid/a.json" })).is_err());
        let mut doubling = json!({ "$ref": "#/$defs/0", "$defs": { "15": {} } });
        for level in 0..15 {
            let next = json!({ "$ref": format!("#/$defs/{}", level + 1) });
            doubling["$defs"][level.to_string()] = json!({ "allOf": [next, next] });
        }
        assert!(Schema::compile(&doubling).unwrap_err().to_string().contains("apply over"));
    }

    #[test]
    fn only_references_whose_cost_can_be_counted_are_taken() {
        let (draft_4, pointer) = ("http://json-schema.org/draft-04/schema#", json!({ "$ref": "#/$defs/a" }));
        let allowed = [
            json!({ "$id": "https://schemas.invalid/a", "items": pointer, "$defs": { "a": { "$anchor": "a" } } }),
            json!({ "items": { "$id": "https://schemas.invalid/a" } }),
            json!({ "properties": { "$id": pointer, "$ref": {} }, "$defs": { "a": { "default": { "id": "x" } } } }),
            json!({ "$ref": "#/$defs/a~1b~0", "$defs": { "a/b~": {} } }),
        ];
        for schema in allowed {
            assert!(Schema::compile(&schema).is_ok(), "{schema}");
        }
        let wide = json!({ "allOf": vec![json!({}); 200] });
        let refused = [
            (json!({ "$ref": "#a", "$defs": { "a": { "$anchor": "a" } } }), "#/$defs/NAME"),
            (json!({ "$dynamicAnchor": "a", "items": { "$dynamicRef": "#a" } }), "`$dynamicRef`"),
            (json!({ "items": { "$recursiveRef": "#" } }), "`$recursiveRef`"),
            (json!({ "$id": "urn:a", "items": { "$ref": "urn:a" } }), "no JSON pointer"),
            (json!({ "$ref": "#/default", "default": { "$ref": "#a" } }), "no JSON pointer"),
            (json!({ "$ref": "#/allOf/00", "allOf": [{}] }), "no JSON pointer"),
            (json!({ "$ref": "#/$defs/~~1", "$defs": { "~/": {}, "~~1": {} } }), "no JSON pointer"),
            (json!({ "items": pointer, "$defs": { "a": { "$id": "urn:a" } } }), "remove the `$id`"),
            (json!({ "$schema": draft_4, "items": pointer, "$defs": { "a": { "id": "urn:a" } } }), "remove the `id`"),
            (json!({ "dependentSchemas": { "a": { "$ref": "#" } } }), "in a circle"),
            (json!({ "dependencies": { "a": { "$ref": "#" } } }), "in a circle"),
            (json!({ "allOf": vec![&pointer; 200], "$defs": { "a": wide } }), "apply over"),
        ];
        for (schema, cause) in refused {
            assert!(Schema::compile(&schema).unwrap_err().to_string().contains(cause), "{schema}");
        }
    }
}
