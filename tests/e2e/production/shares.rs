//! Past its share a tenant is told when to retry, and the others are served.

use futures::future::join_all;
use mortise_tests::{Client, Reply, Server, assert_contains, eventually};
use serde_json::json;

use super::{Site, metric};

async fn serve_with(settings: &[(&str, &str)]) -> (Site, Server, Client, Client) {
    let site = Site::on_sqlite().await;
    site.home.install("probe");
    site.home.set("MORTISE_LIMITS_TIMEOUT", "1h");
    settings.iter().for_each(|(name, value)| site.home.set(name, value));
    let (server, client) = site.serve().await;
    let other = server.client(&site.home.tenant("other").await);
    (site, server, client, other)
}

fn sleeper(client: &Client) -> tokio::task::JoinHandle<Reply> {
    let client = client.clone();
    tokio::spawn(async move { client.call("sleep", json!({ "milliseconds": 3_600_000 })).await })
}

async fn wait_for_load(server: &Server, calls: u64, sandboxes: u64) {
    eventually("the calls are in progress", async || {
        metric(server, "mortise_calls_in_progress").await == calls
            && metric(server, "mortise_sandboxes_in_use").await == sandboxes
    })
    .await;
}

#[tokio::test]
async fn a_burst_past_the_rate_is_refused_for_a_while() {
    let (_site, _server, client, other) = serve_with(&[("MORTISE_TENANT_RATE", "2")]).await;
    let replies = join_all((0..50).map(|_| client.call("mirror", json!({})))).await;
    let refusals = Vec::from_iter(replies.iter().filter(|reply| reply.is_error()).map(Reply::error));
    assert!((1..=48).contains(&refusals.len()));
    assert!(refusals.iter().all(|error| error["error"] == "rate_limited" && error["retryAfterSeconds"] == 1));
    other.call("mirror", json!({})).await.value();
    eventually("the tenant is served again", async || !client.call("mirror", json!({})).await.is_error()).await;
}

#[tokio::test]
async fn a_full_queue_refuses_at_once_and_empties_when_its_callers_leave() {
    let limits = [
        ("MORTISE_TENANT_CONCURRENCY", "1"),
        ("MORTISE_TENANT_QUEUE", "1"),
        ("MORTISE_SANDBOX_CONCURRENCY", "2"),
        ("MORTISE_SANDBOX_QUEUE", "1"),
    ];
    let (_site, server, client, other) = serve_with(&limits).await;
    let mut sleepers = vec![sleeper(&client), sleeper(&client)];
    wait_for_load(&server, 2, 1).await;
    let refusal = client.call("mirror", json!({})).await.error();
    assert_eq!((&refusal["error"], &refusal["retryAfterSeconds"]), (&json!("overloaded"), &json!(1)));
    assert_contains!(refusal["message"], "This tenant");
    other.call("mirror", json!({})).await.value();

    sleepers.push(sleeper(&other));
    wait_for_load(&server, 3, 2).await;
    assert_contains!(other.call("mirror", json!({})).await.error()["message"], "The host has too many", "in 1 s");
    sleepers.iter().for_each(tokio::task::JoinHandle::abort);
    wait_for_load(&server, 0, 0).await;
    client.call("mirror", json!({})).await.value();
}

#[tokio::test]
async fn bad_keys_are_all_counted_and_few_are_written() {
    let (site, server, client, _) = serve_with(&[]).await;
    let stranger = server.client(&format!("mk_{}", "0".repeat(61)));
    let refusals = join_all((0..300).map(|_| stranger.post().send())).await;
    assert!(refusals.into_iter().all(|refusal| refusal.unwrap().status() == 401));
    client.call("mirror", json!({})).await.value();
    assert_eq!(metric(&server, r#"mortise_refused_credentials_total{reason="unknown"}"#).await, 300);
    let rows = site.home.run(&["audit", "list", "--event", "auth.refused"]).await.lines().count();
    // Ten in a minute, and the minute may turn.
    assert!((10..=20).contains(&rows), "{rows}");
}
