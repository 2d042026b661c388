//! The host answers a plain call itself, and must say just what rmcp would.

use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{RequestBuilder, StatusCode};
use serde_json::{Value, json};

use super::{current, home, message};

/// Checks that both routes agree, and gives what they said.
async fn by_both_routes(request: RequestBuilder) -> (StatusCode, Value) {
    let mut said = Vec::new();
    // Only the bare media type takes the direct route.
    for media_type in ["application/json", "application/json; charset=utf-8"] {
        let (http, request) = request.try_clone().unwrap().build_split();
        let mut request = request.unwrap();
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
        let response = http.execute(request).await.unwrap();
        let (status, mut reply) = (response.status(), response.json::<Value>().await.unwrap());
        // It is sealed anew each time.
        reply.pointer_mut("/result/requestState").map(Value::take);
        said.push((status, reply));
    }
    assert_eq!(said[0], said[1]);
    said.remove(0)
}

#[tokio::test]
async fn every_kind_of_outcome_is_the_same_by_both_routes() {
    let home = home().await;
    let (key, server) = (home.key("default").await, home.serve().await);
    let client = server.client(&key);
    let calls = [
        json!({ "name": "echo", "arguments": { "text": "\"\\\n\u{2028}é", "n": 1 } }),
        json!({ "name": "echo", "arguments": { "n": "many" } }),
        json!({ "name": "count", "arguments": null }),
        json!({ "name": "count", "_meta": null }),
        json!({ "name": "absent" }),
        json!({ "name": "test_simple_text" }),
        json!({ "name": "link" }),
        json!({ "name": "test_error_handling" }),
        json!({ "name": "test_missing_capability" }),
        json!({ "name": "test_input_required_result_elicitation" }),
        json!({ "name": "test_custom_headers", "arguments": { "region": "north" } }),
    ];
    for call in calls {
        let plain = || client.post().body(message("tools/call", call.clone()));
        by_both_routes(plain()).await;
        by_both_routes(plain().header("mcp-protocol-version", "2025-11-25")).await;
        by_both_routes(current(&client, "tools/call", call)).await;
    }
}

#[tokio::test]
async fn a_header_that_is_repeated_is_refused_by_both_routes() {
    let home = home().await;
    let (key, server) = (home.key("default").await, home.serve().await);
    let count = || current(&server.client(&key), "tools/call", json!({ "name": "count" }));
    assert_eq!(by_both_routes(count()).await.1["result"]["structuredContent"], 1);
    for (name, value) in [("mcp-name", "echo"), ("mcp-method", "ping"), ("mcp-protocol-version", "2025-11-25")] {
        assert_eq!(by_both_routes(count().header(name, value)).await.0, StatusCode::BAD_REQUEST, "{name}");
    }
}
