//! Answers a lone `tools/call` that can be sent nothing but its reply. rmcp would start a service and three tasks for it,
//! and parse and serialize its result once more.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use http::{HeaderMap, header};
use rmcp::model::{
    CallToolRequestMethod, JsonRpcVersion2_0, ProtocolVersion, RequestId, ServerJsonRpcMessage, ServerResult,
};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use crate::call::{Caller, Client, Host, Output, Request, Target};
use crate::mcp::replies;

/// With any other field, such as `_meta`, a message is left to rmcp.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlainCall {
    #[serde(rename = "jsonrpc")]
    _version: JsonRpcVersion2_0,
    #[serde(rename = "method")]
    _method: CallToolRequestMethod,
    id: RequestId,
    params: Params,
    #[serde(skip)]
    revision: ProtocolVersion,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Params {
    name: String,
    arguments: Option<Map<String, Value>>,
}

impl PlainCall {
    pub fn read(headers: &HeaderMap, body: &[u8]) -> Option<Self> {
        let revision = match headers.get("mcp-protocol-version") {
            Some(named) => ProtocolVersion::KNOWN_VERSIONS.iter().find(|known| named == known.as_str())?.clone(),
            None => ProtocolVersion::V_2025_03_26,
        };
        let is_json = headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
        (is_json && revision < ProtocolVersion::V_2026_07_28)
            .then(|| Some(Self { revision, ..serde_json::from_slice(body).ok()? }))?
    }

    /// A closed connection drops this future, which cancels the call.
    pub async fn answer(self, host: &Arc<Host>, caller: Caller) -> Response {
        let request = Request::new(Target::Tool(self.params.name), self.params.arguments.unwrap_or_default());
        let body = match host.call(caller, Client::default(), request, &CancellationToken::new()).await {
            Ok(Output::Value { text, .. }) if text.starts_with('{') => {
                let (id, escaped) = (json!(self.id), serde_json::to_string(&text).expect("text serializes"));
                let content = r#""content":[{"type":"text","text":"#;
                format!(
                    r#"{{"jsonrpc":"2.0","id":{id},"result":{{{content}{escaped}}}],"structuredContent":{text},"isError":false}}}}"#
                )
            }
            outcome => {
                let reply =
                    match replies::of_tool(outcome.map(|output| replies::for_revision(output, Some(&self.revision)))) {
                        Ok(response) => ServerJsonRpcMessage::response(before_2026(response.into()), self.id),
                        Err(error) => ServerJsonRpcMessage::error(error, Some(self.id)),
                    };
                json!(reply).to_string()
            }
        };
        ([(header::CONTENT_TYPE, "application/json")], body).into_response()
    }
}

fn before_2026(mut result: ServerResult) -> ServerResult {
    result.strip_result_type_for_legacy_peer();
    result.strip_non_object_output_for_legacy_peer();
    result
}
