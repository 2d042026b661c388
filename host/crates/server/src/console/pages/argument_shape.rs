//! Reads a tool's input schema as the controls that a form needs. What has no better control is typed as JSON.

use percent_encoding::percent_decode_str;
use serde_json::Value;

/// How deep objects and lists get controls of their own.
const MAX_DEPTH: usize = 6;
/// The values within one argument that get controls of their own.
const MAX_SHAPES: usize = 150;
/// The alternatives of one value that are shown side by side.
const MAX_ALTERNATIVES: usize = 6;
/// The schemas that are merged for one value.
const MAX_PARTS: usize = 64;

/// What one value looks like.
pub struct Shape<'a> {
    pub kind: ShapeKind<'a>,
    pub title: Option<&'a str>,
    pub description: Option<&'a str>,
    pub default: Option<&'a Value>,
}

pub enum ShapeKind<'a> {
    Choice(Vec<Value>),
    Text,
    Number,
    Json,
    Object(Vec<Property<'a>>),
    List(Box<Shape<'a>>),
    /// The operator fills in one of these.
    OneOf(Vec<Shape<'a>>),
}

pub struct Property<'a> {
    pub name: &'a str,
    pub is_required: bool,
    pub shape: Shape<'a>,
}

struct SchemaReader<'a> {
    root: &'a Value,
    /// The schemas of the values that hold the one being read. One that turns up again is recursive.
    ancestors: Vec<&'a Value>,
    shapes_left: usize,
}

/// A tool's arguments.
pub fn arguments_of(root: &Value) -> Vec<Property<'_>> {
    let mut reader = SchemaReader { root, ancestors: Vec::new(), shapes_left: 0 };
    let parts = reader.parts(root);
    reader.ancestors.extend(&parts);
    reader.properties(&parts, 0)
}

impl Property<'_> {
    /// What is sent if it is left blank: for a required one its default, or its only choice.
    pub fn implied(&self) -> Option<&Value> {
        let only = match &self.shape.kind {
            ShapeKind::Choice(choices) if choices.len() == 1 => choices.first(),
            _ => None,
        };
        self.shape.default.or(only).filter(|_| self.is_required)
    }
}

impl<'a> SchemaReader<'a> {
    fn shape(&mut self, schema: &'a Value, depth: usize) -> Shape<'a> {
        let (parts, outer) = (self.parts(schema), self.ancestors.len());
        let is_recursive = parts.iter().any(|part| self.ancestors.iter().any(|other| std::ptr::eq(*part, *other)));
        self.shapes_left = self.shapes_left.saturating_sub(1);
        self.ancestors.extend(&parts);
        let kind = match self.simple_kind(&parts) {
            Some(kind) => kind,
            None if is_recursive || depth >= MAX_DEPTH || self.shapes_left == 0 => ShapeKind::Json,
            None => self.nested_kind(&parts, depth),
        };
        self.ancestors.truncate(outer);
        let text = |key| keyword(&parts, key).and_then(Value::as_str);
        let default = keyword(&parts, "default").filter(|value| !value.is_null());
        Shape { kind, title: text("title"), description: text("description"), default }
    }

    fn simple_kind(&self, parts: &[&'a Value]) -> Option<ShapeKind<'a>> {
        let of_branches = || {
            let each = alternatives(parts).into_iter().map(|branch| choices(&self.parts(branch)));
            each.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty()).map(|all| all.concat())
        };
        if let Some(choices) = choices(parts).or_else(of_branches) {
            return Some(ShapeKind::Choice(choices));
        }
        match types(parts)[..] {
            ["string"] => Some(ShapeKind::Text),
            ["integer" | "number"] => Some(ShapeKind::Number),
            _ => None,
        }
    }

    fn nested_kind(&mut self, parts: &[&'a Value], depth: usize) -> ShapeKind<'a> {
        let (types, branches) = (types(parts), alternatives(parts));
        let may_be = |kind| types.is_empty() || types == [kind];
        let size: usize = parts.iter().filter_map(|part| part["properties"].as_object()).map(|own| own.len()).sum();
        let items =
            keyword(parts, "items").filter(|items| items.is_object() && keyword(parts, "prefixItems").is_none());
        if may_be("object") && (1..=self.shapes_left).contains(&size) {
            ShapeKind::Object(self.properties(parts, depth))
        } else if let Some(items) = items.filter(|_| may_be("array")) {
            ShapeKind::List(Box::new(self.shape(items, depth + 1)))
        } else if (2..=MAX_ALTERNATIVES).contains(&branches.len()) {
            let shapes = Vec::from_iter(branches.into_iter().map(|branch| self.shape(branch, depth + 1)));
            let has_fields = shapes.iter().any(|shape| !matches!(shape.kind, ShapeKind::Json));
            if has_fields { ShapeKind::OneOf(shapes) } else { ShapeKind::Json }
        } else if types.len() > 1 && types.iter().all(|kind| ["string", "integer", "number"].contains(kind)) {
            let plain = |kind| Shape { kind, title: None, description: None, default: None };
            match types.contains(&"string") {
                true => ShapeKind::OneOf(vec![plain(ShapeKind::Text), plain(ShapeKind::Number)]),
                false => ShapeKind::Number,
            }
        } else {
            ShapeKind::Json
        }
    }

    /// An object's own properties, and then as optional ones those that only its alternatives have.
    fn properties(&mut self, parts: &[&'a Value], depth: usize) -> Vec<Property<'a>> {
        let mut all = parts.to_vec();
        all.extend(alternatives(parts).into_iter().take(MAX_PARTS).flat_map(|branch| self.parts(branch)));
        let named = Vec::from_iter(all.into_iter().filter_map(|part| part["properties"].as_object()).flatten());
        let required = Vec::from_iter(parts.iter().filter_map(|part| part["required"].as_array()).flatten());
        let (mut properties, mut seen) = (Vec::new(), std::collections::HashSet::new());
        for (name, schema) in named.iter().copied().filter(|(name, _)| seen.insert(*name)) {
            if depth == 0 {
                self.shapes_left = MAX_SHAPES;
            }
            let mut shape = self.shape(schema, depth + 1);
            // Alternatives are often told apart by one property, which has another choice in each.
            if let ShapeKind::Choice(known) = &mut shape.kind {
                let others = named.iter().filter(|(other, _)| *other == name).skip(1);
                for choice in others.filter_map(|(_, schema)| choices(&self.parts(schema))).flatten() {
                    if !known.contains(&choice) {
                        known.push(choice);
                    }
                }
            }
            properties.push(Property { name, is_required: required.iter().any(|other| *other == name), shape });
        }
        properties
    }

    /// The schema with all that it is made of: its `$ref`, its `allOf`, and an alternative whose only rival is null.
    fn parts(&self, schema: &'a Value) -> Vec<&'a Value> {
        let (mut parts, mut next) = (vec![schema], 0);
        while let Some(part) = parts.get(next).copied().filter(|_| parts.len() < MAX_PARTS) {
            let pointer = part["$ref"].as_str().and_then(|reference| reference.strip_prefix('#'));
            parts.extend(
                pointer.and_then(|pointer| self.root.pointer(&percent_decode_str(pointer).decode_utf8_lossy())),
            );
            parts.extend(part["allOf"].as_array().into_iter().flatten());
            if let [only] = branches(part)[..] {
                parts.push(only);
            }
            next += 1;
        }
        parts
    }
}

fn keyword<'a>(parts: &[&'a Value], key: &str) -> Option<&'a Value> {
    parts.iter().find_map(|part| part.get(key))
}

/// The types that a value may have, less null.
fn types<'a>(parts: &[&'a Value]) -> Vec<&'a str> {
    let listed =
        keyword(parts, "type").map(|types| types.as_array().map_or(std::slice::from_ref(types), Vec::as_slice));
    listed.into_iter().flatten().filter_map(Value::as_str).filter(|kind| *kind != "null").collect()
}

fn choices(parts: &[&Value]) -> Option<Vec<Value>> {
    let only = keyword(parts, "const").map(|only| vec![only.clone()]);
    let listed = || keyword(parts, "enum")?.as_array().cloned();
    only.or_else(listed).or_else(|| (types(parts) == ["boolean"]).then(|| vec![true.into(), false.into()]))
}

/// The branches of a `oneOf` or an `anyOf`, less null.
fn branches(schema: &Value) -> Vec<&Value> {
    let all = schema["oneOf"].as_array().or(schema["anyOf"].as_array());
    all.into_iter().flatten().filter(|branch| branch["type"] != "null").collect()
}

fn alternatives<'a>(parts: &[&'a Value]) -> Vec<&'a Value> {
    parts.iter().map(|part| branches(part)).find(|branches| branches.len() > 1).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn outline(shape: &Shape) -> String {
        match &shape.kind {
            ShapeKind::Choice(choices) => json!(choices).to_string(),
            ShapeKind::Text => "text".to_owned(),
            ShapeKind::Number => "number".to_owned(),
            ShapeKind::Json => "json".to_owned(),
            ShapeKind::List(item) => format!("list of {}", outline(item)),
            ShapeKind::OneOf(shapes) => Vec::from_iter(shapes.iter().map(outline)).join(" or "),
            ShapeKind::Object(all) => {
                let mark = |one: &Property| if one.is_required { "" } else { "?" };
                let each = all.iter().map(|one| format!("{}{} {}", one.name, mark(one), outline(&one.shape)));
                format!("({})", Vec::from_iter(each).join(", "))
            }
        }
    }

    #[test]
    fn each_way_to_write_a_schema_gets_its_controls() {
        let (text, node) = (json!({ "type": "string" }), json!({ "$ref": "#/$defs/a%20node" }));
        let definitions = json!({
            "a node": { "properties": { "name": text, "next": node }, "required": ["name"] },
            "circle": { "$ref": "#/$defs/circle" },
        });
        let tagged = |tag: &str| json!({ "properties": { "kind": { "const": tag }, tag: text } });
        for (schema, expected) in [
            (json!({ "type": ["integer", "null"] }), "number"),
            (json!({ "anyOf": [{ "type": "array", "items": text }, { "type": "null" }] }), "list of text"),
            (json!({ "oneOf": [{ "const": 1 }, { "enum": [2] }, { "type": "boolean" }] }), "[1,2,true,false]"),
            (json!({ "oneOf": [text, { "items": text }] }), "text or list of text"),
            (json!({ "type": ["string", "integer"] }), "text or number"),
            (node.clone(), "(name text, next? json)"),
            (
                json!({ "allOf": [node, { "properties": { "b": text }, "required": ["b"] }] }),
                "(b text, name text, next? json)",
            ),
            (
                json!({ "properties": { "id": text }, "oneOf": [tagged("a"), tagged("b")] }),
                r#"(id? text, kind? ["a","b"], a? text, b? text)"#,
            ),
            (json!({ "type": "object", "additionalProperties": text }), "json"),
            (json!({ "type": "array", "prefixItems": [text], "items": {} }), "json"),
            (json!({ "$ref": "#/$defs/circle" }), "json"),
            (json!({ "$ref": "#" }), "json"),
            (json!(true), "json"),
        ] {
            let root = json!({ "properties": { "x": schema }, "$defs": definitions });
            assert_eq!(outline(&arguments_of(&root)[0].shape), expected, "{schema}");
        }
    }

    #[test]
    fn references_that_multiply_give_a_form_of_bounded_size() {
        let mut root = json!({ "properties": { "x": { "$ref": "#/$defs/0" } }, "$defs": {} });
        for level in 0..10 {
            let next = json!({ "$ref": format!("#/$defs/{}", level + 1) });
            let properties = Value::from_iter((0..20).map(|name| (name.to_string(), next.clone())));
            root["$defs"][level.to_string()] = json!({ "properties": properties });
        }
        assert!(outline(&arguments_of(&root)[0].shape).matches('?').count() < 2 * MAX_SHAPES);
    }
}
