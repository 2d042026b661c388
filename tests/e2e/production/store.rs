//! The same behaviour on SQLite and on PostgreSQL.

use mortise_tests::{assert_contains, eventually};
use serde_json::{Value, json};

use super::Site;
use super::platform::{Platform, connect, totals};

on_both_databases!(
    each_change_takes_effect_and_is_audited,
    stored_values_and_cached_reports_keep_to_their_quotas,
    a_database_from_a_newer_version_is_refused_untouched,
);

async fn each_change_takes_effect_and_is_audited(site: Site) {
    let (home, _platform) = (&site.home, Platform::behind(&site.home).await);
    let (server, key) = (home.serve().await, home.tenant("acme").await);
    let client = server.client(&key);
    connect(home, "acme").await;
    home.run(&["tenant", "set", "acme", "--workspace", "."]).await;
    assert_eq!(totals(&client, 0).await.value()["data"]["rows"][0]["account"], "acme");
    assert_eq!(client.call("swap", json!({ "n": 1 })).await.value(), json!({}));
    assert_contains!(home.fail(&["tenant", "add", "acme"]).await, "already");
    assert_contains!(home.run(&["connection", "list"]).await, "acme", "adapter");
    assert_contains!(home.run(&["key", "list"]).await, &key[3..15], "active");

    home.run(&["key", "create", "--admin", "--expires", "1h"]).await;
    home.run(&["cache", "clear"]).await;
    home.run(&["connection", "remove", "acme", "adapter"]).await;
    home.run(&["key", "revoke", &key]).await;
    eventually("the key is refused", async || client.post().send().await.unwrap().status() == 401).await;
    home.run(&["tenant", "remove", "acme"]).await;
    let newcomer = server.client(&home.tenant("acme").await);
    assert_eq!(newcomer.call("ping", json!({})).await.value()["tenantId"], "acme.2");
    assert_eq!(newcomer.call("swap", json!({})).await.value(), json!({}));
    assert!(newcomer.call("nul\0", json!({})).await.is_error());

    let events = async |flags: &[&str]| {
        let lines = home.run(&[&["audit", "list"], flags].concat()).await;
        Vec::from_iter(lines.lines().map(|line| line.split('\t').nth(1).unwrap().to_owned())).join(" ")
    };
    let expected = "tenant.added key.created connection.saved tenant.changed mcp.tool_called mcp.tool_called \
                    connection.removed key.revoked tenant.removed";
    assert_eq!(events(&["--tenant", "default", "--until", "1h"]).await, "");
    assert_eq!(events(&["--event", "auth", "--since", "1h"]).await, "auth.refused");
    assert_eq!(events(&["--tenant", "acme.2", "--last", "1"]).await, "mcp.tool_failed");
    let rows = home.whole_audit().await.into_iter().filter(|row| row["tenant"] == "acme");
    assert_eq!(Vec::from_iter(rows.map(|row| row["event"].as_str().unwrap().to_owned())).join(" "), expected);
    assert_contains!(home.run(&["audit", "verify"]).await, "is sound");
}

async fn stored_values_and_cached_reports_keep_to_their_quotas(site: Site) {
    let (home, platform) = (&site.home, Platform::behind(&site.home).await);
    home.install("probe");
    home.set("MORTISE_TENANT_KV", "10000 B");
    // Two reports fit, and the memory holds none.
    home.set("MORTISE_TENANT_CACHE", "100 B");
    home.set("MORTISE_CACHE_MEMORY", "1 B");
    connect(home, "default").await;
    let (_server, client) = site.serve().await;

    let mut random = fastrand::Rng::with_seed(1);
    let key = format!("\0é{}", String::from_iter((0..1021).map(|_| random.alphanumeric())));
    let remember = async |key: &str, value: &str| client.call("remember", json!({ "key": key, "value": value })).await;
    remember(&key, "\0").await.value();
    assert_eq!(client.call("recall", json!({ "key": key })).await.value()["value"], "\0");
    let (keys, value) = (Vec::from_iter((0..10).map(|n| n.to_string())), "x".repeat(2000));
    let racing = futures::future::join_all(keys.iter().map(|key| remember(key, &value))).await;
    let refusals = Vec::from_iter(racing.iter().filter(|reply| reply.is_error()).map(|reply| reply.error()));
    assert_eq!(Vec::from_iter(refusals.iter().map(|error| &error["error"])), ["kv_limit"; 6]);

    let mut outcomes = Vec::new();
    for n in [1, 2, 1, 2, 3, 3, 2, 1] {
        outcomes.push(totals(&client, n).await.value()["cache"].take());
    }
    assert_eq!(Value::from(outcomes), json!(["miss", "miss", "hit", "hit", "miss", "hit", "hit", "miss"]));
    assert_eq!(platform.requests().len(), 4);
}

async fn a_database_from_a_newer_version_is_refused_untouched(site: Site) {
    site.sql("INSERT INTO schema_version VALUES (1000)");
    let contents = || match &site.postgres {
        // A row's xmin changes whenever it is written.
        Some(postgres) => {
            let tables = ["schema_version", "revision", "data_keys", "tenants", "audit"];
            postgres.sql(&tables.map(|table| format!("SELECT xmin FROM {table}")).join(" UNION ALL ")).into_bytes()
        }
        None => std::fs::read(site.home.path().join("mortise.db")).unwrap(),
    };
    let before = contents();
    for command in [&["serve", "--listen", "127.0.0.1:0"][..], &["init"], &["tenant", "add", "acme"]] {
        assert_contains!(site.home.fail(command).await, "a newer Mortise", "Upgrade");
    }
    assert!(contents() == before);
}
