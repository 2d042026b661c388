//! Two hosts with homes of their own, and one PostgreSQL between them.

use std::time::{Duration, Instant};

use futures::future::join_all;
use mortise_tests::{Home, Postgres, Reply, assert_contains, eventually, messages};
use serde_json::json;

use super::platform::{Platform, connect, totals};
use super::{Site, closed_port, is_stress, metric};

fn misses(replies: &[Reply]) -> usize {
    replies.iter().filter(|reply| reply.value()["cache"] == "miss").count()
}

#[tokio::test]
async fn replicas_share_keys_values_sessions_and_revocations() {
    let site = Site::on_postgres().await;
    let ((_first, here), replica) = (site.serve().await, site.replica());
    let second = replica.serve().await;
    let there = second.client(&here.key);
    here.call("swap", json!({ "n": 1 })).await.value();
    assert_eq!(there.call("swap", json!({})).await.value(), json!({ "n": 1 }));

    let client = json!({ "name": "test", "version": "1" });
    let params = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
    let opened = here.post().json(&json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params }));
    let session = opened.send().await.unwrap().headers()["mcp-session-id"].clone();
    let call = json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": { "name": "mirror" } });
    let reply = messages(there.post().header("mcp-session-id", session).json(&call).send().await.unwrap()).await;
    assert_eq!(Reply(reply[0].clone()).value(), json!({}));

    replica.run(&["key", "revoke", &here.key]).await;
    let revoked = Instant::now();
    for client in [&here, &there] {
        eventually("the key is refused", async || client.post().send().await.unwrap().status() == 401).await;
    }
    println!("A revocation reached both replicas in {:?}", revoked.elapsed());
    assert!(!is_stress() || revoked.elapsed() < Duration::from_secs(2));
    assert_eq!(site.home.audit().await.len(), 3);

    replica.set("MORTISE_MASTER_KEY", &"ab".repeat(32));
    assert_contains!(replica.fail(&["serve", "--listen", "127.0.0.1:0"]).await, "not the database's master key");
}

#[tokio::test]
async fn concurrent_misses_make_one_fetch_even_if_the_fetching_replica_dies() {
    let site = Site::on_postgres().await;
    let platform = Platform::behind(&site.home).await;
    connect(&site.home, "default").await;
    let ((first, here), replica) = (site.serve().await, site.replica());
    let second = replica.serve().await;
    let there = second.client(&here.key);
    let waiting = async |server, calls| metric(server, "mortise_calls_in_progress").await == calls;

    platform.set_answering(false);
    let (replies, ()) = tokio::join!(join_all([&here, &there].repeat(5).into_iter().map(|to| totals(to, 1))), async {
        eventually("all wait", async || waiting(&first, 5).await && waiting(&second, 5).await).await;
        platform.set_answering(true);
    });
    assert_eq!((misses(&replies), platform.requests().len()), (1, 1));

    platform.set_answering(false);
    let doomed = tokio::spawn(async move { totals(&here, 2).await });
    eventually("the first replica fetches", async || platform.requests().len() == 2).await;
    let (replies, ()) = tokio::join!(join_all((0..5).map(|_| totals(&there, 2))), async {
        eventually("all wait", async || metric(&second, "mortise_calls_in_progress").await == 5).await;
        assert_eq!(platform.requests().len(), 2);
        doomed.abort();
        first.kill().await;
        platform.set_answering(true);
    });
    assert_eq!((misses(&replies), platform.requests().len()), (1, 3));
}

#[tokio::test]
async fn replicas_that_start_together_set_up_an_empty_database_once() {
    let (postgres, homes) = (Postgres::new().await, [Home::absent(), Home::absent(), Home::absent()]);
    for home in &homes {
        home.set("MORTISE_DATABASE_URL", &postgres.url());
        home.set("MORTISE_MASTER_KEY", &"ab".repeat(32));
    }
    join_all(homes.iter().map(|home| home.run(&["init"]))).await;
    assert_eq!(homes[0].run(&["tenant", "list"]).await.lines().count(), 1);
    assert_contains!(homes[1].run(&["audit", "verify"]).await, "is sound");
}

#[tokio::test]
async fn a_database_that_cannot_be_reached_is_named_without_its_password() {
    let (home, (_held, address)) = (Home::absent(), closed_port());
    home.set("MORTISE_DATABASE_URL", &format!("postgres://me:hunter2@{address}/db"));
    let complaint = home.fail(&["init"]).await;
    assert_contains!(complaint, "cannot open the PostgreSQL database", "refused");
    assert!(!complaint.contains("hunter2"));
}
