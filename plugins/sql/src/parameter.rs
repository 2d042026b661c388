//! A query's parameter: its JSON Schema, which the host checks each call against, and how its argument is bound.

use mortise_sdk::{Error, Result, context};
use regress::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use serde_saphyr::Spanned;

use crate::document::{Refused, mistake, refuse, word};

/// Past this, a number that is not a 64-bit integer has lost digits before the driver sees it.
const MAX_EXACT_FLOAT: f64 = 9_007_199_254_740_991.0;
const REGEX_SIGNS: &str = r"^$*+?.[](){}|\";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Parameter {
    /// The items of an array need none.
    pub name: Option<String>,
    pub r#type: Spanned<String>,
    description: Option<String>,
    default: Option<Value>,
    required: Option<bool>,
    allowed_values: Option<Vec<Value>>,
    excluded_values: Option<Vec<Value>>,
    min_value: Option<serde_json::Number>,
    max_value: Option<serde_json::Number>,
    items: Option<Box<Parameter>>,
    value_type: Option<Spanned<String>>,
    from_user: Option<Spanned<String>>,
    auth_services: Refused,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    String,
    Integer,
    Float,
    Boolean,
    /// A string of digits, since a JSON number would be rounded.
    Decimal,
    /// A string of base64.
    Bytes,
    /// An object, which is bound as its JSON text.
    Map,
    Array(Box<Type>),
}

/// What a call needs of a parameter.
#[derive(Serialize, Deserialize)]
pub struct Binding {
    pub name: String,
    pub r#type: Type,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub default: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from_user: Option<UserField>,
}

/// The fact about the calling user that a parameter holds, in place of an argument.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum UserField {
    Id,
    Subject,
    Name,
}

impl Parameter {
    pub fn is_required(&self) -> bool {
        self.required.unwrap_or(true) && self.default.is_none()
    }

    /// Its binding, and its schema.
    pub fn checked(&self) -> Result<(Binding, Value)> {
        let wrong = |cause: &str| mistake(&self.r#type, cause);
        refuse(
            &self.auth_services,
            "`authServices` is not supported. To bind the calling user, write `fromUser: subject`",
        )?;
        let (kind, mut schema) = match (word(&self.r#type.value).as_str(), &self.items) {
            ("array", Some(items)) => {
                let (item, schema) = items.checked()?;
                (Type::Array(item.r#type.into()), json!({ "type": "array", "items": schema }))
            }
            ("array", None) => return Err(wrong("an array needs `items`, such as `items: { type: string }`")),
            (_, Some(_)) => return Err(wrong("only an array has `items`")),
            _ => scalar(&self.r#type)?,
        };
        if let Some(values) = &self.value_type {
            if kind != Type::Map {
                return Err(wrong("only a map has `valueType`"));
            }
            schema["additionalProperties"] = scalar(values)?.1;
        }
        for (keyword, bound) in [("minimum", &self.min_value), ("maximum", &self.max_value)] {
            match bound {
                Some(bound) if matches!(kind, Type::Integer | Type::Float) => schema[keyword] = json!(bound),
                Some(_) => return Err(wrong("only an integer or a float has `minValue` and `maxValue`")),
                None => {}
            }
        }
        self.add_choices(&kind, &mut schema).map_err(wrong)?;
        if let Some(description) = &self.description {
            schema["description"] = description.trim().into();
        }
        let default = self.default.clone().unwrap_or_default();
        if !default.is_null() {
            if !meets_constraints(&default, &schema) || kind.bound(&default).is_none() {
                return Err(wrong("its `default` is not a value that it takes. Text and decimals go in quotes"));
            }
            schema["default"] = default.clone();
        }
        let from_user = self.user_field(&kind)?;
        Ok((Binding { name: self.name.clone().unwrap_or_default(), r#type: kind, default, from_user }, schema))
    }

    fn user_field(&self, kind: &Type) -> Result<Option<UserField>> {
        if let Some(field) = self.items.as_ref().and_then(|items| items.from_user.as_ref()) {
            return Err(mistake(field, "the items of an array cannot have `fromUser`"));
        }
        let Some(field) = &self.from_user else { return Ok(None) };
        let has_choices = self.allowed_values.is_some() || self.excluded_values.is_some();
        if *kind != Type::String || !self.is_required() || has_choices {
            let cause = "a parameter with `fromUser` is a required string, with no default or lists of values";
            return Err(mistake(field, cause));
        }
        match word(&field.value).as_str() {
            "id" => Ok(Some(UserField::Id)),
            "subject" => Ok(Some(UserField::Subject)),
            "name" => Ok(Some(UserField::Name)),
            _ => Err(mistake(field, "`fromUser` is id, subject or name")),
        }
    }

    /// For MCP Toolbox, each string is a regular expression that may match anywhere. Here that holds for excluded
    /// values, and for allowed ones that start with `^`. Any other allowed value, such as `C++`, stands for itself.
    fn add_choices(&self, kind: &Type, schema: &mut Value) -> Result<(), &'static str> {
        let [allowed, excluded] =
            [&self.allowed_values, &self.excluded_values].map(|list| list.as_deref().unwrap_or_default());
        let can_list = matches!(kind, Type::String | Type::Integer | Type::Float | Type::Boolean);
        if !allowed.iter().chain(excluded).all(|value| can_list && !value.is_null() && kind.bound(value).is_some()) {
            return Err("allowed and excluded values must be of its type: string, integer, float or boolean");
        }
        let any_of = |values: &[Value], pattern: fn(&str) -> String| {
            Vec::from_iter(values.iter().filter_map(Value::as_str).map(pattern)).join("|")
        };
        if allowed.iter().filter_map(Value::as_str).any(|text| text.starts_with('^')) {
            let pattern = |text: &str| match text.starts_with('^') {
                true => format!("(?:{text})"),
                false => format!("^{}$", escaped(text)),
            };
            schema["pattern"] = any_of(allowed, pattern).into();
        } else if !allowed.is_empty() {
            schema["enum"] = allowed.into();
        }
        match kind {
            _ if excluded.is_empty() => {}
            Type::String => schema["not"] = json!({ "pattern": any_of(excluded, |text| format!("(?:{text})")) }),
            _ => schema["not"] = json!({ "enum": excluded }),
        }
        Ok(())
    }
}

impl Binding {
    /// The value to bind. An argument that is left out takes the default, or else is null.
    pub fn value(&self, argument: Option<&Value>) -> Result<Value> {
        if let Some(field) = self.from_user {
            let message = "This tool works on the calling user's own rows, and the caller names no user. Call with a \
                token, or with a key that was made with --user.";
            let user = context::user()?.ok_or_else(|| Error::new("no_user", message))?;
            return Ok(Value::String(match field {
                UserField::Id => user.id,
                UserField::Subject => user.subject,
                UserField::Name => user.name,
            }));
        }
        self.r#type.bound(argument.unwrap_or(&self.default)).ok_or_else(|| {
            Error::invalid_arguments(format!("`{}` holds a number that is too large to be exact.", self.name))
        })
    }
}

impl Type {
    /// A value as the host's import takes it, if it is of this type.
    fn bound(&self, value: &Value) -> Option<Value> {
        Some(match (self, value) {
            (Self::Integer, Value::Number(number)) if number.is_f64() => {
                let whole = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() <= MAX_EXACT_FLOAT)?;
                json!(whole as i64)
            }
            (_, Value::Null)
            | (Self::String, Value::String(_))
            | (Self::Integer, Value::Number(_))
            | (Self::Boolean, Value::Bool(_)) => value.clone(),
            // Bound as an integer, a whole number would make SQLite divide without a fraction.
            (Self::Float, Value::Number(number)) => json!(number.as_f64()?),
            (Self::Decimal, Value::String(digits)) if is_decimal(digits) => mortise_sdk::sql::decimal(digits),
            (Self::Bytes, Value::String(_)) => json!({ "base64": value }),
            (Self::Map, Value::Object(_)) if !has_rounded_integer(value) => value.to_string().into(),
            (Self::Array(item), Value::Array(items)) => {
                items.iter().map(|value| item.bound(value)).collect::<Option<_>>()?
            }
            _ => return None,
        })
    }
}

/// The host checks arguments against the schema, and never sees a default.
fn meets_constraints(default: &Value, schema: &Value) -> bool {
    let lists = |list: &Value| list.as_array().map(|values| values.contains(default));
    let limit = |keyword: &str| default.as_f64().zip(schema[keyword].as_f64());
    let matches =
        |pattern: &Value| Some(Regex::with_flags(pattern.as_str()?, "u").ok()?.find(default.as_str()?).is_some());
    lists(&schema["enum"]) != Some(false)
        && lists(&schema["not"]["enum"]) != Some(true)
        && matches(&schema["pattern"]) != Some(false)
        && matches(&schema["not"]["pattern"]) != Some(true)
        && limit("minimum").is_none_or(|(value, least)| value >= least)
        && limit("maximum").is_none_or(|(value, most)| value <= most)
        && default.as_array().into_iter().flatten().all(|item| meets_constraints(item, &schema["items"]))
}

fn is_decimal(text: &str) -> bool {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    text.strip_prefix('-').unwrap_or(text).splitn(2, '.').all(is_digits)
}

/// Whether it holds a number that may have been an integer of over 64 bits, whose last digits are lost by now.
fn has_rounded_integer(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.is_f64() && number.as_f64().is_some_and(|float| float.abs() > MAX_EXACT_FLOAT),
        Value::Array(items) => items.iter().any(has_rounded_integer),
        Value::Object(fields) => fields.values().any(has_rounded_integer),
        _ => false,
    }
}

/// A regular expression that matches just this text.
fn escaped(text: &str) -> String {
    text.chars().flat_map(|sign| REGEX_SIGNS.contains(sign).then_some('\\').into_iter().chain([sign])).collect()
}

fn scalar(name: &Spanned<String>) -> Result<(Type, Value)> {
    Ok(match word(&name.value).as_str() {
        "string" => (Type::String, json!({ "type": "string" })),
        "integer" => (Type::Integer, json!({ "type": "integer" })),
        "float" => (Type::Float, json!({ "type": "number" })),
        "boolean" => (Type::Boolean, json!({ "type": "boolean" })),
        "decimal" => (Type::Decimal, json!({ "type": "string", "pattern": "^-?[0-9]+(\\.[0-9]+)?$" })),
        "bytes" => (Type::Bytes, json!({ "type": "string", "contentEncoding": "base64" })),
        "map" => (Type::Map, json!({ "type": "object" })),
        other => {
            let known = "string, integer, float, decimal, boolean, bytes, array and map";
            return Err(mistake(name, format!("there is no type `{other}`. The types are {known}")));
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_argument_is_bound_as_its_declared_type_or_not_at_all() {
        assert_eq!(Type::Float.bound(&json!(4)).unwrap().to_string(), "4.0");
        assert_eq!(Type::Decimal.bound(&json!("-1.50")), Some(json!({ "decimal": "-1.50" })));
        assert_eq!(Type::Decimal.bound(&json!("1,5")), None);
        assert_eq!(Type::Map.bound(&json!({ "a": [1.2e22] })), None);
        assert_eq!(Type::Map.bound(&json!({ "a": u64::MAX })), Some(json!(r#"{"a":18446744073709551615}"#)));
    }
}
