//! Who gets a cached report, and when a platform is asked again.

use std::time::Duration;

use futures::future::join_all;
use mortise_tests::fakes::google_failure;

use super::*;

/// Part of the one query that a health report makes for its days.
const DAYS: &str = "segments.date,";

#[tokio::test]
async fn a_miss_then_a_hit_and_both_are_audited() {
    let ads = Ads::on(&["google"]).await;
    let miss = ads.health("google").await.value();
    let requests = ads.fakes.requests().len();
    assert_eq!(ads.health("google").await.value(), json!({ "data": miss["data"], "cache": "hit" }));
    assert_eq!((&miss["cache"], ads.fakes.requests().len()), (&json!("miss"), requests));
    let rows = columns(&ads.home.audit().await.into(), &["event", "tool"]);
    assert_eq!(rows, json!([["mcp.tool_called", HEALTH], ["mcp.tool_called", HEALTH]]));
    assert_eq!(ads.outcomes().await, ["miss", "hit"]);
}

#[tokio::test]
async fn a_second_tenant_gets_its_own_miss_even_on_the_same_account() {
    let ads = Ads::on(&["google"]).await;
    let second = ads.tenant("second", "google", &account().connection("google")).await;
    for client in [&ads.client, &second, &ads.client, &second] {
        assert_eq!(cost(&health(client, "google").await), WEEK_COST);
    }
    assert_eq!(ads.outcomes().await, ["miss", "miss", "hit", "hit"]);
    assert_eq!(ads.fakes.count(DAYS), 2);
}

#[tokio::test]
async fn fifty_concurrent_misses_make_one_fetch() {
    let ads = Ads::on(&["google"]).await;
    ads.fakes.delay_replies_by(Duration::from_millis(300));
    let replies = join_all((0..50).map(|_| ads.health("google"))).await;
    assert!(replies.iter().all(|reply| cost(reply) == WEEK_COST));
    assert_eq!((ads.fakes.count(DAYS), ads.fakes.count("/token"), ads.outcomes().await.len()), (1, 1, 50));
}

#[tokio::test]
async fn an_upstream_error_is_not_cached() {
    let ads = Ads::on(&["google"]).await;
    ads.fakes.fail(DAYS, 1, google_failure(400, "queryError", "QUERY_ERROR"));
    assert_eq!(ads.health("google").await.error()["error"], "upstream");
    assert_eq!(cost(&ads.health("google").await), WEEK_COST);
    assert_eq!(ads.outcomes().await, ["upstream", "miss"]);
}

#[tokio::test]
async fn a_hit_survives_a_restart() {
    let ads = Ads::on(&["google"]).await;
    let miss = ads.health("google").await.value();
    let ads = ads.restart().await;
    assert_eq!(ads.health("google").await.value(), json!({ "data": miss["data"], "cache": "hit" }));
    assert_eq!(ads.fakes.count(DAYS), 1);
}

#[tokio::test]
async fn a_tenant_removed_and_added_again_inherits_nothing() {
    let ads = Ads::on(&[]).await;
    let fields = account().connection("google");
    let old = ads.tenant("acme", "google", &fields).await;
    assert_eq!(health(&old, "google").await.value()["cache"], "miss");
    ads.home.run(&["tenant", "remove", "acme"]).await;

    let new = ads.server.client(&ads.home.tenant("acme").await);
    assert_eq!(health(&new, "google").await.error()["error"], "not_connected");
    ads.home.connect("acme", "google", &fields).await;
    assert_eq!(health(&new, "google").await.value()["cache"], "miss");
    assert_eq!((ads.fakes.count(DAYS), ads.fakes.count("/token")), (2, 2));
}

#[tokio::test]
async fn cache_clear_reaches_a_running_server() {
    let ads = Ads::on(&["google"]).await;
    ads.health("google").await;
    ads.clear_cache().await;
    ads.health("google").await;
    ads.health("google").await;
    assert_eq!(ads.outcomes().await, ["miss", "miss", "hit"]);
}

#[tokio::test]
async fn a_connection_pointed_at_another_account_never_gets_the_old_ones_report() {
    let other = Account::new("2222222222");
    let ads = Ads::with(&["google"], &[account(), other.clone()]).await;
    assert_eq!(ads.data(HEALTH, "google", 7).await["accountName"], "Account 1234567890");
    ads.reconnect("google", &other.connection("google")).await;
    assert_eq!(ads.data(HEALTH, "google", 7).await["accountName"], "Account 2222222222");
}

#[tokio::test]
async fn two_processes_on_one_home_make_one_fetch() {
    let ads = Ads::on(&["google"]).await;
    let other = ads.home.serve().await;
    ads.fakes.delay_replies_by(Duration::from_millis(300));
    join_all([&ads.client, &other.client(&ads.client.key)].map(|client| health(client, "google"))).await;
    let mut outcomes = ads.outcomes().await;
    outcomes.sort();
    assert_eq!((outcomes.join(" "), ads.fakes.count(DAYS)), ("hit miss".to_owned(), 1));
}

#[tokio::test]
async fn a_fetch_outlives_the_caller_that_began_it() {
    let ads = Ads::on(&["google"]).await;
    ads.fakes.delay_replies_by(Duration::from_millis(300));
    tokio::select! {
        _ = ads.health("google") => {}
        () = eventually("the fetch begins", async || ads.fakes.count("FROM customer") > 0) => {}
    }
    assert_eq!(ads.health("google").await.value()["cache"], "hit");
    assert_eq!(ads.fakes.count("FROM customer"), 1);
}

#[tokio::test]
async fn a_grant_file_sets_one_reports_ttl() {
    let ads = Ads::on(&["google"]).await;
    let grant = std::fs::read_to_string(ads.home.plugins().join(format!("{HEALTH}.toml"))).unwrap();
    ads.home.write_grant(HEALTH, &format!("{grant}\n[ttl]\n{HEALTH} = \"1s\"\n"));
    let ads = ads.restart().await;
    let anomaly = async || ads.client.call("get_weekly_anomaly", arguments("google", 7)).await.value()["cache"].take();
    assert_eq!([anomaly().await, ads.health("google").await.value()["cache"].take()], ["miss", "miss"]);
    eventually("the report ends", async || ads.health("google").await.value()["cache"] == "miss").await;
    assert_eq!(anomaly().await, "hit");
}

#[tokio::test]
async fn a_report_that_cannot_be_cached_is_still_given() {
    let ads = Ads::on(&["google"]).await;
    ads.home.sql("CREATE TRIGGER full BEFORE INSERT ON cache BEGIN SELECT RAISE(FAIL, 'the disk is full'); END");
    assert_eq!(cost(&ads.health("google").await), WEEK_COST);
    ads.server.wait_for_log("could not be cached").await;

    ads.home.sql("DROP TRIGGER full");
    ads.home.set("MORTISE_TENANT_CACHE", "100 B");
    let ads = ads.restart().await;
    ads.health("google").await;
    ads.health("google").await;
    assert_eq!(ads.outcomes().await, ["miss"; 3]);
}
