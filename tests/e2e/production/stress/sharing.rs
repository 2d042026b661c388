//! A platform that hangs, large requests and large results cost the other tenants nothing.

use std::time::{Duration, Instant};

use axum::Router;
use futures::future::join_all;
use mortise_tests::{Client, Home, Server, assert_contains, eventually, write};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::load::{Line, Load, count_outcomes, lines_of, outcome, timed_pings};
use super::mutations::with_manifest_text;
use super::{add_tenants, peak_mebibytes, size, wait_for_metric};
use crate::production::platform::{Platform, connect, serve, totals};
use crate::production::{Site, frozen_home, is_stress, metric};

#[tokio::test]
async fn a_platform_that_hangs_never_takes_every_sandbox_and_its_abandoned_fetches_end() {
    let site = Site::on_sqlite().await;
    let (home, platform, sandboxes) = (&site.home, Platform::behind(&site.home).await, size(8, 128) as u64);
    home.set("MORTISE_LIMITS_TIMEOUT", "1h");
    if !is_stress() {
        home.set("MORTISE_SANDBOX_CONCURRENCY", "8");
        home.set("MORTISE_CACHE_FETCH_GRACE", "100ms");
    }
    let keys = add_tenants(home, size(3, 43), async |name| connect(home, name).await).await;
    let (server, quiet) = site.serve().await;
    quiet.call("ping", json!({})).await.value();

    platform.set_answering(false);
    let ask = |key: &String, n| {
        let client = server.client(key);
        tokio::spawn(async move { totals(&client, n).await })
    };
    let calls = Vec::from_iter(keys.iter().flat_map(|key| (0..3).map(move |n| ask(key, n))));
    wait_for_metric(&server, "mortise_calls_in_progress", calls.len() as u64).await;
    eventually("the platform has its share", async || platform.requests().len() as u64 == sandboxes * 5 / 8).await;
    let started = Instant::now();
    quiet.call("ping", json!({})).await.value();
    let took = started.elapsed();
    assert_eq!(metric(&server, "mortise_sandboxes_in_use").await, sandboxes * 5 / 8);

    let gave_up = Instant::now();
    calls.iter().for_each(tokio::task::JoinHandle::abort);
    wait_for_metric(&server, "mortise_calls_in_progress", 0).await;
    println!(
        "Beside {} hung reports, ping took {took:?}. They ended {:?} after their callers left",
        calls.len(),
        gave_up.elapsed()
    );
    assert!(!is_stress() || took < Duration::from_millis(100) && gave_up.elapsed() < Duration::from_secs(15));

    // A fetch that is awaited may take far longer than the grace.
    let slow = ask(&keys[0], 0);
    tokio::time::sleep(Duration::from_millis(size(500, 12_000) as u64)).await;
    platform.set_answering(true);
    assert_eq!(slow.await.unwrap().value()["cache"], "miss");
}

#[tokio::test]
async fn large_requests_of_many_tenants_stay_within_the_memory_budget() {
    let site = Site::on_sqlite().await;
    // The whole size is what a host takes by itself in a cgroup of 512 MiB.
    site.home.set("MORTISE_MEMORY_BUDGET", &format!("{} MiB", size(32, 192)));
    let keys = add_tenants(&site.home, size(3, 32), async |_| ()).await;
    let (server, quiet) = site.serve().await;
    let arguments = json!({ "text": "x".repeat(size(512 << 10, 3 << 20)) });
    let lines = keys.iter().flat_map(|key| lines_of(&server.client(key), "mirror", &arguments, size(4, 32)));
    let flood = Load::start(lines, |reply| Some(outcome(reply)));

    let (mut most_reserved, mut own_calls, mut own_line) = (0, 0, Line::open(&quiet, "mirror", &arguments));
    let started = Instant::now();
    while started.elapsed().as_secs() < size(0, 30) as u64 || flood.replies() < 24 || own_calls < 2 {
        most_reserved = most_reserved.max(metric(&server, "mortise_memory_reserved_bytes").await);
        quiet.call("ping", json!({})).await.value();
        own_line = tokio::task::spawn_blocking(move || {
            assert_eq!(outcome(own_line.call()), "ok");
            own_line
        })
        .await
        .unwrap();
        own_calls += 1;
    }
    // A body that does not say its length is counted as it grows.
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "mirror", "arguments": arguments } });
    let pieces =
        Vec::from_iter(call.to_string().as_bytes().chunks(10_000).map(|piece| Ok::<_, String>(piece.to_vec())));
    let outcomes = count_outcomes(flood.stop().await);
    let reply = quiet.post().body(reqwest::Body::wrap_stream(futures::stream::iter(pieces))).send().await.unwrap();
    assert!(mortise_tests::messages(reply).await[0]["result"]["structuredContent"] == arguments);
    let peak = peak_mebibytes(&server);
    println!("Large calls: {outcomes:?}, and {own_calls} of a quiet tenant. The host's peak was {peak} MiB");
    assert!(outcomes.contains_key("ok") && outcomes.keys().all(|code| code == "ok" || code == "overloaded"));
    assert!(most_reserved > 0 && most_reserved <= metric(&server, "mortise_memory_budget_bytes").await);
    assert!(!is_stress() || peak < 512);
    wait_for_metric(&server, "mortise_memory_reserved_bytes", 0).await;
}

#[tokio::test]
async fn sandboxes_replies_and_parsed_results_count_against_the_budget() {
    let site = Site::on_sqlite().await;
    site.home.set("MORTISE_MEMORY_BUDGET", "64 MiB");
    site.home.set("MORTISE_LIMITS_TIMEOUT", "1h");
    site.home.install("probe");
    site.home.write_grant("probe", "allow.http = ['https://large.example']\nlimits.response = '40 MiB'");
    site.home.rewrite(&["https://large.example"], &serve(Router::new().fallback(async || vec![b'x'; 48 << 20])).await);
    let (server, client) = site.serve().await;
    for (tool, arguments) in [
        ("hog", json!({ "mebibytes": 48 })),
        ("zeros", json!({ "count": 500_000 })),
        ("fetch", json!({ "url": "https://large.example" })),
    ] {
        let error = client.call(tool, arguments).await.error();
        assert_eq!(error["error"], "memory_limit", "{tool}");
        assert_contains!(error["message"], "memory.budget");
    }
    assert!(!client.call("zeros", json!({ "count": 50_000 })).await.is_error());

    // Each fits alone, and no two fit together.
    let hogs = join_all((0..size(6, 32)).map(|_| client.call("hog", json!({ "mebibytes": 30 })))).await;
    let refusals = Vec::from_iter(hogs.iter().filter(|reply| reply.is_error()).map(|reply| reply.error()));
    assert!(refusals.len() < hogs.len() && refusals.iter().all(|error| error["error"] == "overloaded"), "{refusals:?}");
    wait_for_metric(&server, "mortise_memory_reserved_bytes", 0).await;
}

#[tokio::test]
async fn results_of_very_many_numbers_do_not_hold_up_another_tenants_ping() {
    let site = Site::on_sqlite().await;
    site.home.install("probe");
    site.home.set("MORTISE_LIMITS_TIMEOUT", "1h");
    let (server, greedy) = site.serve().await;
    let quiet = server.client(&site.home.tenant("quiet").await);
    tokio::join!(quiet.call("ping", json!({})), greedy.call("count", json!({})));

    let lines = lines_of(&greedy, "zeros", &json!({ "count": size(100_000, 900_000) }), size(4, 16));
    let flood = Load::start(lines, |reply| Some(outcome(reply)));
    let times = timed_pings(&quiet, flood.wait_for_more(size(4, 160))).await;
    let outcomes = count_outcomes(flood.stop().await);
    let (median, p99, longest) = (times[times.len() / 2], times[times.len() * 99 / 100], times[times.len() - 1]);
    println!(
        "Beside large results ({outcomes:?}), ping took {median:?} (median), {p99:?} (p99) and {longest:?} at most"
    );
    assert_eq!(Vec::from_iter(outcomes.keys()), ["ok"]);
    assert!(!is_stress() || p99 < Duration::from_millis(100));
}

/// Installs `slow_in` and `slow_out`, which give their arguments back. Each number in the list `a` of the first's
/// arguments, and of the second's result, must pass thousands of schemas.
pub fn install_slow_schemas(home: &Home) {
    let each = Vec::from_iter((1..=size(1000, 9000)).map(|number| json!({ "not": { "const": number } })));
    let slow = json!({ "type": "object", "properties": { "a": { "type": "array", "items": { "allOf": each } } } });
    let tools = json!([
        { "name": "slow_in", "inputSchema": slow },
        { "name": "slow_out", "inputSchema": { "type": "object" }, "outputSchema": slow },
    ]);
    let tool = std::fs::read(frozen_home().join("plugins/tool.wasm")).unwrap();
    write(
        home.plugins().join("slow.wasm"),
        with_manifest_text(&tool, json!({ "tools": tools }).to_string().as_bytes()),
    );
}

#[tokio::test]
async fn a_value_that_is_slow_to_check_is_refused_in_time() {
    let site = Site::on_sqlite().await;
    install_slow_schemas(&site.home);
    let (server, client) = site.serve().await;
    let quiet = server.client(&site.home.tenant("quiet").await);
    quiet.call("ping", json!({})).await.value();
    for tool in ["slow_in", "slow_out"] {
        assert_eq!(client.call(tool, json!({ "a": [0, 0, 0] })).await.value(), json!({ "a": [0, 0, 0] }));
    }
    let (many, started) = (json!({ "a": vec![0; 99_000] }), Instant::now());
    let refusals = async {
        let (slow_in, slow_out) =
            tokio::join!(client.call("slow_in", many.clone()), client.call("slow_out", many.clone()));
        for (error, code) in [(slow_in.error(), "invalid_arguments"), (slow_out.error(), "invalid_result")] {
            assert_eq!(error["error"], code);
            assert_contains!(error["message"], "took over 2 s");
        }
    };
    let longest = timed_pings(&quiet, refusals).await.pop().unwrap();
    println!("Slow checks were refused after {:?}. Meanwhile ping took {longest:?} at most", started.elapsed());
    assert!(!is_stress() || started.elapsed() < Duration::from_secs(5) && longest < Duration::from_millis(100));
}

/// Sends the start of a body and no more, and gives the reply.
pub async fn stall_a_body(server: &Server, client: &Client) -> String {
    let mut stream = TcpStream::connect(server.origin.trim_start_matches("http://")).await.unwrap();
    let head = "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\ncontent-length: 1000";
    stream.write_all(format!("{head}\r\nx-api-key: {}\r\n\r\n{{", client.key).as_bytes()).await.unwrap();
    let mut reply = String::new();
    let _ = tokio::time::timeout(mortise_tests::PATIENCE, stream.read_to_string(&mut reply)).await.unwrap();
    reply
}

#[tokio::test]
async fn slow_bodies_are_few_for_each_tenant_and_must_keep_a_pace() {
    let (site, allowed) = (Site::on_sqlite().await, size(2, 64));
    site.home.set("MORTISE_SERVER_READ_TIMEOUT", "1h");
    if !is_stress() {
        site.home.set("MORTISE_TENANT_SLOW_BODIES", "2");
    }
    let (server, client) = site.serve().await;
    let (other, started) = (server.client(&site.home.tenant("other").await), Instant::now());
    let stalled = join_all((0..size(6, 500)).map(|_| stall_a_body(&server, &client)));
    let (replies, of_other) = tokio::join!(stalled, stall_a_body(&server, &other));
    assert_contains!(of_other, " 408 ", "16 KiB a second");
    let (late, refused): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.contains(" 408 "));
    assert!(late.len() >= allowed && !refused.is_empty());
    refused.iter().for_each(|reply| assert_contains!(reply, " 429 ", "tenant.slow_bodies"));
    assert!(!is_stress() || late.len() == allowed && started.elapsed() < Duration::from_secs(7));
    client.call("ping", json!({})).await.value();
}
