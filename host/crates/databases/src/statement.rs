//! A statement as a plugin hands it over, and the bounds within which it runs.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use model::{Code, Failure, Limits, MAX_REQUEST_VALUES, is_wider_than};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::Instant;

const MAX_TEXT_BYTES: usize = 1 << 20;
/// SQLite takes no more, and the servers only twice as many.
const MAX_PARAMETERS: usize = 32_766;
/// PostgreSQL's arrays have no more dimensions.
pub const MAX_ARRAY_DEPTH: usize = 6;
const DEFAULT_MAX_ROWS: u32 = 1000;
const MOST_ROWS: u32 = 1_000_000;
/// The server's own timer ends a statement whose host has died. It runs this much longer than the call, so that a live
/// host is the one that stops it, and reports a timeout in the one way.
const SERVER_TIMER_DELAY: Duration = Duration::from_secs(1);
const ONLY_TAGGED_OBJECTS: &str = r#"an object must be {"base64": "..."} or {"decimal": "..."}. Give JSON as a string"#;

pub struct Statement {
    pub(crate) text: String,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) writes: bool,
    pub(crate) is_prepare_only: bool,
    max_rows: Option<u32>,
    max_bytes: Option<u64>,
}

#[derive(Debug, PartialEq)]
pub enum Parameter {
    Null,
    Boolean(bool),
    /// With all the digits that it was written with.
    Number(String),
    /// Digits that a server must not take for a float or for text.
    Decimal(String),
    Text(String),
    Bytes(Vec<u8>),
    /// PostgreSQL takes the items, and the others the JSON.
    Array {
        items: Vec<Parameter>,
        json: String,
    },
}

#[derive(Clone, Copy)]
pub struct Bounds {
    pub rows: usize,
    /// The size of the result, as JSON.
    pub bytes: usize,
    /// What SQLite, which runs within the host, may hold in values at once.
    pub memory: usize,
    /// The longest value that SQLite may work with.
    pub longest_value: usize,
    pub deadline: Instant,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Options {
    write: bool,
    prepare_only: bool,
    max_rows: Option<u32>,
    max_bytes: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Tagged {
    Base64(String),
    Decimal(String),
}

impl Statement {
    /// Reads the arguments of `sql.run`.
    pub fn parse(text: String, parameters: &str, options: &str) -> Result<Self, Failure> {
        Self::checked(text, parameters, options)
            .map_err(|cause| Failure::new(Code::InvalidRequest, format!("The statement cannot be sent: {cause:#}.")))
    }

    /// Whether running it may change the database.
    pub fn changes_data(&self) -> bool {
        self.writes && !self.is_prepare_only
    }

    fn checked(text: String, parameters: &str, options: &str) -> Result<Self> {
        ensure!(text.len() <= MAX_TEXT_BYTES, "it is over {} MiB", MAX_TEXT_BYTES >> 20);
        ensure!(!text.contains('\0'), "it holds a zero byte");
        let is_too_wide = is_wider_than(parameters.as_bytes(), MAX_REQUEST_VALUES);
        ensure!(!is_too_wide, "its parameters hold over {MAX_REQUEST_VALUES} values");
        let parameters = items(parameters, 0).context("its parameters are not valid")?;
        ensure!(parameters.len() <= MAX_PARAMETERS, "it has over {MAX_PARAMETERS} parameters");
        let Options { write, prepare_only, max_rows, max_bytes } =
            serde_json::from_str(options).context("its options are not valid")?;
        Ok(Self { text, parameters, writes: write, is_prepare_only: prepare_only, max_rows, max_bytes })
    }
}

impl Bounds {
    pub fn of(statement: &Statement, limits: &Limits, deadline: Instant) -> Self {
        Self {
            rows: statement.max_rows.unwrap_or(DEFAULT_MAX_ROWS).min(MOST_ROWS) as usize,
            bytes: statement.max_bytes.unwrap_or(limits.output.0).min(limits.response.0) as usize,
            memory: limits.memory.0 as usize,
            longest_value: limits.response.0 as usize,
            deadline,
        }
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    pub fn server_timeout(&self) -> Duration {
        self.time_left() + SERVER_TIMER_DELAY
    }
}

fn items(array: &str, depth: usize) -> Result<Vec<Parameter>> {
    ensure!(depth <= MAX_ARRAY_DEPTH, "arrays may be nested {MAX_ARRAY_DEPTH} deep");
    serde_json::from_str::<Vec<&RawValue>>(array)?.into_iter().map(|item| parameter(item.get(), depth)).collect()
}

fn parameter(json: &str, depth: usize) -> Result<Parameter> {
    Ok(match json.as_bytes()[0] {
        b'n' => Parameter::Null,
        first @ (b't' | b'f') => Parameter::Boolean(first == b't'),
        b'"' => Parameter::Text(serde_json::from_str(json)?),
        b'[' => {
            let items = items(json, depth + 1)?;
            let json = format!("[{}]", Vec::from_iter(items.iter().map(json_of)).join(","));
            Parameter::Array { items, json }
        }
        b'{' => match serde_json::from_str::<Tagged>(json).ok().context(ONLY_TAGGED_OBJECTS)? {
            Tagged::Base64(text) => Parameter::Bytes(BASE64_STANDARD.decode(text).ok().context("one is not base64")?),
            Tagged::Decimal(text) => {
                let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
                ensure!(text.strip_prefix('-').unwrap_or(&text).splitn(2, '.').all(is_digits), "one is not a decimal");
                Parameter::Decimal(text)
            }
        },
        _ => Parameter::Number(json.to_owned()),
    })
}

/// An item of an array, for a database that takes arrays as JSON. As in a result, decimals and bytes are strings.
fn json_of(item: &Parameter) -> String {
    match item {
        Parameter::Null => "null".to_owned(),
        Parameter::Boolean(value) => value.to_string(),
        Parameter::Number(json) | Parameter::Array { json, .. } => json.clone(),
        Parameter::Text(text) | Parameter::Decimal(text) => serde_json::Value::from(text.as_str()).to_string(),
        Parameter::Bytes(bytes) => format!("\"{}\"", BASE64_STANDARD.encode(bytes)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_keeps_its_digits_and_bytes_are_decoded() {
        let parsed = Statement::parse(String::new(), r#"[ 1.10000000000000000001 , {"base64":"AP8="}, null]"#, "{}");
        let expected =
            [Parameter::Number("1.10000000000000000001".into()), Parameter::Bytes(vec![0, 255]), Parameter::Null];
        assert_eq!(parsed.unwrap().parameters, expected);
    }

    #[test]
    fn what_cannot_be_sent_is_refused_with_its_cause() {
        let (long, wide) = ("x".repeat(MAX_TEXT_BYTES + 1), format!("[{}0]", "0,".repeat(MAX_PARAMETERS)));
        for (text, parameters, options, fault) in [
            (long.as_str(), "[]", "{}", "over 1 MiB"),
            ("a\0", "[]", "{}", "zero byte"),
            ("", "{}", "{}", "parameters are not valid"),
            ("", r#"[{"a":1}]"#, "{}", "Give JSON as a string"),
            ("", r#"[{"base64":"?"}]"#, "{}", "not base64"),
            ("", r#"[{"decimal":"1.2.3"}]"#, "{}", "not a decimal"),
            ("", "[[[[[[[[1]]]]]]]]", "{}", "6 deep"),
            ("", wide.as_str(), "{}", "over 32766"),
            ("", "[]", r#"{"writes":true}"#, "unknown field `writes`"),
        ] {
            let failure = Statement::parse(text.to_owned(), parameters, options).err().unwrap();
            assert!(failure.message.contains(fault), "{failure}");
        }
        assert!(Statement::parse(String::new(), "[[[[[[[1]]]]]]]", r#"{"write":true}"#).is_ok());
    }
}
