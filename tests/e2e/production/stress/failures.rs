//! Hosts are killed and restarted, the database goes away, and the disk fills.

use std::collections::HashSet;

use mortise_tests::{Home, Reply, Server, assert_contains, eventually, free_port, http, write};
use serde_json::json;

use super::load::{Load, failures, pings};
use super::{serve_after, size};
use crate::production::{Site, get, metric, start_program};

on_both_databases!(every_reply_has_its_row_however_often_the_host_is_killed);

async fn assert_audited(home: &Home, request_ids: &[String]) {
    let rows = home.audit().await;
    let audited: HashSet<_> = rows.iter().map(|row| row["requestId"].as_str().unwrap()).collect();
    assert_eq!(request_ids.iter().find(|id| !audited.contains(id.as_str())), None);
    assert_contains!(home.run(&["audit", "verify"]).await, "is sound");
}

fn request_id(reply: &Reply) -> String {
    reply.value()["requestId"].as_str().unwrap().to_owned()
}

async fn every_reply_has_its_row_however_often_the_host_is_killed(site: Site) {
    let (key, mut random, mut received) = (site.home.key("default").await, fastrand::Rng::with_seed(9), Vec::new());
    for _ in 0..size(3, 50) {
        let server = site.home.serve().await;
        let keep = |body: std::io::Result<String>| Some(request_id(&Reply(serde_json::from_str(&body.ok()?).unwrap())));
        let load = Load::start(pings(&server.client(&key), 16), keep);
        load.wait_for_more(random.usize(1..size(200, 1000))).await;
        server.kill().await;
        received.extend(load.stop().await);
    }
    assert_audited(&site.home, &received).await;
    println!("{} kills: each of {} replies has its row", size(3, 50), received.len());
}

#[tokio::test]
async fn a_rolling_restart_behind_haproxy_fails_no_call() {
    let site = Site::on_postgres().await;
    site.home.set("MORTISE_SERVER_DRAIN_DELAY", "2s");
    let (key, homes) = (site.home.key("default").await, [site.replica(), site.replica()]);
    let [front, addresses @ ..] = [(); 3].map(|()| format!("127.0.0.1:{}", free_port()));
    let start =
        async |index: usize| Server::start(homes[index].command(&["serve", "--listen", &addresses[index]])).await;
    let mut servers = vec![start(0).await, start(1).await];

    // The manual's own configuration, on this test's ports, and with quicker checks.
    let manual = include_str!("../../../../docs/production.md");
    let config = manual.split_once("```haproxy\n").unwrap().1.split_once("```").unwrap().0;
    let config = config.replace("10.0.0.1:3001", &addresses[0]).replace("10.0.0.2:3001", &addresses[1]);
    let config = config.replace("bind :8080", &format!("bind {front}")).replace("inter 1s", "inter 200ms");
    write(site.home.beside("haproxy.cfg"), config);
    let _haproxy = start_program("haproxy", &["-db", "-f", site.home.beside("haproxy.cfg").to_str().unwrap()]);
    let is_up = async || http().get(format!("http://{front}/readyz")).send().await.is_ok_and(|got| got.status() == 200);
    eventually("HAProxy has a replica", is_up).await;

    let mut client = servers[0].client(&key);
    client.url = format!("http://{front}/mcp");
    let load = Load::start(pings(&client, size(4, 32)), failures);
    for index in (0..size(2, 6)).map(|restart| restart % 2) {
        let has_calls = async || metric(&servers[1], r#"mortise_calls_total{tool="ping",outcome="ok"}"#).await > 0;
        eventually("the other replica gets calls", has_calls).await;
        assert!(servers.remove(0).stop().await.success());
        load.wait_for_more(20).await;
        servers.push(start(index).await);
    }
    let replies = load.replies();
    assert_eq!(load.stop().await, [""; 0]);
    println!("{} restarts behind HAProxy: none of {replies} calls failed", size(2, 6));
    assert_contains!(site.home.run(&["audit", "verify"]).await, "is sound");
}

#[tokio::test]
async fn without_postgres_calls_fail_clearly_and_with_it_back_they_succeed() {
    let mut site = Site::on_postgres().await;
    let (server, client) = site.serve().await;
    let readiness = async || get(&format!("{}/readyz", server.origin)).await;
    let mut received = vec![request_id(&client.call("ping", json!({})).await)];

    site.postgres.as_mut().unwrap().stop();
    assert_contains!(client.call("ping", json!({})).await.0, "unavailable", "Try again");
    server.wait_for_log("The database does not answer").await;
    assert_eq!(readiness().await, (503, "the database does not answer\n".to_owned()));
    assert_eq!(get(&format!("{}/healthz", server.origin)).await.0, 200);
    let started = std::time::Instant::now();
    for refusal in futures::future::join_all((0..50).map(|_| client.post().send())).await {
        let refusal = refusal.unwrap();
        assert!(refusal.status() == 503 && refusal.headers().contains_key("retry-after"));
    }
    assert!(!super::is_stress() || started.elapsed().as_secs() < 1);

    site.postgres.as_mut().unwrap().start().await;
    eventually("the host is ready again", async || readiness().await.0 == 200).await;
    received.push(request_id(&client.call("ping", json!({})).await));
    assert_audited(&site.home, &received).await;
}

/// A limit on the size of files stands in for the disk, since mounting a small one takes privileges.
#[tokio::test]
async fn a_full_disk_fails_calls_and_corrupts_nothing() {
    let site = Site::on_sqlite().await;
    let (key, server) = (site.home.key("default").await, serve_after(&site.home, "trap '' XFSZ").await);
    let client = server.client(&key);
    let limit_files_to = |bytes: &str| {
        let flags = [format!("--pid={}", server.pid()), format!("--fsize={bytes}:")];
        assert!(std::process::Command::new("prlimit").args(flags).status().unwrap().success());
    };
    let (mut received, mut refusals) = (vec![request_id(&client.call("ping", json!({})).await)], 0);
    limit_files_to("500000");
    while refusals < 20 {
        let reply = client.call("ping", json!({})).await;
        if reply.is_error() {
            assert_eq!(reply.error()["error"], "audit_unavailable");
            refusals += 1;
        } else {
            received.push(request_id(&reply));
            assert!(received.len() < 10_000);
        }
    }
    limit_files_to("unlimited");
    received.push(request_id(&client.call("ping", json!({})).await));
    server.kill().await;
    assert_audited(&site.home, &received).await;
    site.sql("CREATE TABLE checked (verdict CHECK (verdict = 'ok')); INSERT INTO checked SELECT * FROM pragma_integrity_check");
}
