use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::reply::tool_names;
use crate::{Reply, http, messages};

const REVISION: &str = "2025-11-25";

/// Calls a server with a key, as the common clients do: in a session, with a progress token, and with a notification
/// when it gives a request up.
#[derive(Clone)]
pub struct Client {
    pub url: String,
    pub key: String,
    http: reqwest::Client,
    /// By key. A session is opened at the first request.
    sessions: Arc<Mutex<HashMap<String, String>>>,
}

/// Sends its request when it is dropped.
struct OnDrop(Option<RequestBuilder>);

impl Client {
    pub fn new(url: String, key: &str) -> Self {
        Self { url, key: key.to_owned(), http: http(), sessions: Arc::default() }
    }

    /// A POST with the key and the usual headers, outside any session, and with no body yet.
    pub fn post(&self) -> RequestBuilder {
        let request = self.http.post(&self.url).header("x-api-key", &self.key);
        request.header("content-type", "application/json").header("accept", "application/json, text/event-stream")
    }

    async fn session(&self) -> Result<String, Value> {
        if let Some(id) = self.sessions.lock().unwrap().get(&self.key) {
            return Ok(id.clone());
        }
        let id = self.open_session().await?;
        Ok(self.sessions.lock().unwrap().entry(self.key.clone()).or_insert(id).clone())
    }

    /// The id of a new session, or else the refusal of `initialize`.
    pub async fn open_session(&self) -> Result<String, Value> {
        let hello = json!({ "protocolVersion": REVISION, "capabilities": {}, "clientInfo": { "name": "tests", "version": "1" } });
        let hello = json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello });
        let response = self.post().body(hello.to_string()).send().await.unwrap();
        let id = response.headers().get("mcp-session-id").map(|id| id.to_str().unwrap().to_owned());
        let reply = messages(response).await.pop().unwrap();
        let id = id.ok_or(reply)?;
        self.in_session(&id, json!({ "method": "notifications/initialized" })).send().await.unwrap();
        Ok(id)
    }

    /// Sends one request, and gives the JSON-RPC reply.
    pub async fn request(&self, method: &str, mut params: Value) -> Value {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        let session = match self.session().await {
            Ok(session) => session,
            Err(refusal) => return refusal,
        };
        let id = LAST_ID.fetch_add(1, Ordering::Relaxed) + 1;
        if params["_meta"].get("progressToken").is_none() {
            params["_meta"]["progressToken"] = id.into();
        }
        let cancel = json!({ "method": "notifications/cancelled", "params": { "requestId": id } });
        let mut cancel = OnDrop(Some(self.in_session(&session, cancel)));
        let request = self.in_session(&session, json!({ "id": id, "method": method, "params": params }));
        let reply = messages(request.send().await.unwrap()).await.pop().unwrap();
        cancel.0 = None;
        reply
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Reply {
        Reply(self.request("tools/call", json!({ "name": tool, "arguments": arguments })).await)
    }

    /// The names on the first page of `tools/list`.
    pub async fn tools(&self) -> Vec<String> {
        tool_names(&self.request("tools/list", json!({})).await)
    }

    /// One entry of `tools/list`, or null.
    pub async fn tool(&self, name: &str) -> Value {
        let list = self.request("tools/list", json!({})).await;
        list["result"]["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == name).cloned().into()
    }

    fn in_session(&self, session: &str, mut message: Value) -> RequestBuilder {
        message["jsonrpc"] = "2.0".into();
        self.post().header("mcp-session-id", session).header("mcp-protocol-version", REVISION).body(message.to_string())
    }
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        if let (Some(request), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(request.send());
        }
    }
}
