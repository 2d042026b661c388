//! Turns a document's schemas into JSON Schema for a tool's input.
//!
//! The API checks each request itself, so where dialects disagree the result is lenient: it must never refuse a value
//! that the API would take.

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::{Map, Value, json};

use super::Reason;
use super::document::{Document, Version, entries, is_true, items, shortened, text};
use super::names::plain;

const MAX_DEPTH: usize = 64;
const MAX_DESCRIPTION: usize = 1000;
/// The bytes of referenced schemas in one tool, and in all of them. Past either, the deepest take any value.
const DEFINITIONS_OF_ONE_TOOL: usize = 48 << 10;
const DEFINITIONS_OF_ALL_TOOLS: usize = 8 << 20;

const TYPES: [&str; 7] = ["string", "integer", "number", "boolean", "array", "object", "null"];
const COUNTS: [&str; 6] = ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];

pub struct Schemas<'a> {
    document: Document<'a>,
    room_of_one_tool: usize,
    /// The name in `$defs` of each reference, and the other way round.
    names: HashMap<&'a str, String>,
    targets: HashMap<String, &'a Value>,
    /// Each referenced schema is converted once, however many tools reach it. It is kept with its size.
    converted: HashMap<String, Result<(Value, usize), Reason>>,
}

impl<'a> Schemas<'a> {
    pub fn new(document: Document<'a>, tool_count: usize) -> Self {
        let room_of_one_tool = DEFINITIONS_OF_ONE_TOOL.min(DEFINITIONS_OF_ALL_TOOLS / tool_count.max(1));
        Self { document, room_of_one_tool, names: HashMap::new(), targets: HashMap::new(), converted: HashMap::new() }
    }

    /// The result refers to `$defs`, which [`Schemas::add_definitions`] fills.
    pub fn convert(&mut self, schema: &'a Value) -> Result<Value, Reason> {
        self.convert_at(schema, 0)
    }

    /// Copies into a tool's schema all that it refers to, the nearest first.
    pub fn add_definitions(&mut self, root: &mut Value) -> Result<(), Reason> {
        let (mut waiting, mut definitions, mut room) = (VecDeque::new(), Map::new(), self.room_of_one_tool);
        referenced(root, &mut waiting);
        while let Some(name) = waiting.pop_front() {
            if definitions.contains_key(&name) {
                continue;
            }
            if !self.converted.contains_key(&name) {
                let converted = self.convert(self.targets[&name]).map(|schema| {
                    let size = schema.to_string().len();
                    (schema, size)
                });
                self.converted.insert(name.clone(), converted);
            }
            let (schema, size) = self.converted[&name].as_ref().map_err(Clone::clone)?;
            let schema = match room.checked_sub(*size) {
                Some(left) => {
                    room = left;
                    referenced(schema, &mut waiting);
                    schema.clone()
                }
                None => Value::from_iter(schema.get("type").map(|kind| ("type", kind.clone()))),
            };
            definitions.insert(name, schema);
        }
        if !definitions.is_empty() {
            root["$defs"] = definitions.into();
        }
        Ok(())
    }

    /// Whether only replies have this property.
    pub fn is_read_only(&self, property: &'a Value) -> bool {
        is_true(&property["readOnly"])
            || self.document.resolve(property).is_ok_and(|target| is_true(&target["readOnly"]))
    }

    fn convert_at(&mut self, schema: &'a Value, depth: usize) -> Result<Value, Reason> {
        if depth > MAX_DEPTH {
            return Err(format!("a schema of its is over {MAX_DEPTH} levels deep, or is made of itself"));
        }
        let mut own = Map::new();
        if let Some(reference) = schema["$ref"].as_str() {
            own.insert("$ref".to_owned(), format!("#/$defs/{}", self.name_of(reference)?).into());
        }
        // Before 3.1, what stands beside a reference does not count.
        if own.is_empty() || self.document.version == Version::OpenApi31 {
            own.extend(plain_keywords(schema));
            self.add_parts(schema, &mut own, depth)?;
            self.add_choices(schema, &mut own, depth)?;
        }
        let mut own = Value::from(own);
        describe(&mut own, text(&schema["description"]));
        // Patterns are written for many kinds of regular expression, so they are advice here.
        if let Some(pattern) = schema["pattern"].as_str() {
            describe(&mut own, &format!("Pattern: {pattern}"));
        }
        Ok(if is_true(&schema["nullable"]) || is_true(&schema["x-nullable"]) { or_null(own) } else { own })
    }

    /// Adds what a value must have all of: properties, items and `allOf`.
    fn add_parts(&mut self, schema: &'a Value, own: &mut Map<String, Value>, depth: usize) -> Result<(), Reason> {
        let mut properties = Map::new();
        for (name, property) in entries(&schema["properties"]) {
            if !self.is_read_only(property) {
                properties.insert(name.to_owned(), self.convert_at(property, depth + 1)?);
            }
        }
        let required =
            required_names(schema).into_iter().filter(|name| !self.is_read_only(&schema["properties"][*name]));
        let required = Vec::from_iter(required);
        own.extend((!properties.is_empty()).then(|| ("properties".to_owned(), properties.into())));
        own.extend((!required.is_empty()).then(|| ("required".to_owned(), required.into())));
        // `additionalProperties: false` is left out, since generators put it on each part of an `allOf`.
        for key in ["items", "additionalProperties"].into_iter().filter(|key| schema[key].is_object()) {
            own.insert(key.to_owned(), self.convert_at(&schema[key], depth + 1)?);
        }
        let mut parts = Vec::new();
        for part in items(&schema["allOf"]) {
            parts.push(match self.document.resolve(part) {
                Ok(parent) if self.lists_its_children(parent) => {
                    let mut inherited = Map::new();
                    self.add_parts(parent, &mut inherited, depth + 1)?;
                    inherited.into()
                }
                _ => self.convert_at(part, depth + 1)?,
            });
        }
        own.extend((!parts.is_empty()).then(|| ("allOf".to_owned(), parts.into())));
        Ok(())
    }

    /// `oneOf` becomes `anyOf`, since the choices often overlap and are told apart by a discriminator.
    fn add_choices(&mut self, schema: &'a Value, own: &mut Map<String, Value>, depth: usize) -> Result<(), Reason> {
        let choices =
            choices_of(schema).map(|choice| self.convert_at(choice, depth + 1)).collect::<Result<Vec<_>, _>>()?;
        own.extend((!choices.is_empty()).then(|| ("anyOf".to_owned(), choices.into())));
        Ok(())
    }

    /// Whether a schema is a choice among others that inherit from it, which as JSON Schema would never end.
    pub fn lists_its_children(&self, parent: &'a Value) -> bool {
        let is_parent = |part: &'a Value| self.document.resolve(part).is_ok_and(|part| std::ptr::eq(part, parent));
        choices_of(parent)
            .filter_map(|choice| self.document.resolve(choice).ok())
            .any(|child| items(&child["allOf"]).iter().any(is_parent))
    }

    fn name_of(&mut self, reference: &'a str) -> Result<String, Reason> {
        if let Some(name) = self.names.get(reference) {
            return Ok(name.clone());
        }
        let target = self.document.target(reference)?;
        let wanted = plain(reference.rsplit('/').next().unwrap_or_default(), ".");
        let mut numbered = [wanted.clone()].into_iter().chain((2..).map(|number| format!("{wanted}_{number}")));
        let name = numbered.find(|name| !self.targets.contains_key(name)).unwrap_or_default();
        self.targets.insert(name.clone(), target);
        self.names.insert(reference, name.clone());
        Ok(name)
    }
}

pub fn choices_of(schema: &Value) -> impl Iterator<Item = &Value> {
    items(&schema["oneOf"]).iter().chain(items(&schema["anyOf"]))
}

/// The listed names, and the properties that say `required: true` themselves, as old drafts had it.
pub fn required_names(schema: &Value) -> Vec<&str> {
    let listed = items(&schema["required"]).iter().filter_map(Value::as_str);
    let marked =
        entries(&schema["properties"]).filter(|(_, property)| property["required"] == true).map(|(name, _)| name);
    let mut seen = HashSet::new();
    listed.chain(marked).filter(|name| seen.insert(*name)).collect()
}

/// Adds a sentence to a schema's description.
pub fn describe(schema: &mut Value, more: &str) {
    let (before, more) = (text(&schema["description"]), shortened(more, MAX_DESCRIPTION));
    if !before.contains(&more) {
        schema["description"] = format!("{before}\n{more}").trim().into();
    }
}

pub fn or_null(mut schema: Value) -> Value {
    if schema.get("type").is_none() || ["$ref", "allOf", "anyOf", "const"].iter().any(|key| schema.get(key).is_some()) {
        let description = schema.as_object_mut().and_then(|schema| schema.shift_remove_entry("description"));
        return Value::from_iter(
            [("anyOf".to_owned(), json!([schema, { "type": "null" }]))].into_iter().chain(description),
        );
    }
    for (key, null) in [("type", json!("null")), ("enum", Value::Null)] {
        match schema.get_mut(key) {
            Some(Value::Array(choices)) if !choices.contains(&null) => choices.push(null),
            Some(one @ Value::String(_)) if *one != null => *one = Value::Array(vec![one.take(), null]),
            _ => {}
        }
    }
    schema
}

/// The keywords that hold no schema, less any that are not valid.
fn plain_keywords(schema: &Value) -> Map<String, Value> {
    let mut own = Map::new();
    let mut set = |key: &str, value: Option<Value>| own.extend(value.map(|value| (key.to_owned(), value)));
    let kept = |key: &str, is_valid: fn(&Value) -> bool| schema.get(key).filter(|value| is_valid(value)).cloned();
    let is_scalar = |value: &Value| !value.is_object() && !value.is_array();

    let written = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    let types = Vec::from_iter(TYPES.into_iter().filter(|kind| written.iter().any(|other| type_named(other) == *kind)));
    set("type", types.first().map(|only| if types.len() == 1 { json!(only) } else { json!(types) }));
    set("format", kept("format", Value::is_string));
    // Swagger documents often put the choices of a list's items on the list.
    if types != ["array"] {
        let as_declared = |choice: &Value| match types == ["string"] && (choice.is_number() || choice.is_boolean()) {
            true => choice.to_string().into(),
            false if types == ["integer"] || types == ["number"] || types == ["boolean"] => {
                choice.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| choice.clone())
            }
            false => choice.clone(),
        };
        let is_possible = |choice: &Value| !choice.is_string() || types.is_empty() || types.contains(&"string");
        let choices = Vec::from_iter(items(&schema["enum"]).iter().map(as_declared).filter(is_possible));
        set("enum", (!choices.is_empty()).then(|| choices.into()));
    }
    set("const", kept("const", is_scalar));
    set("default", kept("default", |value| !value.is_object() && !items(value).iter().any(Value::is_object)));
    set(
        "examples",
        kept("example", is_scalar).filter(|example| text(example).len() < 200).map(|example| json!([example])),
    );
    for (bound, exclusive) in [("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")] {
        // Before 3.1, `exclusiveMinimum: true` changes the meaning of `minimum`.
        set(if is_true(&schema[exclusive]) { exclusive } else { bound }, kept(bound, Value::is_number));
        set(exclusive, kept(exclusive, Value::is_number));
    }
    COUNTS.into_iter().for_each(|key| set(key, kept(key, Value::is_u64)));
    own
}

/// JSON Schema's name for a type as generators write it.
fn type_named(written: &Value) -> String {
    match text(written).to_lowercase().as_str() {
        "file" => "string",
        "int" | "long" => "integer",
        "float" | "double" => "number",
        "bool" => "boolean",
        other => other,
    }
    .to_owned()
}

/// Collects the names in `$defs` that a converted schema refers to.
fn referenced(schema: &Value, names: &mut VecDeque<String>) {
    names.extend(schema["$ref"].as_str().and_then(|reference| reference.strip_prefix("#/$defs/")).map(str::to_owned));
    let singles = ["items", "additionalProperties"].into_iter().filter_map(|key| schema.get(key));
    let parts = items(&schema["allOf"]).iter().chain(items(&schema["anyOf"]));
    entries(&schema["properties"])
        .map(|(_, property)| property)
        .chain(singles)
        .chain(parts)
        .for_each(|inner| referenced(inner, names));
}
