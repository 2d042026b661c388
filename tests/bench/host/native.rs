//! The limits: the same `ping` with no sandbox, key or audit, on rmcp and on axum alone. The second is also the API
//! that tools from a document call.

use std::sync::Arc;

use axum::routing::{get, post};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};

struct Native;

impl ServerHandler for Native {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    /// For the proxies, which list before they call.
    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tool = |name, reads_only| json!({ "name": name, "inputSchema": { "type": "object" }, "annotations": { "readOnlyHint": reads_only } });
        Ok(ListToolsResult::with_all_items(
            serde_json::from_value(json!([tool("ping", true), tool("write", false)])).unwrap(),
        ))
    }

    async fn call_tool(
        &self,
        _: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        Ok(CallToolResult::structured(pong()).into())
    }
}

fn pong() -> Value {
    json!({ "ok": true, "tenantId": "default", "requestId": format!("{:036x}", fastrand::u128(..)), "serverTime": jiff::Timestamp::now() })
}

async fn answer_by_hand(Json(request): Json<Value>) -> Json<Value> {
    let pong = pong();
    let result = json!({ "content": [{ "type": "text", "text": pong.to_string() }], "structuredContent": pong });
    Json(json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }))
}

pub async fn serve(kind: &str) {
    let config = StreamableHttpServerConfig::default().with_legacy_session_mode(false).with_json_response(true);
    let router = match kind {
        "rmcp" => Router::new().route_service(
            "/mcp",
            StreamableHttpService::new(|| Ok(Native), Arc::new(NeverSessionManager::default()), config),
        ),
        _ => Router::new().route("/mcp", post(answer_by_hand)).route("/things/{*rest}", get(async || Json(pong()))),
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    eprintln!("Serving MCP at http://{}/mcp", listener.local_addr().unwrap());
    axum::serve(listener.tap_io(|stream| stream.set_nodelay(true).unwrap()), router).await.unwrap();
}
