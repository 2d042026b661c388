//! Lone requests, as clients really send them.

use mortise_tests::{Home, assert_contains, http, messages};
use serde_json::{Value, json};

use super::{current, home, message, reply};

#[tokio::test]
async fn every_accept_header_gets_a_form_that_the_client_takes() {
    let home = home().await;
    let (server, key) = (home.serve().await, home.key("default").await);
    let call = message("tools/call", json!({ "name": "test_tool_with_progress", "_meta": { "progressToken": 7 } }));
    let (json, stream) = ("application/json", "text/event-stream");
    for (accept, form, count) in [
        (json, json, 1),
        ("*/*", json, 1),
        ("", json, 1),
        (stream, stream, 4),
        ("Application/JSON, text/event-stream;q=0.9", stream, 4),
    ] {
        let request = http().post(format!("{}/mcp", server.origin)).bearer_auth(&key).header("accept", accept);
        let response =
            request.header("content-type", "application/json; charset=utf-8").body(call.clone()).send().await.unwrap();
        assert_eq!(response.headers()["content-type"], form, "{accept}");
        let messages = messages(response).await;
        assert_eq!(
            (messages.len(), &messages[count - 1]["result"]["content"][0]["text"]),
            (count, &json!("Finished."))
        );
    }
}

#[tokio::test]
async fn a_value_is_both_text_and_structured_and_an_error_is_text_only() {
    let home = home().await;
    let (server, key) = (home.serve().await, home.key("default").await);
    let client = server.client(&key);
    for params in [json!({ "name": "ping" }), json!({ "name": "ping", "arguments": {} })] {
        let result = client.request("tools/call", params).await["result"].take();
        assert_eq!(
            serde_json::from_str::<Value>(result["content"][0]["text"].as_str().unwrap()).unwrap(),
            result["structuredContent"]
        );
    }
    let text = r#"{"error":"intended","message":"This tool always fails."}"#;
    assert_eq!(
        *client.call("test_error_handling", json!({})).await.result(),
        json!({ "content": [{ "type": "text", "text": text }], "isError": true })
    );
    assert_eq!(client.call("ping", json!({ "extra": 1 })).await.error()["error"], "invalid_arguments");

    // Only 2026-07-28 lets structured content be other than an object.
    assert_eq!(client.call("count", json!({})).await.result().get("structuredContent"), None);
    let counted = reply(current(&client, "tools/call", json!({ "name": "count" }))).await["result"].take();
    assert_eq!([&counted["structuredContent"], &counted["resultType"]], [&json!(1), &json!("complete")]);
    let list = reply(current(&client, "tools/list", json!({}))).await["result"].take();
    assert!(list["ttlMs"].is_u64() && list["cacheScope"] == "private", "{list}");
}

#[tokio::test]
async fn other_sites_are_refused_and_a_listed_one_may_read() {
    let home = Home::with_only(&["ping"]).await;
    home.set("MORTISE_SERVER_ALLOWED_HOSTS", "mcp.example");
    home.set("MORTISE_SERVER_ALLOWED_ORIGINS", "https://app.example");
    let (server, key) = (home.serve().await, home.key("default").await);
    let send = async |name, value| {
        server.client(&key).post().header(name, value).body(message("ping", json!({}))).send().await.unwrap()
    };
    assert_eq!(send("host", "mcp.example").await.status(), 200);
    assert_eq!(
        send("origin", "https://app.example").await.headers()["access-control-allow-origin"],
        "https://app.example"
    );
    for (name, value, setting) in
        [("host", "other.example", "allowed_hosts"), ("origin", "https://other.example", "allowed_origins")]
    {
        let response = send(name, value).await;
        assert_eq!(response.status(), 403);
        assert_contains!(response.text().await.unwrap(), setting);
    }
}

#[tokio::test]
async fn a_body_that_is_too_large_too_deep_or_not_a_message_is_refused() {
    let home = home().await;
    home.set("MORTISE_SERVER_MAX_BODY", "100 KiB");
    let (server, key) = (home.serve().await, home.key("default").await);
    let echo = |text: String| {
        message("tools/call", json!({ "name": "echo", "arguments": { "text": "TEXT" } })).replace("\"TEXT\"", &text)
    };
    let cases = [
        (echo(json!("x".repeat(100_000)).to_string()), 200, "xxx"),
        (echo(json!("x".repeat(110_000)).to_string()), 413, "server.max_body"),
        (echo("[".repeat(40_000) + &"]".repeat(40_000)), 400, "-32700"),
        ("{oops".to_owned(), 400, "-32700"),
        (format!("[{}]", message("ping", json!({}))), 400, "Batches"),
    ];
    for (body, status, cause) in cases {
        let response = server.client(&key).post().body(body).send().await.unwrap();
        assert_eq!(response.status(), status, "{cause}");
        assert_contains!(response.text().await.unwrap(), cause);
    }
}

#[tokio::test]
async fn an_anonymous_tenant_is_for_loopback_and_for_no_key_at_all() {
    let home = Home::with_only(&["ping"]).await;
    home.set("MORTISE_SERVER_ANONYMOUS_TENANT", "default");
    assert_contains!(home.fail(&["serve", "--listen", "0.0.0.0:0"]).await, "only on loopback");
    let server = home.serve().await;
    let call = |request: reqwest::RequestBuilder| request.body(message("tools/call", json!({ "name": "ping" }))).send();
    assert_eq!(
        call(http().post(format!("{}/mcp", server.origin)).header("content-type", "application/json"))
            .await
            .unwrap()
            .status(),
        200
    );
    assert_eq!(call(server.client("wrong").post()).await.unwrap().status(), 401);
    for probe in ["healthz", "readyz"] {
        assert_eq!(http().get(format!("{}/{probe}", server.origin)).send().await.unwrap().status(), 200);
    }
}

#[tokio::test]
async fn a_header_that_is_repeated_or_disagrees_with_the_message_is_refused() {
    let home = home().await;
    let (key, server) = (home.key("default").await, home.serve().await);
    let count = || current(&server.client(&key), "tools/call", json!({ "name": "count" }));
    assert_eq!(reply(count()).await["result"]["structuredContent"], 1);
    let twice = [("mcp-name", "echo"), ("mcp-method", "ping"), ("mcp-protocol-version", "2025-11-25")];
    let unknown =
        server.client(&key).post().header("mcp-protocol-version", "1999-01-01").body(message("ping", json!({})));
    for request in twice.map(|(name, value)| count().header(name, value)).into_iter().chain([unknown]) {
        assert_eq!(request.send().await.unwrap().status(), 400);
    }
    assert_eq!(home.audit().await.len(), 1);
}

#[tokio::test]
async fn a_message_of_too_many_values_is_refused_on_both_transports() {
    let home = home().await;
    let (server, key, mut stdio) = (home.serve().await, home.key("default").await, home.stdio(&[]).await);
    for (count, expected) in [(99_000, r#""tags":["a","#), (101_000, "over 100000 values")] {
        let body = message("tools/call", json!({ "name": "echo", "arguments": { "tags": vec!["a"; count] } }));
        stdio.write_line(&body).await;
        assert_contains!(stdio.receive().await, expected);
        assert_contains!(reply(server.client(&key).post().body(body)).await, expected);
    }
}
