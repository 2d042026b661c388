//! Users: who they are, what their keys and groups allow, and the tokens that name them.

mod accounts;
mod keys;
mod plugins;
mod tokens;

use mortise_tests::{Client, Home, Server, assert_contains, eventually, write};
use serde_json::{Value, json};

/// A client with a new key of the tenant `default`.
async fn client_with(home: &Home, server: &Server, flags: &[&str]) -> Client {
    server.client(&home.run(&[&["key", "create", "default"], flags].concat()).await)
}

/// The status of a call of `ping`, and the body of the reply.
pub async fn ping(server: &Server, credential: &str) -> (u16, String) {
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "ping" } });
    let response = server.client(credential).post().body(call.to_string()).send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

async fn rows(home: &Home, filter: &[&str]) -> Vec<Value> {
    let lines = home.run(&[&["audit", "list", "--json"], filter].concat()).await;
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
