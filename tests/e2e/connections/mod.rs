//! A tenant's connections to any plugin: replacing them, choosing among them, and keeping their secrets.

mod accounts;
mod blanking;
mod logins;
mod replacing;
mod requests;
mod upgrades;

use mortise_tests::{Home, Output};
use serde_json::{Value, json};

use crate::scripted::{self, Service, which_account, with_oauth, with_token};

pub async fn home_with_token() -> (Home, Service) {
    scripted::home_with(&with_token(scripted::manifest())).await
}

async fn home_with_oauth() -> (Home, Service) {
    scripted::home_with(&with_oauth(scripted::manifest())).await
}

/// The fields of a connection to `account`, whose token opens these accounts, such as `a+b`.
pub fn fields(account: &str, opens: &str) -> Value {
    json!({ "account": account, "token": format!("token-for-{opens}") })
}

/// Pipes fields to `connect`, with no flag but these.
async fn connect(home: &Home, flags: &[&str], fields: &Value) -> Output {
    home.pipe(&[&["connect", "default", "scripted"], flags].concat(), &fields.to_string()).await
}

/// What `connect` says as it refuses.
async fn refusal(home: &Home, flags: &[&str], fields: &Value) -> String {
    let output = connect(home, flags, fields).await;
    assert_eq!(output.code, 1, "{output:#?}");
    output.stderr
}

/// What `connect` says as it stores.
async fn store(home: &Home, flags: &[&str], fields: &Value) -> String {
    let output = connect(home, flags, fields).await;
    assert_eq!(output.code, 0, "{output:#?}");
    output.stderr
}

async fn remove(home: &Home, name: &str) {
    home.run(&["connection", "remove", "default", "scripted", "--name", name]).await;
}

/// The account that the service opens for a call which names this connection, or none; or else the error's code.
pub async fn account_read(home: &Home, connection: Option<&str>) -> Value {
    let mut arguments = which_account();
    connection.into_iter().for_each(|name| arguments["account"] = json!(name));
    let reply = home.call("look", arguments, &[]).await;
    reply.get("error").unwrap_or(&reply["results"][0]).clone()
}

pub async fn listed(home: &Home) -> Vec<Value> {
    serde_json::from_value(home.json(&["connection", "list", "--json"]).await).unwrap()
}
