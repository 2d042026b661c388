//! Helpers for the guest `scripted`, whose tools take the steps that a test lists. This module holds no test.

mod service;

use mortise_tests::{Client, Home, Reply, guest, with_manifest, write};
use serde_json::{Value, json};

pub use self::service::{OTHER_ORIGIN, SERVICE, Service, url};

/// A grant of all that [`manifest`] asks for.
pub const GRANT: &str = "allow.http = ['https://service.example', 'https://other.example']\nlimits.timeout = '1h'\n";

/// A tool that takes any arguments.
pub fn tool(name: &str) -> Value {
    json!({ "name": name, "inputSchema": { "type": "object" } })
}

/// The tool `act`, and the tool `look`, which is annotated read-only. Both may reach the [`Service`].
pub fn manifest() -> Value {
    let mut look = tool("look");
    look["annotations"] = json!({ "readOnlyHint": true });
    json!({ "tools": [tool("act"), look], "permissions": { "http": [SERVICE, OTHER_ORIGIN] } })
}

/// A report over the frozen adapter's dataset.
pub fn report(name: &str) -> Value {
    let (mut report, need) = (tool(name), json!({ "dataset": "frozen/totals@1", "rowSchema": { "type": "object" } }));
    report["report"] = json!({ "type": name, "ttlSeconds": 3600, "requires": [[need]] });
    report
}

/// Adds a connection whose `token` is sent in a header.
pub fn with_token(manifest: Value) -> Value {
    let rule = json!({ "origins": [SERVICE], "type": "header", "name": "x-token", "field": "token" });
    with_connection(manifest, &[json!({ "name": "token", "secret": true })], &rule)
}

/// Adds a connection whose access tokens come from the service's token endpoint.
pub fn with_oauth(manifest: Value) -> Value {
    let secret = |name| json!({ "name": name, "secret": true });
    let rule = json!({
        "origins": [SERVICE], "type": "oauth", "tokenUrl": url("token"),
        "clientId": "client_id", "clientSecret": "client_secret", "refreshToken": "refresh_token",
    });
    with_connection(
        manifest,
        &[json!({ "name": "client_id" }), secret("client_secret"), secret("refresh_token")],
        &rule,
    )
}

fn with_connection(mut manifest: Value, login: &[Value], rule: &Value) -> Value {
    let own = [json!({ "name": "account", "pattern": "^[a-z]+$" }), json!({ "name": "note", "optional": true })];
    let (fields, test) = ([&own, login].concat(), json!({ "tool": "look", "arguments": which_account() }));
    manifest["connection"] = json!({ "fields": fields, "auth": [rule], "test": test });
    manifest
}

/// Arguments whose one result is the connection's account, if its credentials open that account.
pub fn which_account() -> Value {
    json!({ "steps": [["send_settings", url("account")]] })
}

pub fn build(manifest: &Value) -> Vec<u8> {
    with_manifest(&guest("scripted"), manifest)
}

/// Installs the guest as the plugin `scripted`.
pub fn install(home: &Home, manifest: &Value, grant: &str) {
    write(home.plugins().join("scripted.wasm"), build(manifest));
    home.write_grant("scripted", grant);
}

/// A home with only this plugin, which has [`GRANT`], and the service behind it.
pub async fn home_with(manifest: &Value) -> (Home, Service) {
    let home = Home::with_only(&[]).await;
    install(&home, manifest, GRANT);
    let service = Service::behind(&home).await;
    (home, service)
}

pub async fn take_steps(client: &Client, tool: &str, steps: Value) -> Reply {
    client.call(tool, json!({ "steps": steps })).await
}

/// The results of steps that must succeed.
pub async fn results(client: &Client, tool: &str, steps: Value) -> Value {
    take_steps(client, tool, steps).await.value()["results"].take()
}
