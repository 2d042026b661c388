//! The pipeline's outcomes as MCP's results, in JSON, and as its errors. Each is shaped for the client's revision.

use model::{Code, Failure, JsonText};
use rmcp::ErrorData;
use rmcp::model::{ErrorCode, ProtocolVersion};
use runtime::Output;
use serde_json::{Value, json};

use super::terms::Terms;

pub const SERVER_KEY: &str = "io.modelcontextprotocol/serverInfo";
/// What 2026-07-28 wants in every finished result, and in one that a client could keep.
const COMPLETE: &str = r#""resultType":"complete","#;
const NOT_KEPT: &str = r#""ttlMs":0,"cacheScope":"private","#;
/// Kinds of content, each with the first revision that has it.
const NEWER_BLOCKS: [(&str, ProtocolVersion); 2] =
    [("audio", ProtocolVersion::V_2025_03_26), ("resource_link", ProtocolVersion::V_2025_06_18)];

pub fn server_info() -> Value {
    json!({ "name": "mortise", "version": env!("CARGO_PKG_VERSION") })
}

/// A tool's error becomes a result, so that the model reads it. Only a fault in the request itself becomes a protocol error.
pub fn of_tool(outcome: Result<Output, Failure>, terms: &Terms) -> Result<String, ErrorData> {
    match outcome {
        Err(failure) if ![Code::UnknownTool, Code::InvalidState, Code::MissingCapability].contains(&failure.code) => {
            let result = json!({ "content": [text_block(failure.to_json().to_string())], "isError": true });
            Ok(of_output(Output::Content(result), "", terms))
        }
        outcome => of_other(outcome, terms),
    }
}

pub fn of_resource(outcome: Result<Output, Failure>, uri: String, terms: &Terms) -> Result<String, ErrorData> {
    let mut outcome = outcome.map_err(|failure| protocol_error(failure.with("uri", uri)));
    if let Some(error) =
        outcome.as_mut().err().filter(|error| terms.is_current() && error.code == ErrorCode::RESOURCE_NOT_FOUND)
    {
        error.code = ErrorCode::INVALID_PARAMS;
    }
    outcome.map(|output| of_output(output, NOT_KEPT, terms))
}

pub fn of_other(outcome: Result<Output, Failure>, terms: &Terms) -> Result<String, ErrorData> {
    outcome.map(|output| of_output(output, "", terms)).map_err(protocol_error)
}

/// `entries` is a JSON array.
pub fn of_list(key: &str, entries: &str, cursor: Option<String>, terms: &Terms) -> String {
    let [complete, not_kept] = if terms.is_current() { [COMPLETE, NOT_KEPT] } else { [""; 2] };
    let cursor = cursor.map(|cursor| format!(r#""nextCursor":"{cursor}","#)).unwrap_or_default();
    ["{", complete, not_kept, &cursor, "\"", key, "\":", entries, "}"].concat()
}

pub fn of_discover(revisions: &[ProtocolVersion], capabilities: &Value) -> String {
    let rest =
        json!({ "supportedVersions": revisions, "capabilities": capabilities, "_meta": { SERVER_KEY: server_info() } });
    ["{", COMPLETE, NOT_KEPT, &rest.to_string()[1..]].concat()
}

pub fn protocol_error(failure: Failure) -> ErrorData {
    // A prompt or a resource has no other way to say that it found nothing, so here a plugin's own code counts too.
    let code = match Code::from_word(failure.shown_code()) {
        _ if failure.code == Code::MissingCapability => ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
        Some(Code::UnknownResource | Code::NotFound) if failure.details.contains_key("uri") => {
            ErrorCode::RESOURCE_NOT_FOUND
        }
        Some(
            Code::UnknownTool
            | Code::UnknownPrompt
            | Code::UnknownReference
            | Code::InvalidState
            | Code::InvalidArguments
            | Code::NotFound,
        ) => ErrorCode::INVALID_PARAMS,
        _ => ErrorCode::INTERNAL_ERROR,
    };
    let data = failure.to_json();
    ErrorData::new(code, failure.message, Some(data))
}

/// `more` is further fields for a finished result of 2026-07-28.
fn of_output(output: Output, more: &str, terms: &Terms) -> String {
    match output {
        Output::Value(value) => of_value(&value, terms),
        Output::Content(result) => {
            let text = for_revision(result, terms).to_string();
            match terms.is_current() {
                true => ["{", COMPLETE, more, &text[1..]].concat(),
                false => text,
            }
        }
        Output::NeedsInput { questions, state } => {
            json!({ "resultType": "input_required", "inputRequests": questions, "requestState": state }).to_string()
        }
    }
}

/// A tool's value, as text and as structured content. It has been parsed once to check it, and is not parsed again.
fn of_value(value: &JsonText, terms: &Terms) -> String {
    let text = value.text().trim_start();
    // Between JSON's tokens, a line break would end a message on stdio, or a line of an event.
    let has_breaks = text.as_bytes().contains(&b'\n') || text.as_bytes().contains(&b'\r');
    let one_line = has_breaks.then(|| text.replace(['\n', '\r'], " "));
    let structured = match terms.is_current() || text.starts_with('{') {
        true => [r#","structuredContent":"#, one_line.as_deref().unwrap_or(text)],
        false => [""; 2],
    };
    let complete = if terms.is_current() { COMPLETE } else { "" };
    [
        "{",
        complete,
        r#""content":[{"type":"text","text":"#,
        value.quoted(),
        "}]",
        structured[0],
        structured[1],
        r#","isError":false}"#,
    ]
    .concat()
}

/// Turns into text whatever the client's revision lacks, since a client refuses a whole result over one part that it does
/// not know. The fields that are the host's to set are taken out.
fn for_revision(mut result: Value, terms: &Terms) -> Value {
    let Some(fields) = result.as_object_mut() else { return result };
    fields.retain(|key, value| {
        !["resultType", "ttlMs", "cacheScope"].contains(&key.as_str())
            && (!value.is_null() || key == "structuredContent")
    });
    if !terms.is_current() && fields.get("structuredContent").is_some_and(|value| !value.is_object()) {
        let value = fields.shift_remove("structuredContent").unwrap_or_default();
        if let Some(Value::Array(blocks)) = fields.get_mut("content") {
            let first = blocks.first().and_then(|block| serde_json::from_str::<Value>(block["text"].as_str()?).ok());
            blocks.splice(
                ..0,
                (first.as_ref() != Some(&value) && !value.is_null()).then(|| text_block(value.to_string())),
            );
        }
    }
    for (key, items) in fields {
        for item in items.as_array_mut().into_iter().flatten() {
            let block = match key.as_str() {
                "content" => item,
                "messages" => &mut item["content"],
                _ => continue,
            };
            if NEWER_BLOCKS.iter().any(|(kind, since)| block["type"] == *kind && terms.revision < *since) {
                let link = block["uri"].as_str().map(|uri| format!("Resource: {uri}"));
                *block = text_block(link.unwrap_or_else(|| "Audio, which this client cannot take.".to_owned()));
            }
        }
    }
    result
}

fn text_block(text: String) -> Value {
    json!({ "type": "text", "text": text })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_is_one_line_of_json_in_the_shape_of_its_revision() {
        let value = |text: &str| Output::Value(JsonText::checked(text.to_owned()));
        let listed = Output::Content(json!({ "content": [], "structuredContent": [1], "resultType": "task" }));
        let (old, new) = (ProtocolVersion::V_2025_06_18, ProtocolVersion::V_2026_07_28);
        for (output, revision, text, structured, result_type) in [
            (value("\n{\r\n\"a\": \"\\n\"}"), &old, "\n{\r\n\"a\": \"\\n\"}".into(), json!({ "a": "\n" }), Value::Null),
            (value("[1]"), &old, "[1]".into(), Value::Null, Value::Null),
            (value("[1]"), &new, "[1]".into(), json!([1]), "complete".into()),
            (listed.clone(), &old, "[1]".into(), Value::Null, Value::Null),
            (listed, &new, Value::Null, json!([1]), "complete".into()),
        ] {
            let line = of_tool(Ok(output), &Terms::assumed(revision.clone())).unwrap();
            let result: Value = serde_json::from_str(&line).unwrap();
            assert!(!line.contains(['\n', '\r']), "{line}");
            assert_eq!(
                [&result["content"][0]["text"], &result["structuredContent"], &result["resultType"]],
                [&text, &structured, &result_type]
            );
        }
    }
}
