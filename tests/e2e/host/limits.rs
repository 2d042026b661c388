//! Each limit, from inside and from beyond.

use mortise_tests::{Home, assert_contains};
use serde_json::json;

use super::Probed;

#[tokio::test]
async fn each_limit_allows_less_and_refuses_more_with_its_own_error() {
    let limits = "[limits]\nmemory = '32 MiB'\noutput = '1 MiB'\nlogs = '64 KiB'\nhandles = 50";
    let Probed { client, home, server: _server } = Probed::with_grant(limits).await;
    let cases = [
        ("hog", "mebibytes", 16, 64, "memory_limit", "limits.memory"),
        ("flood", "bytes", 1_000_000, 2_000_000, "output_limit", "limits.output"),
        ("print", "times", 100, 100_000, "log_limit", "limits.logs"),
        ("hoard", "handles", 40, 60, "handle_limit", "limits.handles"),
        ("recurse", "depth", 1000, 100_000_000, "plugin_crashed", "out of stack"),
    ];
    for (tool, argument, within, beyond, code, hint) in cases {
        let arguments = |amount| {
            if tool == "print" { json!({ "text": "line", argument: amount }) } else { json!({ argument: amount }) }
        };
        client.call(tool, arguments(within)).await.value();
        let error = client.call(tool, arguments(beyond)).await.error();
        assert_eq!(error["error"], code, "{error}");
        assert_contains!(error["message"], hint);
        assert_eq!(home.audit().await.pop().unwrap()["metadata"]["reason"], code);
        assert_eq!(client.call("ping", json!({})).await.value()["ok"], true);
    }
}

#[tokio::test]
async fn a_result_may_hold_a_million_values() {
    let Probed { client, server: _server, home: _home } = Probed::with_grant("").await;
    assert!(!client.call("zeros", json!({ "count": 999_000 })).await.is_error());
    assert_contains!(client.call("zeros", json!({ "count": 1_001_000 })).await.error()["message"], "1000000 values");
}

#[tokio::test]
async fn time_stops_a_guest_that_spins_and_one_that_sleeps() {
    let Probed { client, server: _server, home: _home } = Probed::with_grant("limits.timeout = '3s'").await;
    assert_eq!(client.call("sleep", json!({ "milliseconds": 1 })).await.value(), true);
    let (spun, slept) =
        tokio::join!(client.call("spin", json!({})), client.call("sleep", json!({ "milliseconds": 3_600_000 })));
    for error in [spun.error(), slept.error()] {
        assert_eq!(error["error"], "timeout");
        assert_contains!(error["message"], "3s", "limits.timeout");
    }
}

#[tokio::test]
async fn ping_answers_while_more_guests_spin_than_there_are_cores() {
    let Probed { client, server, home: _home } = Probed::with_grant("limits.timeout = '1h'").await;
    client.call("ping", json!({})).await.value();
    let spin = |client: mortise_tests::Client| tokio::spawn(async move { client.call("spin", json!({})).await });
    let spinners = Vec::from_iter((0..12).map(|_| spin(client.clone())));
    mortise_tests::eventually("all spin", async || server.log().matches("spinning").count() == spinners.len()).await;
    for _ in 0..20 {
        assert_eq!(client.call("ping", json!({})).await.value()["ok"], true);
    }
    assert!(spinners.iter().all(|spinner| !spinner.is_finished()));
}

#[tokio::test]
async fn a_small_call_does_not_grow_its_memory() {
    let home = Home::with_only(&[]).await;
    home.install("probe");
    assert_eq!(home.json(&["call", "growth", r#"{"bytes":100000}"#]).await, 0);
    assert!(home.json(&["call", "growth", r#"{"bytes":1000000}"#]).await.as_u64() > Some(0));
}

#[tokio::test]
async fn a_panic_reaches_the_operator_and_not_the_caller() {
    let Probed { client, server, home } = Probed::with_grant("").await;
    let reply = client.call("crash", json!({})).await;
    assert_eq!(reply.error()["error"], "plugin_crashed");
    assert!(!reply.0.to_string().contains("private") && !reply.0.to_string().contains("limits.rs"));
    server.wait_for_log("a private detail").await;
    for level in ["info", "error"] {
        home.set("MORTISE_LOG_LEVEL", level);
        let shown = home.fail(&["call", "crash"]).await;
        assert_contains!(shown, "limits.rs");
        assert_eq!(["a private detail", "wasm backtrace"].map(|part| shown.matches(part).count()), [1, 1], "{shown}");
    }
}

#[tokio::test]
async fn a_global_does_not_survive_the_call() {
    let Probed { client, server: _server, home: _home } = Probed::with_grant("").await;
    for _ in 0..5 {
        assert_eq!(client.call("count", json!({})).await.value(), 1);
    }
}

#[tokio::test]
async fn stored_values_last_and_are_apart_for_each_tenant_and_within_a_quota() {
    let home = Probed::home().await;
    home.set("MORTISE_TENANT_KV", "4 KiB");
    let Probed { client, server, home } = Probed::serve(home).await;
    client.call("remember", json!({ "key": "k", "value": "mine" })).await.value();
    assert_eq!(
        client.call("remember", json!({ "key": "k", "value": "x".repeat(5000) })).await.error()["error"],
        "kv_limit"
    );
    let other = server.client(&home.tenant("other").await);
    assert_eq!(other.call("recall", json!({ "key": "k" })).await.value(), json!({ "value": null }));
    assert_eq!(home.json(&["call", "recall", r#"{"key":"k"}"#]).await, json!({ "value": "mine" }));
}
