//! A form made from a tool's input schema, and the arguments that its answers stand for.

use std::collections::HashMap;

use anyhow::{Context, Result};
use maud::{Markup, html};
use serde_json::{Map, Value};

use crate::console::view::format::plain;

/// What was typed into each control, by the control's name.
pub type Typed = HashMap<String, String>;

/// The control for arguments that the schema does not name.
const OTHERS: &str = "others";

struct Argument<'a> {
    name: &'a str,
    schema: &'a Value,
    is_required: bool,
}

enum ControlKind {
    Choice(Vec<Value>),
    Text,
    Number,
    Json,
}

pub fn form(schema: &Value, typed: &Typed) -> Markup {
    let others = typed.get(OTHERS).map_or("", String::as_str);
    html! {
        div .fields { @for field in fields(schema) { (field.control(typed)) } }
        @if schema["additionalProperties"] != false {
            details open[!others.is_empty()] {
                summary { "Other arguments" }
                label .field { span { "A JSON object" } textarea .mono name=(OTHERS) placeholder="{}" { (others) } }
            }
        }
    }
}

/// Turns a submitted form into arguments. The pipeline checks them against the schema, so that the operator gets the
/// answer that a client would get.
pub fn read(schema: &Value, typed: &Typed) -> Result<Map<String, Value>> {
    let mut arguments = match typed.get(OTHERS).map(|text| text.trim()).filter(|text| !text.is_empty()) {
        Some(json) => serde_json::from_str(json).context("the other arguments must be one JSON object")?,
        None => Map::new(),
    };
    for field in fields(schema) {
        let text = field.typed(typed);
        let value = match field.kind() {
            // Browsers send every line break as CR LF.
            ControlKind::Text if field.is_required || !text.is_empty() => text.replace("\r\n", "\n").into(),
            _ if text.trim().is_empty() => continue,
            ControlKind::Number => {
                Value::Number(text.trim().parse().ok().with_context(|| format!("{} must be a number", field.name))?)
            }
            _ => serde_json::from_str(text.trim()).with_context(|| format!("{} must be JSON", field.name))?,
        };
        arguments.insert(field.name.to_owned(), value);
    }
    Ok(arguments)
}

/// A form's values, with one argument chosen and the rest blank.
pub fn preset(name: &str, choice: &str) -> Typed {
    Typed::from([(control_name(name), Value::from(choice).to_string())])
}

/// The name of an argument's control. Its prefix keeps a plugin's names apart from the form's own.
fn control_name(argument: &str) -> String {
    format!("argument.{argument}")
}

fn fields(schema: &Value) -> impl Iterator<Item = Argument<'_>> {
    let is_required = |name: &str| schema["required"].as_array().is_some_and(|names| names.contains(&name.into()));
    let properties = schema["properties"].as_object().into_iter().flatten();
    properties.map(move |(name, schema)| Argument { name, schema, is_required: is_required(name) })
}

impl Argument<'_> {
    fn typed<'t>(&self, typed: &'t Typed) -> &'t str {
        typed.get(&control_name(self.name)).map_or("", String::as_str)
    }

    fn kind(&self) -> ControlKind {
        match (self.schema["enum"].as_array(), self.schema["type"].as_str()) {
            (Some(choices), _) => ControlKind::Choice(choices.clone()),
            (_, Some("boolean")) => ControlKind::Choice(vec![true.into(), false.into()]),
            (_, Some("string")) => ControlKind::Text,
            (_, Some("integer" | "number")) => ControlKind::Number,
            _ => ControlKind::Json,
        }
    }

    fn control(&self, typed: &Typed) -> Markup {
        let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let (name, text, default) =
            (control_name(self.name), self.typed(typed), self.schema.get("default").map(as_text));
        let kind = self.kind();
        let hints = [matches!(kind, ControlKind::Json).then_some("JSON"), (!self.is_required).then_some("optional")];
        html! {
            label .field {
                span { (plain(self.name)) @for hint in hints.into_iter().flatten() { " " i { (hint) } } }
                @match &kind {
                    ControlKind::Choice(choices) => {
                        select name=(name) {
                            @if !self.is_required { option value="" { "Not set" } }
                            @for choice in choices {
                                @let json = choice.to_string();
                                option value=(json) selected[json == text] { (plain(&as_text(choice))) }
                            }
                        }
                    }
                    ControlKind::Number => { input name=(name) inputmode="decimal" value=(text) placeholder=[default]; }
                    // HTML drops a line break that comes straight after the tag.
                    ControlKind::Text | ControlKind::Json => { textarea name=(name) rows="1" placeholder=[default] { "\n" (text) } }
                }
                @if let Some(about) = self.schema["description"].as_str() { small { (plain(about)) } }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn arguments(typed: &[(&str, &str)]) -> Result<Value> {
        let properties = json!({
            "must": { "type": "string" },
            "text": { "type": "string" },
            "n": { "type": "integer" },
            "pick": { "enum": ["1", 1] },
            "list": { "type": "array" },
        });
        let typed = typed.iter().map(|(name, text)| (name.to_string(), text.to_string())).collect();
        read(&json!({ "properties": properties, "required": ["must"] }), &typed).map(Value::from)
    }

    #[test]
    fn a_blank_is_unset_unless_it_is_a_required_string() {
        assert_eq!(arguments(&[("argument.text", ""), ("argument.n", " ")]).unwrap(), json!({ "must": "" }));
    }

    #[test]
    fn each_control_keeps_its_type() {
        let typed =
            [("argument.must", " 1\r\n2"), ("argument.n", " 5 "), ("argument.pick", "\"1\""), (OTHERS, r#"{"x":[]}"#)];
        assert_eq!(arguments(&typed).unwrap(), json!({ "must": " 1\n2", "n": 5, "pick": "1", "x": [] }));
    }

    #[test]
    fn broken_json_names_its_field() {
        assert_eq!(arguments(&[("argument.list", "[1,")]).unwrap_err().to_string(), "list must be JSON");
    }
}
