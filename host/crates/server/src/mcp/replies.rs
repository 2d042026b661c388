//! The pipeline's outcomes as MCP's results and errors.

use model::{Code, Failure, MAX_REQUEST_VALUES};
use rmcp::ErrorData;
use rmcp::model::{CallToolResponse, CallToolResult, ContentBlock, ErrorCode, InputRequiredResult, ProtocolVersion};
use runtime::Output;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// Kinds of content, each with the first revision that has it.
const NEWER_BLOCKS: [(&str, ProtocolVersion); 2] =
    [("audio", ProtocolVersion::V_2025_03_26), ("resource_link", ProtocolVersion::V_2025_06_18)];

pub fn convert<T: DeserializeOwned>(value: Value) -> Result<T, ErrorData> {
    serde_json::from_value(value).map_err(cannot_carry)
}

fn cannot_carry(cause: serde_json::Error) -> ErrorData {
    ErrorData::internal_error(format!("A plugin gave what MCP cannot carry: {cause}"), None)
}

/// The reply to `tools/call`. A tool's error becomes a result, so that the model reads it. Only a fault in the request
/// itself becomes a protocol error.
pub fn of_tool(outcome: Result<Output, Failure>) -> Result<CallToolResponse, ErrorData> {
    match outcome {
        Ok(Output::Value(value)) => {
            let mut result = CallToolResult::success(vec![ContentBlock::text(value.text())]);
            result.structured_content = Some(value.parse().map_err(cannot_carry)?);
            Ok(result.into())
        }
        Ok(output) => finished_or_asking(output, CallToolResponse::Complete, CallToolResponse::InputRequired),
        Err(failure) if [Code::UnknownTool, Code::InvalidState, Code::MissingCapability].contains(&failure.code) => {
            Err(protocol_error(failure))
        }
        Err(failure) => Ok(CallToolResult::error(vec![ContentBlock::text(failure.to_json().to_string())]).into()),
    }
}

pub fn finished_or_asking<Finished: DeserializeOwned, Response>(
    output: Output,
    finished: fn(Finished) -> Response,
    asking: fn(InputRequiredResult) -> Response,
) -> Result<Response, ErrorData> {
    Ok(match output {
        Output::Value(result) => finished(serde_json::from_str(result.text()).map_err(cannot_carry)?),
        Output::Content(result) => finished(convert(result)?),
        Output::NeedsInput { questions, state } => {
            asking(InputRequiredResult::new(Some(convert(questions.into())?), Some(state)))
        }
    })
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

pub fn too_wide() -> ErrorData {
    ErrorData::invalid_request(
        format!("The message holds over {MAX_REQUEST_VALUES} values. Send bulk data as text."),
        None,
    )
}

/// Turns into text each block that the client's revision lacks, since a client refuses a whole result over one block
/// that it does not know.
pub fn for_revision(mut output: Output, revision: Option<&ProtocolVersion>) -> Output {
    let (Output::Content(Value::Object(result)), Some(revision)) = (&mut output, revision) else { return output };
    for (key, items) in result {
        for item in items.as_array_mut().into_iter().flatten() {
            let block = match key.as_str() {
                "content" => item,
                "messages" => &mut item["content"],
                _ => continue,
            };
            if NEWER_BLOCKS.iter().any(|(kind, since)| block["type"] == *kind && revision < since) {
                let text = block["uri"]
                    .as_str()
                    .map_or("Audio, which this client cannot take.".to_owned(), |uri| format!("Resource: {uri}"));
                *block = json!({ "type": "text", "text": text });
            }
        }
    }
    output
}
