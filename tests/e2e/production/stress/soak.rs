//! Every kind of greedy tenant at once, round after round, beside a quiet one. `make soak` runs it for an hour.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures::future::{OptionFuture, join_all};
use jiff::Timestamp;
use mortise_tests::{Client, Home, Server, assert_contains, eventually};
use serde_json::json;

use super::load::{Load, count_outcomes, failures, lines_of, outcome, pings, timed_pings};
use super::mishaps::Mishaps;
use super::sharing::{install_slow_schemas, stall_a_body};
use super::{add_tenants, peak_mebibytes, server_after, size, wait_for_metric};
use crate::production::platform::{Platform, connect, totals};
use crate::production::{Site, is_stress, metric};

on_both_databases!(a_quiet_tenant_loses_no_call_and_nothing_leaks);

/// The MiB that the host must never grow past.
const CAP: u64 = 512;
/// The budget that it takes by itself in a cgroup of that size.
const BUDGET: u64 = 192;
/// What a greedy tenant's call may end in.
const FAIR_OUTCOMES: [&str; 5] = ["ok", "overloaded", "timeout", "invalid_arguments", "storage_limit"];

async fn a_quiet_tenant_loses_no_call_and_nothing_leaks(site: Site) {
    let seconds = std::env::var("SOAK_SECONDS").map_or(size(0, 60) as u64, |text| text.parse().unwrap());
    let (home, platform) = (&site.home, Platform::behind(&site.home).await);
    let name = if site.postgres.is_some() { "PostgreSQL" } else { "SQLite" };
    let capping = capping_command(home, name);
    home.set("MORTISE_LIMITS_TIMEOUT", "5m");
    if !is_stress() {
        home.set("MORTISE_CACHE_FETCH_GRACE", "100ms");
        home.set("MORTISE_SERVER_READ_TIMEOUT", "2s");
    }
    home.install("probe");
    home.install_file("spinner", &home.plugins().join("probe.wasm"));
    let folder = home.beside("scratch");
    std::fs::create_dir(&folder).unwrap();
    let grant =
        "only = ['spin', 'fill']\naliases = { spin = 'spin_briefly', fill = 'overfill' }\nlimits.timeout = '1s'";
    home.write_grant(
        "spinner",
        &format!("{grant}\nallow.folders.scratch = {{ path = '{}', access = 'write' }}", folder.display()),
    );
    home.set("MORTISE_TENANT_FOLDER", "1 MiB");
    install_slow_schemas(home);
    platform.set_answering(false);
    let keys = add_tenants(home, size(2, 43), async |name| connect(home, name).await).await;
    let (key, mut serve) = (home.key("default").await, server_after(home, &capping));
    // They take a compile cache of their own, which an unoptimised host is slow to fill. Each has a small test elsewhere.
    let mut mishaps = if is_stress() { Some(Mishaps::prepare(home, &mut serve).await) } else { None };
    let server = Server::start(serve).await;
    let quiet = server.client(&key);
    assert_eq!(metric(&server, "mortise_memory_budget_bytes").await >> 20, BUDGET);
    let greedy = Vec::from_iter(keys.iter().map(|key| server.client(key)));
    quiet.call("ping", json!({})).await.value();
    let rate_before = pings_a_second(&quiet).await;

    let (started, mut at_rest, mut outcomes, mut times) = (Instant::now(), Vec::new(), BTreeMap::new(), Vec::new());
    while at_rest.is_empty() || started.elapsed().as_secs() < seconds {
        let round = async {
            let mishap = OptionFuture::from(mishaps.as_mut().map(|it| it.cause(at_rest.len(), &server, &quiet)));
            let (ends, _) = tokio::join!(one_round(&site, &server, &greedy, &quiet), mishap);
            for (code, count) in count_outcomes(ends) {
                *outcomes.entry(code).or_insert(0) += count;
            }
        };
        times.extend(timed_pings(&quiet, round).await);
        wait_for_metric(&server, "mortise_calls_in_progress", 0).await;
        wait_for_metric(&server, "mortise_memory_reserved_bytes", 0).await;
        let sample = async |name| metric(&server, name).await;
        // The clients keep as many connections as they have needed at once.
        let descriptors = sample("process_open_fds").await.saturating_sub(sample("mortise_open_connections").await);
        at_rest.push([sample("process_resident_memory_bytes").await >> 20, descriptors]);
        let peak = peak_mebibytes(&server);
        println!(
            "{name}, {:.0?}: MiB and descriptors at rest {:?}, peak {peak} MiB, {outcomes:?}",
            started.elapsed(),
            at_rest[at_rest.len() - 1]
        );
    }
    times.sort();
    let (median, p99, rate_after) =
        (times[times.len() / 2], times[times.len() * 99 / 100], pings_a_second(&quiet).await);
    println!(
        "{name}: greedy calls {outcomes:?}. None of {} quiet ones failed: median {median:?}, p99 {p99:?}",
        times.len()
    );
    println!("{name}: {rate_before:.0} pings a second before, and {rate_after:.0} after");
    assert!(outcomes.contains_key("ok") && outcomes.keys().all(|code| FAIR_OUTCOMES.contains(&&**code)));
    assert!(!is_stress() || peak_mebibytes(&server) < CAP);
    // The first quarter warms the host up.
    if at_rest.len() >= 8 {
        let quarters = Vec::from_iter(at_rest.chunks(at_rest.len().div_ceil(4)));
        for (index, slack) in [(0, 32), (1, 16)] {
            let mean = |rounds: &[[u64; 2]]| rounds.iter().map(|round| round[index]).sum::<u64>() / rounds.len() as u64;
            assert!(mean(quarters[quarters.len() - 1]) <= mean(quarters[1]) + slack, "{at_rest:?}");
        }
    }
    assert_contains!(home.run(&["audit", "verify"]).await, "is sound");
}

/// A shell command that moves its shell into a cgroup of [`CAP`], below the one that `SOAK_CGROUP` names. With no such
/// variable, the host is only given the budget that it would take there.
fn capping_command(home: &Home, name: &str) -> String {
    let Some(parent) = std::env::var_os("SOAK_CGROUP") else {
        home.set("MORTISE_MEMORY_BUDGET", &format!("{BUDGET} MiB"));
        return "true".to_owned();
    };
    let cgroup = std::path::Path::new(&parent).join(name);
    std::fs::create_dir_all(&cgroup).unwrap();
    let limit =
        ["memory.max", "memory.limit_in_bytes"].map(|file| cgroup.join(file)).into_iter().find(|it| it.exists());
    std::fs::write(limit.expect("the cgroup has no memory controller"), (CAP << 20).to_string()).unwrap();
    format!("echo $$ >'{}/cgroup.procs'", cgroup.display())
}

/// Gives the outcomes of the greedy tenants' calls.
async fn one_round(site: &Site, server: &Server, greedy: &[Client], quiet: &Client) -> Vec<String> {
    let (length, began) = (Duration::from_secs(size(1, 20) as u64), Timestamp::now());
    let large = json!({ "text": "x".repeat(size(200 << 10, 3 << 20)) });
    let kinds = [
        ("zeros", json!({ "count": size(50_000, 900_000) }), size(1, 16)),
        ("hog", json!({ "mebibytes": size(8, 100) }), size(2, 8)),
        ("spin_briefly", json!({}), size(1, 8)),
        ("overfill", json!({ "name": "large", "how": "stream", "bytes": 2 << 20 }), 1),
        ("advance", json!({ "steps": 20_000 }), 1),
        ("slow_in", json!({ "a": vec![0; size(100, 99_000)] }), 1),
    ];
    let own_kinds = kinds.iter().zip(greedy.iter().rev().cycle());
    let lines = own_kinds.flat_map(|((tool, arguments, count), client)| lines_of(client, tool, arguments, *count));
    let large_lines = greedy.iter().take(32).flat_map(|client| lines_of(client, "mirror", &large, size(1, 32)));
    let flood = Load::start(lines.chain(large_lines), |reply| Some(outcome(reply)));

    let patience = Duration::from_millis(size(300, 4000) as u64);
    let give_up = |(client, n)| tokio::time::timeout(patience, totals(client, n));
    let hung = join_all(greedy.iter().flat_map(|client| (0..3).map(move |n| (client, n))).map(give_up));
    let stalled = join_all((0..size(1, 100)).map(|_| stall_a_body(server, &greedy[greedy.len() * 3 / 4])));
    let operator = async {
        server.hang_up();
        assert_contains!(site.home.run(&["audit", "verify"]).await, "is sound");
        site.home.run(&["audit", "prune", "--before", &(began - 10 * length).to_string()]).await;
    };
    let own_call = async {
        quiet.call("mirror", json!({ "text": "x".repeat(100 << 10) })).await.value();
        quiet.call("hog", json!({ "mebibytes": 4 })).await.value();
    };
    tokio::join!(hung, stalled, operator, own_call, tokio::time::sleep(length));
    eventually("the flood is answered", async || flood.replies() > 0).await;
    flood.stop().await
}

async fn pings_a_second(client: &Client) -> f64 {
    let (load, started) = (Load::start(pings(client, 32), failures), Instant::now());
    load.wait_for_more(size(50, 30_000)).await;
    let rate = load.replies() as f64 / started.elapsed().as_secs_f64();
    assert_eq!(load.stop().await, [""; 0]);
    rate
}
