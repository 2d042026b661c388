//! The audit log and the caller are told the truth about what a call did, or may have done.

use mortise_tests::{Client, Home, Server, assert_contains};
use serde_json::{Value, json};

use crate::scripted::{self, Service, results, take_steps, url};

async fn serve(home: &Home) -> (Server, Client) {
    let server = home.serve().await;
    let client = server.client(&home.key("default").await);
    (server, client)
}

async fn networked() -> (Home, Service) {
    scripted::home_with(&scripted::manifest()).await
}

fn post() -> Value {
    json!([["send", "POST", url("order")]])
}

async fn events(home: &Home) -> Vec<Value> {
    home.audit().await.into_iter().map(|mut row| row["event"].take()).collect()
}

fn refuse_rows_of(home: &Home, event: &str) {
    home.sql(&format!(
        "CREATE TRIGGER refuse BEFORE INSERT ON audit WHEN NEW.event = '{event}' BEGIN SELECT RAISE(FAIL, 'no'); END"
    ));
}

#[track_caller]
fn assert_says_it_may_have_taken_effect(error: &Value, may_have: bool) {
    let message = error["message"].as_str().unwrap();
    let signs = [
        message.contains("may have taken effect"),
        error["mayHaveTakenEffect"] == true,
        !message.contains("Try again"),
    ];
    assert_eq!(signs, [may_have; 3], "{error}");
}

#[tokio::test]
async fn a_tool_that_may_post_has_a_row_before_its_request_and_others_have_none() {
    let (home, service) = networked().await;
    let (_server, client) = serve(&home).await;
    let check = async { assert_eq!(events(&home).await, ["mcp.tool_started"]) };
    service.hold("order", results(&client, "act", post()), check).await;

    results(&client, "look", json!([["send", "GET", url("page")]])).await;
    home.run(&["plugin", "revoke", "scripted"]).await;
    home.run(&["call", "act"]).await;
    assert_eq!(events(&home).await[1..], ["mcp.tool_called"; 3]);
}

#[tokio::test]
async fn if_that_row_cannot_be_written_nothing_is_sent_and_the_caller_may_try_again() {
    let (home, service) = networked().await;
    let (_server, client) = serve(&home).await;
    refuse_rows_of(&home, "mcp.tool_started");
    assert_says_it_may_have_taken_effect(&take_steps(&client, "act", post()).await.error(), false);
    assert!(service.requests("order").is_empty());
}

#[tokio::test]
async fn if_the_closing_row_fails_only_a_read_only_tools_caller_is_told_to_try_again() {
    let (home, _service) = networked().await;
    let (_server, client) = serve(&home).await;
    refuse_rows_of(&home, "mcp.tool_called");
    for (tool, steps, may_have) in [("act", post(), true), ("look", json!([["send", "GET", url("page")]]), false)] {
        let error = take_steps(&client, tool, steps).await.error();
        assert_eq!(error["error"], "audit_unavailable");
        assert_says_it_may_have_taken_effect(&error, may_have);
    }
}

#[tokio::test]
async fn so_too_if_the_host_stops_during_the_request() {
    let (home, service) = networked().await;
    home.set("MORTISE_SERVER_DRAIN_TIMEOUT", "1ms");
    for (tool, method, may_have) in [("act", "POST", true), ("look", "GET", false)] {
        let (server, client) = serve(&home).await;
        let call = take_steps(&client, tool, json!([["send", method, url("order")]]));
        let reply = service.hold("order", call, async { assert!(server.stop().await.success()) }).await;
        assert_says_it_may_have_taken_effect(&reply.error(), may_have);
    }
}

#[tokio::test]
async fn a_code_that_the_plugin_chose_is_not_recorded_as_the_hosts_finding() {
    let (home, _service) = networked().await;
    let (_server, client) = serve(&home).await;
    for code in ["timeout", "denied", "memory_limit", "not_approved"] {
        assert_eq!(take_steps(&client, "look", json!([["fail", code]])).await.error()["error"], code);
        let row = home.audit().await.pop().unwrap();
        assert_eq!(
            [&row["event"], &row["metadata"]["reason"], &row["metadata"]["pluginCode"]],
            ["mcp.tool_failed", "tool_error", code]
        );
    }

    // Here the plugin only passes on what the host told it.
    let denial = take_steps(&client, "look", json!([["workspace"]])).await.error();
    assert_contains!(denial, "denied", "does not ask");
    let metadata = home.audit().await.pop().unwrap()["metadata"].take();
    assert_eq!((&metadata["reason"], metadata.get("pluginCode")), (&json!("denied"), None));
}
