//! The protocol: both transports, both eras, the official clients, and OAuth.

mod agents;
mod asking;
mod clients;

mod http;
mod oauth;
mod offers;
mod sessions;
mod stdio;
mod streams;

use mortise_tests::{Client, Home, PATIENCE, messages};
use reqwest::{RequestBuilder, Response};
use serde_json::{Value, json};

/// `ping`, the probe and the conformance plugin.
async fn home() -> Home {
    let home = Home::with_only(&["ping"]).await;
    home.install("probe");
    home.write_grant("probe", "limits.timeout = '1h'");
    home.install("conformance");
    home
}

fn message(method: &str, params: Value) -> String {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string()
}

/// Adds what 2026-07-28 wants on every request, for a client that can show forms.
fn with_meta(mut params: Value) -> Value {
    params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!("2026-07-28");
    params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({ "elicitation": {} });
    params
}

/// A request of 2026-07-28.
pub fn current(client: &Client, method: &str, params: Value) -> RequestBuilder {
    let request = client.post().header("mcp-protocol-version", "2026-07-28").header("mcp-method", method);
    let request = params["name"].as_str().into_iter().fold(request, |request, name| request.header("mcp-name", name));
    request.body(message(method, with_meta(params)))
}

pub async fn reply(request: RequestBuilder) -> Value {
    messages(request.send().await.unwrap()).await.pop().unwrap()
}

/// An event stream that is still open.
pub struct Events {
    response: Response,
    unread: String,
}

impl Events {
    pub async fn open(request: RequestBuilder) -> Self {
        Self { response: request.send().await.unwrap().error_for_status().unwrap(), unread: String::new() }
    }

    /// None once the stream has ended.
    pub async fn next(&mut self) -> Option<Value> {
        loop {
            while let Some(end) = self.unread.find('\n') {
                let line: String = self.unread.drain(..=end).collect();
                if let Some(message) = line.strip_prefix("data:").and_then(|data| serde_json::from_str(data).ok()) {
                    return Some(message);
                }
            }
            let chunk = tokio::time::timeout(PATIENCE, self.response.chunk()).await.unwrap().unwrap()?;
            self.unread += std::str::from_utf8(&chunk).unwrap();
        }
    }
}
