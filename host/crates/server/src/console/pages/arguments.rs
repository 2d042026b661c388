//! The arguments that a tool's form stands for.
//!
//! A control is named by the way to its value, as in `argument.filters.0.field`. A step is a property's name, a row's
//! number or an alternative's number.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::anyhow;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value};

use super::argument_shape::{Property, Shape, ShapeKind, arguments_of};
use crate::console::view::Faults;

/// What was typed into each control, by the control's name.
pub type Typed = BTreeMap<String, String>;

/// The start of each argument's control, which keeps a plugin's names apart from the form's own.
pub const ROOT: &str = "argument";
/// The control for what no field can say, such as a null or an argument that the schema does not name.
pub const OTHERS: &str = "others";

/// A submitted form. The pipeline checks its arguments against the schema, so that the operator gets the answer that a
/// client would get.
pub struct Submitted {
    pub arguments: Map<String, Value>,
    pub faults: Faults,
    /// The control of each value, by the path that the pipeline's faults give it.
    controls: BTreeMap<String, String>,
}

struct FormReader<'a> {
    typed: &'a Typed,
    faults: Faults,
    controls: BTreeMap<String, String>,
}

pub fn read(schema: &Value, typed: &Typed) -> Submitted {
    let mut reader = FormReader { typed, faults: Faults::default(), controls: BTreeMap::new() };
    let others = typed.get(OTHERS).map(|text| text.trim()).filter(|text| !text.is_empty());
    let others = others.map_or(Ok(Map::new()), serde_json::from_str).unwrap_or_else(|cause| {
        reader.faults.add(OTHERS, anyhow!("the other arguments must be one JSON object: {cause}"));
        Map::new()
    });
    let arguments = reader.object(&arguments_of(schema), ROOT, "", others);
    Submitted { arguments, faults: reader.faults, controls: reader.controls }
}

/// A form's values, with one argument chosen and the rest blank.
pub fn preset(name: &str, choice: &str) -> Typed {
    Typed::from([(control_within(ROOT, name), Value::from(choice).to_string())])
}

pub fn control_within(outer: &str, step: impl ToString) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');
    format!("{outer}.{}", utf8_percent_encode(&step.to_string(), ESCAPED))
}

/// Whether anything was typed into this control, or one within it.
pub fn is_filled(typed: &Typed, control: &str) -> bool {
    typed.get(control).is_some_and(|text| !text.is_empty()) || filled_within(typed, control).next().is_some()
}

/// The numbers of a list's rows that are not blank.
pub fn filled_rows(typed: &Typed, control: &str) -> BTreeSet<u32> {
    filled_within(typed, control).filter_map(|rest| rest.split('.').next()?.parse().ok()).collect()
}

/// The rest of the name of each control within this one that is not blank.
fn filled_within<'a>(typed: &'a Typed, control: &str) -> impl Iterator<Item = &'a str> {
    let (start, skipped) = (format!("{control}."), control.len() + 1);
    let within = typed.range(start.clone()..).take_while(move |(name, _)| name.starts_with(&start));
    within.filter(|(_, text)| !text.is_empty()).map(move |(name, _)| &name[skipped..])
}

impl Submitted {
    /// Puts each fault in the pipeline's refusal beside the control that it names, where the form has one.
    pub fn place_faults(&mut self, message: &str) {
        for fault in message.split("; ") {
            let named = fault.strip_prefix('`').and_then(|rest| rest.split_once('`'));
            let (path, cause) = named.map_or(("", fault), |(path, rest)| (path, rest.trim_start_matches([':', ' '])));
            let missing = cause
                .strip_suffix(" is a required property")
                .and_then(|name| serde_json::from_str::<String>(name).ok());
            let path = missing.map_or(path.to_owned(), |name| path_within(path, &name));
            // A fault within a value that was typed as JSON belongs to that value's control.
            let mut outwards = std::iter::successors(Some(&*path), |path| Some(path.rsplit_once('.')?.0));
            if let Some(control) = outwards.find_map(|path| self.controls.get(path)) {
                self.faults.add(control, anyhow!("{cause}"));
            }
        }
    }
}

impl FormReader<'_> {
    /// Adds what was typed to `values`.
    fn object(
        &mut self,
        all: &[Property],
        control: &str,
        path: &str,
        mut values: Map<String, Value>,
    ) -> Map<String, Value> {
        for property in all {
            let (control, path) = (control_within(control, property.name), path_within(path, property.name));
            self.controls.insert(path.clone(), control.clone());
            let value = match self.value(&property.shape, &control, &path) {
                None if property.is_required && !values.contains_key(property.name) => {
                    self.blank(property, &control, &path)
                }
                typed => typed,
            };
            values.extend(value.map(|value| (property.name.to_owned(), value)));
        }
        values
    }

    /// The value of a required property that was left blank.
    fn blank(&mut self, property: &Property, control: &str, path: &str) -> Option<Value> {
        property.implied().cloned().or_else(|| match &property.shape.kind {
            ShapeKind::Text => Some("".into()),
            ShapeKind::List(_) => Some(Value::Array(Vec::new())),
            ShapeKind::Object(all) => Some(self.object(all, control, path, Map::new()).into()),
            _ => None,
        })
    }

    /// Gives nothing for a blank, or after noting a fault.
    fn value(&mut self, shape: &Shape, control: &str, path: &str) -> Option<Value> {
        let typed = self.typed;
        if !is_filled(typed, control) {
            return None;
        }
        self.controls.insert(path.to_owned(), control.to_owned());
        let text = typed.get(control).map_or("", String::as_str);
        let read = match &shape.kind {
            // Browsers send every line break as CR LF.
            ShapeKind::Text => Ok(text.replace("\r\n", "\n").into()),
            ShapeKind::Object(all) => Ok(self.object(all, control, path, Map::new()).into()),
            ShapeKind::List(item) => {
                let mut items = Vec::new();
                for row in filled_rows(typed, control) {
                    let path = path_within(path, &items.len().to_string());
                    items.extend(self.value(item, &control_within(control, row), &path));
                }
                Ok(items.into())
            }
            ShapeKind::OneOf(shapes) => match Vec::from_iter(filled_rows(typed, control))[..] {
                [only] => return self.value(shapes.get(only as usize)?, &control_within(control, only), path),
                _ => Err(anyhow!("Fill in only one of these.")),
            },
            _ if text.trim().is_empty() => return None,
            ShapeKind::Number => text.trim().parse().map(Value::Number).map_err(|_| anyhow!("{path} must be a number")),
            ShapeKind::Choice(_) | ShapeKind::Json => serde_json::from_str(text.trim())
                .map_err(|cause| anyhow!("{path} must be JSON, with any text in double quotes: {cause}")),
        };
        read.map_err(|cause| self.faults.add(control, cause)).ok()
    }
}

fn path_within(outer: &str, step: &str) -> String {
    if outer.is_empty() { step.to_owned() } else { format!("{outer}.{step}") }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn submit(typed: &[(&str, &str)]) -> Submitted {
        let row = json!({
            "properties": { "a.b": { "type": "integer" }, "on": { "type": "boolean", "default": false } },
            "required": ["a.b", "on"],
        });
        let properties = json!({
            "must": { "type": "string" },
            "text": { "type": "string" },
            "n": { "type": "integer" },
            "pick": { "enum": ["1", 1] },
            "list": { "type": "array" },
            "rows": { "type": "array", "items": row },
            "either": { "oneOf": [{ "type": "string" }, row] },
        });
        let typed = typed.iter().map(|(name, text)| (name.to_string(), text.to_string())).collect();
        read(&json!({ "properties": properties, "required": ["must"] }), &typed)
    }

    fn arguments(typed: &[(&str, &str)]) -> Value {
        let submitted = submit(typed);
        assert!(submitted.faults.is_empty());
        submitted.arguments.into()
    }

    #[test]
    fn a_blank_is_unset_unless_it_is_a_required_string() {
        let typed = [("argument.text", ""), ("argument.n", " "), ("argument.rows.0.on", "")];
        assert_eq!(arguments(&typed), json!({ "must": "" }));
        assert_eq!(arguments(&[(OTHERS, r#"{"must":null}"#)]), json!({ "must": null }));
    }

    #[test]
    fn each_control_keeps_its_type() {
        let typed =
            [("argument.must", " 1\r\n2"), ("argument.n", " 5 "), ("argument.pick", "\"1\""), (OTHERS, r#"{"x":[]}"#)];
        assert_eq!(arguments(&typed), json!({ "must": " 1\n2", "n": 5, "pick": "1", "x": [] }));
    }

    #[test]
    fn rows_keep_their_order_and_a_required_blank_takes_its_default() {
        let typed = [("argument.rows.10.a%2Eb", "2"), ("argument.rows.9.a%2Eb", "1"), ("argument.rows.9.on", "true")];
        assert_eq!(arguments(&typed)["rows"], json!([{ "a.b": 1, "on": true }, { "a.b": 2, "on": false }]));
        assert_eq!(arguments(&[("argument.either.0", "5"), ("argument.either.1.on", "")])["either"], "5");
    }

    #[test]
    fn each_fault_is_beside_its_control() {
        let faults =
            submit(&[("argument.list", "[1,"), ("argument.either.0", "a"), ("argument.either.1.on", "true")]).faults;
        assert!(faults.beside("argument.list").0.contains("list must be JSON"));
        assert!(faults.beside("argument.either").0.contains("only one"));

        let mut submitted = submit(&[("argument.rows.7.on", "true"), ("argument.list", "[1]")]);
        submitted.place_faults(r#"`rows.0`: "a.b" is a required property; `list.0`: bad; "n" is a required property"#);
        let controls = ["argument.rows.7.a%2Eb", "argument.list", "argument.n", "argument.rows.7"];
        assert_eq!(controls.map(|control| submitted.faults.invalid(control).is_some()), [true, true, true, false]);
    }
}
