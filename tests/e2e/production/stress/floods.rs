//! A greedy tenant, many tenants, and many calls.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use mortise_tests::{assert_contains, eventually};
use serde_json::json;

use super::load::{Line, Load, failures, pings};
use super::size;
use crate::production::platform::{Platform, connect, totals};
use crate::production::{Site, is_stress, metric};

#[tokio::test]
async fn a_tenant_that_floods_the_host_costs_another_no_call_and_little_time() {
    let site = Site::on_sqlite().await;
    site.home.install("probe");
    site.home.write_grant("probe", &format!("[limits]\ntimeout = '2s'\nmemory = '{} MiB'", size(16, 256)));
    let (server, greedy) = site.serve().await;
    let mut modest = pings(&server.client(&site.home.tenant("modest").await), 1).remove(0);
    modest.call().unwrap();
    greedy.call("count", json!({})).await;

    let kinds = [("spin", json!({})), ("hog", json!({ "mebibytes": 1024 })), ("hog", json!({ "mebibytes": 8 }))];
    let lines = kinds.iter().cycle().take(size(12, 300)).map(|(tool, arguments)| Line::open(&greedy, tool, arguments));
    let flood = Load::start(lines, |reply| reply.ok().filter(|body| body.contains("timeout")));
    let measure = move || {
        let timed = |_| {
            std::thread::sleep(Duration::from_millis(5));
            let started = Instant::now();
            assert_eq!(failures(modest.call()), None);
            started.elapsed()
        };
        let began = Instant::now();
        Vec::from_iter((0..size(50, 2000)).take_while(|_| began.elapsed() < Duration::from_secs(20)).map(timed))
    };
    let mut times = tokio::task::spawn_blocking(measure).await.unwrap();
    let flooded = flood.replies();
    assert!(!flood.stop().await.is_empty(), "no guest spun until its time ran out");
    times.sort();
    let (median, p99) = (times[times.len() / 2], times[times.len() * 99 / 100]);
    println!("Beside a flood of {flooded} calls, {} calls took {median:?} (median) and {p99:?} (p99)", times.len());
    assert!(!is_stress() || p99 < Duration::from_millis(50));
}

#[tokio::test]
async fn tenants_that_interleave_marked_calls_see_only_their_own_marks() {
    let site = Site::on_sqlite().await;
    let (home, platform) = (&site.home, Platform::behind(&site.home).await);
    let add = async |number| {
        let name = format!("t{number}");
        let key = home.tenant(&name).await;
        connect(home, &name).await;
        (name, key)
    };
    let tenants: Vec<_> = stream::iter(0..size(12, 1000)).map(add).buffer_unordered(4).collect().await;
    let server = home.serve().await;
    // Tenants share connections too, as they do behind a balancer.
    let shared = server.client("");
    for round in 0..3 {
        let visit = async |(name, key): &(String, String)| {
            let mut client = shared.clone();
            client.key.clone_from(key);
            let mark = |round| if round < 0 { json!({}) } else { json!({ "tenant": name, "round": round }) };
            let (pong, swapped, report) =
                tokio::join!(client.call("ping", json!({})), client.call("swap", mark(round)), totals(&client, 0));
            assert_eq!((&pong.value()["tenantId"], swapped.value()), (&json!(name), mark(round - 1)));
            assert_eq!(report.value()["data"]["rows"], json!([{ "total": 7, "account": name }]));
        };
        stream::iter(&tenants).for_each_concurrent(32, visit).await;
    }
    assert_eq!(platform.requests().len(), tenants.len());
    let rows = home.audit().await;
    assert_eq!(rows.len(), tenants.len() * 9);
    for row in rows {
        let (_, key) = tenants.iter().find(|(name, _)| row["tenant"] == *name).unwrap();
        assert_eq!(row["keyId"], key[3..15]);
    }
    println!("{} tenants made {} calls, and each saw only its own data", tenants.len(), tenants.len() * 9);
}

#[tokio::test]
async fn many_calls_leave_memory_and_descriptors_flat() {
    let site = Site::on_sqlite().await;
    let (server, client) = site.serve().await;
    let (step, started, mut samples) = (size(200, 100_000), Instant::now(), Vec::new());
    for _ in 0..10 {
        let load = Load::start(pings(&client, 32), failures);
        load.wait_for_more(step).await;
        assert_eq!(load.stop().await, [""; 0]);
        eventually("the connections close", async || metric(&server, "mortise_open_connections").await == 1).await;
        let mebibytes = metric(&server, "process_resident_memory_bytes").await >> 20;
        samples.push((mebibytes, metric(&server, "process_open_fds").await));
    }
    println!("MiB and descriptors after each {step} calls: {samples:?} ({:?})", started.elapsed());
    let ((warm_memory, warm_descriptors), (memory, descriptors)) = (samples[1], samples[9]);
    assert!(warm_memory > 0 && memory <= warm_memory + 24);
    // The database's pool may have grown to its 8 connections, of two descriptors each.
    assert!(warm_descriptors > 0 && descriptors <= warm_descriptors + 16);
    assert_contains!(site.home.run(&["audit", "verify"]).await, "is sound");
}
