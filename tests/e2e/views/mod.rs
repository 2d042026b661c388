//! MCP Apps: what the host lets through to clients, and the reports' views in a browser.

mod browser;
mod grants;

use mortise_tests::{Home, Stdio};
use serde_json::{Value, json};

const MIME_TYPE: &str = "text/html;profile=mcp-app";

/// `mortise stdio` with these flags, for a client that shows views.
pub async fn client_with_views(home: &Home, flags: &[&str]) -> Stdio {
    let mut client = Stdio::start(home.command(&[&["stdio"], flags].concat()));
    let views = json!({ "io.modelcontextprotocol/ui": { "mimeTypes": [MIME_TYPE] } });
    let reply = client.initialize(json!({ "extensions": views })).await;
    assert!(reply.to_string().contains(&views.to_string()), "the host declares the extension: {reply}");
    client
}

/// The `_meta` of one tool in the list.
pub async fn meta_of(client: &mut Stdio, tool: &str) -> Value {
    let list = client.request("tools/list", json!({})).await;
    list["result"]["tools"].as_array().unwrap().iter().find(|entry| entry["name"] == tool).unwrap()["_meta"].clone()
}

/// What a view holds, or null if it cannot be read.
pub async fn read(client: &mut Stdio, uri: &str) -> Value {
    client.request("resources/read", json!({ "uri": uri })).await["result"]["contents"][0].clone()
}
