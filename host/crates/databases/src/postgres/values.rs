//! Between PostgreSQL's text and JSON. Text that is not of the form that its type should have is passed on as it is.

use std::borrow::Cow;

use postgres_protocol::Oid;

use crate::rows::Output;
use crate::statement::{MAX_ARRAY_DEPTH, Parameter};

/// How the values of a column become JSON.
#[derive(Debug, Clone, Copy)]
pub enum Format {
    One(Scalar),
    Array { item: Scalar, delimiter: u8 },
}

#[derive(Debug, Clone, Copy)]
pub enum Scalar {
    Boolean,
    Integer,
    Float,
    Bytes,
    Json,
    Timestamp,
    Text,
}

impl Format {
    /// None for a type that may be an array. The numbers are fixed in `pg_type`.
    pub fn built_in(oid: Oid) -> Option<Self> {
        Scalar::built_in(oid).map(Self::One)
    }

    /// `item` is the type of its items and their delimiter, if it is an array.
    pub fn of_other(item: Option<&[String]>) -> Self {
        let Some([oid, delimiter]) = item else { return Self::One(Scalar::Text) };
        let item = oid.parse().ok().and_then(Scalar::built_in).unwrap_or(Scalar::Text);
        Self::Array { item, delimiter: delimiter.bytes().next().unwrap_or(b',') }
    }

    pub fn write(self, text: &[u8], output: &mut Output) {
        match self {
            Self::One(scalar) => scalar.write(text, output),
            Self::Array { item, delimiter } => {
                // An array that does not start at 1 has its bounds before it, which only its text can keep.
                let start = output.0.len();
                if write_array(text, (item, delimiter), 1, output).is_none_or(|rest| !rest.is_empty()) {
                    output.0.truncate(start);
                    output.text(text);
                }
            }
        }
    }
}

impl Scalar {
    fn built_in(oid: Oid) -> Option<Self> {
        Some(match oid {
            16 => Self::Boolean,
            20 | 21 | 23 | 26 => Self::Integer,
            700 | 701 => Self::Float,
            17 => Self::Bytes,
            114 | 3802 => Self::Json,
            1114 | 1184 => Self::Timestamp,
            // char, name, text, bpchar, varchar, date, time, interval, numeric and uuid.
            18 | 19 | 25 | 1042 | 1043 | 1082 | 1083 | 1186 | 1700 | 2950 => Self::Text,
            _ => return None,
        })
    }

    fn write(self, bytes: &[u8], output: &mut Output) {
        let converted = str::from_utf8(bytes).ok().and_then(|text| {
            match self {
                Self::Boolean => output.plain(&(text == "t")),
                Self::Integer => output.integer(text.parse().ok()?),
                Self::Float => output.float(text.parse().ok()?),
                Self::Bytes => output.bytes(&bytes_in(text)?),
                Self::Json => output.json(bytes),
                Self::Timestamp => output.plain(&iso_8601(text)?),
                Self::Text => output.plain(text),
            }
            Some(())
        });
        if converted.is_none() {
            output.text(bytes);
        }
    }
}

/// A parameter as the server reads it, or None for null.
pub fn text_of(parameter: &Parameter) -> Option<Cow<'_, str>> {
    Some(match parameter {
        Parameter::Null => return None,
        Parameter::Boolean(value) => value.to_string().into(),
        // The server may have taken the parameter for an integer, which it reads only without a fraction.
        Parameter::Number(text) => text.strip_suffix(".0").unwrap_or(text).into(),
        Parameter::Decimal(text) | Parameter::Text(text) => text.into(),
        Parameter::Bytes(bytes) => format!("\\x{}", hex::encode(bytes)).into(),
        Parameter::Array { items, .. } => {
            let written = |item: &Parameter| match (item, text_of(item)) {
                (_, None) => "NULL".to_owned(),
                (Parameter::Array { .. }, Some(text)) => text.into_owned(),
                (_, Some(text)) => format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
            };
            format!("{{{}}}", Vec::from_iter(items.iter().map(written)).join(",")).into()
        }
    })
}

/// Writes the array that the text starts with, and gives what follows it.
fn write_array<'a>(text: &'a [u8], of: (Scalar, u8), depth: usize, output: &mut Output) -> Option<&'a [u8]> {
    let ((item, delimiter), mut rest) = (of, text.strip_prefix(b"{").filter(|_| depth <= MAX_ARRAY_DEPTH)?);
    output.raw("[");
    let mut is_first = true;
    while *rest.first()? != b'}' {
        if !std::mem::take(&mut is_first) {
            rest = rest.strip_prefix(&[delimiter])?;
            output.raw(",");
        }
        rest = match rest.first()? {
            b'{' => write_array(rest, of, depth + 1, output)?,
            b'"' => {
                let (mut value, mut bytes) = (Vec::new(), rest[1..].iter());
                loop {
                    match *bytes.next()? {
                        b'"' => break,
                        b'\\' => value.push(*bytes.next()?),
                        byte => value.push(byte),
                    }
                }
                item.write(&value, output);
                bytes.as_slice()
            }
            _ => {
                let (value, after) = rest.split_at(rest.iter().position(|byte| [delimiter, b'}'].contains(byte))?);
                if value == b"NULL" {
                    output.null()
                } else {
                    item.write(value, output)
                }
                after
            }
        };
    }
    output.raw("]");
    Some(&rest[1..])
}

/// Reads either form of `bytea_output`.
fn bytes_in(text: &str) -> Option<Vec<u8>> {
    if let Some(digits) = text.strip_prefix("\\x") {
        return hex::decode(digits).ok();
    }
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    while !rest.is_empty() {
        let (byte, length) = match rest {
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', ..] => (u8::from_str_radix(str::from_utf8(rest.get(1..4)?).ok()?, 8).ok()?, 4),
            _ => (rest[0], 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    Some(bytes)
}

/// None for `infinity` and for a year BC, which stay as the server writes them.
fn iso_8601(timestamp: &str) -> Option<String> {
    let (date, time) = timestamp.split_once(' ').filter(|(date, time)| date.contains('-') && !time.contains(' '))?;
    let has_whole_hours = time.rsplit_once(['+', '-']).is_some_and(|(_, offset)| offset.len() == 2);
    Some(format!("{date}T{time}{}", if has_whole_hours { ":00" } else { "" }))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::statement::Statement;

    const TEXTS: Format = Format::Array { item: Scalar::Text, delimiter: b',' };

    fn read(format: Format, text: &str) -> Value {
        let mut output = Output::default();
        format.write(text.as_bytes(), &mut output);
        serde_json::from_slice(&output.0).unwrap()
    }

    #[test]
    fn text_becomes_the_json_that_changes_nothing() {
        let integers = Format::Array { item: Scalar::Integer, delimiter: b',' };
        for (format, text, json) in [
            (
                Format::One(Scalar::Timestamp),
                "2026-01-02 03:04:05.000006-08",
                json!("2026-01-02T03:04:05.000006-08:00"),
            ),
            (Format::One(Scalar::Timestamp), "2026-01-02 03:04:05+05:30", json!("2026-01-02T03:04:05+05:30")),
            (Format::One(Scalar::Timestamp), "0044-03-15 12:00:00 BC", json!("0044-03-15 12:00:00 BC")),
            (Format::One(Scalar::Bytes), r"a\000\\", json!("YQBc")),
            (integers, "{{1,NULL},{9007199254740993,4}}", json!([[1, null], ["9007199254740993", 4]])),
            (integers, "[0:1]={1,2}", json!("[0:1]={1,2}")),
            (Format::Array { item: Scalar::Text, delimiter: b';' }, "{(1,2);(3,4)}", json!(["(1,2)", "(3,4)"])),
            (TEXTS, r#"{"NULL",""}"#, json!(["NULL", ""])),
        ] {
            assert_eq!(read(format, text), json);
        }
    }

    #[test]
    fn an_array_comes_back_as_it_was_written_and_any_other_text_is_still_json() {
        let (mut random, signs) = (fastrand::Rng::with_seed(20), Vec::from_iter("{{}}\",\\ Né".chars()));
        let mut text = || String::from_iter((0..random.usize(0..8)).map(|_| random.choice(&signs).unwrap()));
        for _ in 0..3000 {
            let array = json!([[text(), null], [text(), text()]]);
            let statement = Statement::parse(String::new(), &json!([array]).to_string(), "{}").unwrap();
            assert_eq!(read(TEXTS, &text_of(&statement.parameters[0]).unwrap()), array);
            let other = read(TEXTS, &text());
            assert!(other.is_array() || other.is_string());
        }
    }
}
