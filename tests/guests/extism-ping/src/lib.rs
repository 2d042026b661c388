//! Gives the fields that `ping` gives. It has no tenant and no clock to ask, so those two are fixed.

use extism_pdk::{FnResult, Json, plugin_fn};
use serde_json::{Value, json};

#[plugin_fn]
pub fn list_tools() -> FnResult<Json<Value>> {
    Ok(Json(json!({ "tools": [{ "name": "ping", "inputSchema": { "type": "object" } }] })))
}

#[plugin_fn]
pub fn call_tool(Json(call): Json<Value>) -> FnResult<Json<Value>> {
    let id = &call["context"]["id"];
    let pong = json!({ "ok": true, "tenantId": "default", "requestId": id, "serverTime": "2026-01-01T00:00:00.000Z" });
    Ok(Json(json!({ "content": [{ "type": "text", "text": pong.to_string() }], "structuredContent": pong })))
}
