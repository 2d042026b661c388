//! What MCP's HTTP headers say, and whether they agree with the message. A proxy may route by them, so they must.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderMap, header};
use rmcp::ErrorData;
use rmcp::model::{ErrorCode, ProtocolVersion};
use serde_json::Value;

use crate::mcp::message::Params;
use crate::mcp::terms::{REVISION_KEY, known_revision};

pub const SESSION_ID: &str = "mcp-session-id";
pub const EVENT_STREAM: &str = "text/event-stream";
pub const JSON: &str = "application/json";
const REVISION: &str = "mcp-protocol-version";

/// The forms of reply that a client accepts. A client that names neither gets JSON.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Accepts {
    Json,
    Stream,
    Both,
}

impl Accepts {
    pub fn of(headers: &HeaderMap) -> Self {
        let ranges = headers
            .get_all(header::ACCEPT)
            .iter()
            .filter_map(|value| value.to_str().ok())
            .flat_map(|value| value.split(','));
        let (mut json, mut stream) = (false, false);
        for kind in ranges.map(essence) {
            json |= [JSON, "application/*", "*/*"].iter().any(|json| kind.eq_ignore_ascii_case(json));
            stream |= kind.eq_ignore_ascii_case(EVENT_STREAM);
        }
        match (json, stream) {
            (_, false) => Self::Json,
            (false, true) => Self::Stream,
            (true, true) => Self::Both,
        }
    }
}

pub fn is_json(headers: &HeaderMap) -> bool {
    headers
        .get(header::CONTENT_TYPE)
        .and_then(|kind| kind.to_str().ok())
        .is_some_and(|kind| essence(kind).eq_ignore_ascii_case(JSON))
}

/// The revision that the headers give. `params` is None for a message that cannot name one itself.
pub fn revision(headers: &HeaderMap, params: Option<&Params>) -> Result<ProtocolVersion, ErrorData> {
    let (in_header, in_message) =
        (single(headers, REVISION)?, params.and_then(|params| params.meta(REVISION_KEY)?.as_str()));
    match (in_header, in_message) {
        (header, Some(own)) if header != Some(own) => Err(mismatch("MCP-Protocol-Version", "the revision in `_meta`")),
        // An unknown revision in the message is refused later, with those that are known.
        (None, _) | (_, Some(_)) => Ok(in_header.and_then(known_revision).unwrap_or(ProtocolVersion::V_2025_03_26)),
        (Some(header), None) => known_revision(header).ok_or_else(|| {
            let known = Vec::from_iter(ProtocolVersion::KNOWN_VERSIONS.iter().map(ProtocolVersion::as_str)).join(", ");
            ErrorData::invalid_request(format!("The MCP-Protocol-Version header must be one of {known}."), None)
        }),
    }
}

/// Checks the headers that repeat a message of 2026-07-28. `schema` is the input schema of the tool that it calls.
pub fn check_repeated(
    headers: &HeaderMap,
    method: &str,
    params: &Params,
    schema: Option<&Value>,
) -> Result<(), ErrorData> {
    if single(headers, "mcp-method")? != Some(method) {
        return Err(mismatch("Mcp-Method", "the method"));
    }
    let name = match method {
        "tools/call" | "prompts/get" => params.get("name"),
        "resources/read" => params.get("uri"),
        _ => None,
    };
    if name.is_some() && decoded(headers, "mcp-name")?.as_deref() != name.and_then(Value::as_str) {
        return Err(mismatch("Mcp-Name", "the name or URI in `params`"));
    }
    schema.map_or(Ok(()), |schema| check_arguments(headers, schema, params.get("arguments").unwrap_or(&Value::Null)))
}

fn check_arguments(headers: &HeaderMap, schema: &Value, arguments: &Value) -> Result<(), ErrorData> {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let argument = &arguments[name];
        if let Some(header) = property["x-mcp-header"].as_str().map(|header| format!("Mcp-Param-{header}")) {
            let agrees = match (decoded(headers, &header)?, argument) {
                (sent, Value::String(text)) => sent.as_deref() == Some(text),
                (sent, Value::Bool(flag)) => sent.as_deref() == Some(&flag.to_string()),
                (sent, Value::Number(number)) => {
                    sent.is_some_and(|sent| without_zeros(&sent) == without_zeros(&number.to_string()))
                }
                (sent, _) => sent.is_none(),
            };
            if !agrees {
                return Err(mismatch(&header, &format!("the argument `{name}`")));
            }
        }
        check_arguments(headers, property, argument)?;
    }
    Ok(())
}

/// `42.0` is the same number as `42`.
fn without_zeros(number: &str) -> &str {
    number
        .split_once('.')
        .filter(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0'))
        .map_or(number, |(whole, _)| whole)
}

/// A header's value, which a client puts in base64 if it is not plain ASCII.
fn decoded<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<Cow<'a, str>>, ErrorData> {
    let value = single(headers, name)?;
    let Some(encoded) = value.and_then(|value| value.strip_prefix("=?base64?")?.strip_suffix("?=")) else {
        return Ok(value.map(Cow::from));
    };
    let text = BASE64_STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    text.map(|text| Some(text.into())).ok_or_else(|| wrong(format!("The {name} header is not valid base64.")))
}

/// A header that comes twice is refused, since a proxy may have gone by the other.
pub fn single<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>, ErrorData> {
    let mut values = headers.get_all(name).iter();
    match (values.next().map(|value| value.to_str()), values.next()) {
        (None, _) => Ok(None),
        (Some(Ok(value)), None) => Ok(Some(value)),
        _ => Err(wrong(format!("The {name} header must come once, and in ASCII."))),
    }
}

fn mismatch(header: &str, what: &str) -> ErrorData {
    wrong(format!("The {header} header must repeat {what}."))
}

fn wrong(message: String) -> ErrorData {
    ErrorData::new(ErrorCode::HEADER_MISMATCH, message, None)
}

fn essence(media_type: &str) -> &str {
    media_type.split(';').next().unwrap_or_default().trim()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_headers_must_repeat_the_message_exactly_and_once() {
        let schema = json!({ "properties": { "inner": { "properties": { "n": { "x-mcp-header": "N" } } } } });
        for (extra, name, argument, agrees) in [
            (vec![], "a", Value::Null, true),
            (vec![], "b", Value::Null, false),
            (vec![("mcp-name", "a")], "a", Value::Null, false),
            (vec![("mcp-param-n", "42.0")], "a", json!(42), true),
            (vec![("mcp-param-n", "42.5")], "a", json!(42), false),
            (vec![("mcp-param-n", "=?base64?w6k=?=")], "a", json!("é"), true),
            (vec![("mcp-param-n", "=?base64?!?=")], "a", json!("=?base64?!?="), false),
            (vec![("mcp-param-n", "true")], "a", Value::Null, false),
            (vec![], "a", json!(true), false),
        ] {
            let pairs = [("mcp-method", "tools/call"), ("mcp-name", "a")].into_iter().chain(extra.clone());
            let headers =
                HeaderMap::from_iter(pairs.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())));
            let params = Params(
                json!({ "name": name, "arguments": { "inner": { "n": argument } } }).as_object().unwrap().clone(),
            );
            assert_eq!(
                check_repeated(&headers, "tools/call", &params, Some(&schema)).is_ok(),
                agrees,
                "{extra:?} {name} {argument}"
            );
        }
    }
}
