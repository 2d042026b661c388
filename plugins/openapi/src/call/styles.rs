//! Writes a value in one of OpenAPI's styles. Only the style's own separators are left unescaped.

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::plan::{Parameter, Style};

const ALL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const ALL_BUT_SLASH: &AsciiSet = &ALL.remove(b'/');
const SEPARATORS: &AsciiSet = &ALL_BUT_SLASH
    .remove(b':')
    .remove(b'?')
    .remove(b'@')
    .remove(b'!')
    .remove(b'$')
    .remove(b'(')
    .remove(b')')
    .remove(b'*')
    .remove(b',');
const COOKIE: &AsciiSet = &CONTROLS.add(b';');

/// Which characters of a value are percent-encoded.
#[derive(Clone, Copy, PartialEq)]
pub enum Escaping {
    /// All but the unreserved ones.
    All,
    AllButSlash,
    /// Those that could end a parameter of a query.
    Separators,
    /// Those that could end a cookie.
    Cookie,
    None,
}

impl Escaping {
    pub fn apply(self, text: &str) -> String {
        let set = match self {
            Self::All => ALL,
            Self::AllButSlash => ALL_BUT_SLASH,
            Self::Separators => SEPARATORS,
            Self::Cookie => COOKIE,
            Self::None => return text.to_owned(),
        };
        utf8_percent_encode(text, set).to_string()
    }
}

/// A value as it stands in a path or a header.
pub fn text(parameter: &Parameter, value: &Value, escaping: Escaping) -> String {
    let joined = |separator: &str| pieces(parameter, value, escaping).join(separator);
    match parameter.style {
        Style::Label => format!(".{}", joined(if parameter.explode { "." } else { "," })),
        Style::Matrix => String::from_iter(pairs(parameter, value, escaping).iter().map(|pair| format!(";{pair}"))),
        _ => joined(&separator(parameter.style, escaping)),
    }
}

/// A value as the `name=value` pairs of a query, a form or a cookie header.
pub fn pairs(parameter: &Parameter, value: &Value, escaping: Escaping) -> Vec<String> {
    let write = |(name, value): (String, String)| format!("{}={value}", Escaping::All.apply(&name).replace("%24", "$"));
    named_values(parameter, value, escaping).into_iter().map(write).collect()
}

/// The same pairs, with their names not yet escaped.
pub fn named_values(parameter: &Parameter, value: &Value, escaping: Escaping) -> Vec<(String, String)> {
    let (name, escaped) = (&parameter.name, |value: &Value| escaping.apply(&plain(value)));
    match (value, parameter.style) {
        (_, Style::DeepObject) => leaves(name, value).into_iter().map(|(name, leaf)| (name, escaped(leaf))).collect(),
        (Value::Array(items), _) if parameter.explode => {
            items.iter().map(|item| (name.clone(), escaped(item))).collect()
        }
        (Value::Object(_), _) if parameter.explode => fields(value)
            .flat_map(|(key, field)| {
                let items = field.as_array().map_or(std::slice::from_ref(field), Vec::as_slice);
                items.iter().map(|item| (key.clone(), escaped(item)))
            })
            .collect(),
        _ => vec![(name.clone(), pieces(parameter, value, escaping).join(&separator(parameter.style, escaping)))],
    }
}

/// The pairs of a parameter that is the whole query.
pub fn whole_query(parameter: &Parameter, value: &Value) -> Vec<String> {
    match value {
        Value::Object(_) if parameter.style != Style::Json => pairs(parameter, value, Escaping::All),
        _ => vec![text(parameter, value, Escaping::All)],
    }
}

/// A value with no style: a string's own text, or else JSON.
pub fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        // A client may send 3.0 for an integer, which a server would not read as one.
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}

/// The escaped items of a list, the names and values of an object, or the one value.
fn pieces(parameter: &Parameter, value: &Value, escaping: Escaping) -> Vec<String> {
    let escaped = |value: &Value| escaping.apply(&plain(value));
    match value {
        _ if parameter.style == Style::Json => vec![escaping.apply(&value.to_string())],
        Value::Array(items) => items.iter().map(escaped).collect(),
        Value::Object(_) if parameter.explode => {
            fields(value).map(|(key, field)| format!("{}={}", escaping.apply(key), escaped(field))).collect()
        }
        Value::Object(_) => fields(value).flat_map(|(key, field)| [escaping.apply(key), escaped(field)]).collect(),
        _ => vec![escaped(value)],
    }
}

fn separator(style: Style, escaping: Escaping) -> String {
    match style {
        Style::SpaceDelimited => escaping.apply(" "),
        Style::PipeDelimited => escaping.apply("|"),
        Style::TabDelimited => escaping.apply("\t"),
        _ => ",".to_owned(),
    }
}

/// An object's fields. Null has no spelling outside JSON, so it counts as unset.
fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten().filter(|(_, field)| !field.is_null())
}

/// Each value within another, under a name such as `filter[tags][0]`.
fn leaves<'a>(name: &str, value: &'a Value) -> Vec<(String, &'a Value)> {
    match value {
        Value::Object(_) => fields(value).flat_map(|(key, field)| leaves(&format!("{name}[{key}]"), field)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(index, item)| leaves(&format!("{name}[{index}]"), item)).collect()
        }
        _ => vec![(name.to_owned(), value)],
    }
}
