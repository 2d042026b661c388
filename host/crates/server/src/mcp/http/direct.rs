//! Answers a lone `tools/call` that can be sent nothing but its reply. rmcp would start a service and three tasks for it,
//! and parse and serialize its result once more.

use model::{Failure, JsonText, Principal};
use runtime::{Asking, Client, Host, Output, Request, Target};
use std::mem::take;
use std::sync::Arc;

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, StatusCode, header};
use rmcp::model::{
    CallToolRequestMethod, ClientCapabilities, ErrorCode, Implementation, JsonRpcVersion2_0, ProtocolVersion,
    RequestId, ServerJsonRpcMessage, ServerResult,
};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use crate::mcp::replies;

const REVISION: &str = "mcp-protocol-version";

/// The common form of `tools/call`. A message with any other field, at any depth, fails to parse as this and is handled
/// by rmcp. So is a message that rmcp might refuse.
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
    #[serde(default)]
    arguments: Map<String, Value>,
    #[serde(rename = "_meta")]
    meta: Option<Meta>,
}

/// What every request of 2026-07-28 says of its client.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Meta {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    revision: ProtocolVersion,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    capabilities: ClientCapabilities,
    #[serde(rename = "io.modelcontextprotocol/clientInfo")]
    client: Option<Implementation>,
}

impl PlainCall {
    pub fn read(host: &Host, headers: &HeaderMap, body: &[u8]) -> Option<Self> {
        let says = |name: &str, value: &str| headers.get_all(name).iter().eq([value]);
        let revision = match headers.contains_key(REVISION) {
            true => ProtocolVersion::KNOWN_VERSIONS.iter().find(|known| says(REVISION, known.as_str()))?.clone(),
            false => ProtocolVersion::V_2025_03_26,
        };
        let call = Self { revision, ..serde_json::from_slice(body).ok()? };
        let name = &call.params.name;
        let has_header_arguments =
            || host.catalog.current().tools.get(name).is_some_and(|tool| tool.item.offer.has_header_arguments);
        let agrees_with_headers = match &call.params.meta {
            None => call.revision < ProtocolVersion::V_2026_07_28,
            Some(meta) => {
                [&call.revision, &meta.revision] == [&ProtocolVersion::V_2026_07_28; 2]
                    && says("mcp-method", "tools/call")
                    && says("mcp-name", name)
                    && !has_header_arguments()
            }
        };
        (agrees_with_headers && says("content-type", "application/json")).then_some(call)
    }

    /// Runs the call and makes its reply. A closed connection drops this future, which cancels the call.
    pub async fn answer(mut self, host: &Arc<Host>, caller: Principal) -> Response {
        let client = self.params.meta.as_ref().map_or_else(Client::default, |meta| Client {
            name: meta.client.as_ref().map(|client| client.name.clone()),
            capabilities: replies::convert(json!(meta.capabilities)).unwrap_or_default(),
            asking: Asking::InReply,
            ..Client::default()
        });
        let request = Request::new(Target::Tool(take(&mut self.params.name)), take(&mut self.params.arguments));
        match host.call(caller, client, request, &CancellationToken::new()).await {
            Ok(Output::Value(value)) if value.text().starts_with('{') => self.reply_with_object(&value),
            outcome => self.reply(outcome),
        }
    }

    fn is_current(&self) -> bool {
        self.params.meta.is_some()
    }

    fn reply_with_object(&self, object: &JsonText) -> Response {
        let parts = [
            r#"{"jsonrpc":"2.0","id":"#,
            &json!(self.id).to_string(),
            r#","result":{"#,
            if self.is_current() { r#""resultType":"complete","# } else { "" },
            r#""content":[{"type":"text","text":"#,
            object.quoted(),
            r#"}],"structuredContent":"#,
            object.text(),
            r#","isError":false}}"#,
        ];
        ([(header::CONTENT_TYPE, "application/json")], parts.concat()).into_response()
    }

    fn reply(self, outcome: Result<Output, Failure>) -> Response {
        let outcome = replies::of_tool(outcome.map(|output| replies::for_revision(output, Some(&self.revision))));
        let lacks_capability =
            outcome.as_ref().is_err_and(|error| error.code == ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY);
        let status = if lacks_capability && self.is_current() { StatusCode::BAD_REQUEST } else { StatusCode::OK };
        let reply = match outcome {
            Ok(response) => ServerJsonRpcMessage::response(self.shaped(response.into()), self.id),
            Err(error) => ServerJsonRpcMessage::error(error, Some(self.id)),
        };
        (status, Json(reply)).into_response()
    }

    fn shaped(&self, mut result: ServerResult) -> ServerResult {
        if self.is_current() {
            result.fill_missing_result_type();
        } else {
            result.strip_result_type_for_legacy_peer();
            result.strip_non_object_output_for_legacy_peer();
        }
        result
    }
}
