//! Calls that use `kv` at the same time behave as if they ran one after another, or fail and say so.

use futures::{StreamExt, stream};
use mortise_tests::{Client, Server};
use serde_json::{Value, json};

use super::Site;
use crate::scripted::{self, GRANT, Service, results, take_steps, url};

on_both_databases!(
    no_visit_is_lost_on_one_host_or_across_two,
    a_conflict_reruns_a_call_only_before_it_has_had_an_effect,
    writes_show_together_before_an_effect_and_readers_never_wait,
);

async fn serve(site: &Site) -> (Service, Server, Client) {
    scripted::install(&site.home, &scripted::manifest(), GRANT);
    let service = Service::behind(&site.home).await;
    let (server, client) = site.serve().await;
    (service, server, client)
}

async fn stored(client: &Client, key: &str) -> Value {
    results(client, "look", json!([["get", key]])).await[0].take()
}

/// What 40 calls count, 8 at a time and by these clients in turn, in rising order.
async fn count_visits(clients: &[&Client]) -> Vec<u64> {
    let visit = async |client: &&Client| results(client, "act", json!([["count_visit"]])).await[0].as_u64().unwrap();
    let mut counts: Vec<_> =
        stream::iter(clients.iter().cycle().take(40)).map(visit).buffer_unordered(8).collect().await;
    counts.sort();
    counts
}

async fn no_visit_is_lost_on_one_host_or_across_two(site: Site) {
    let (_service, _server, here) = serve(&site).await;
    assert_eq!(count_visits(&[&here]).await, Vec::from_iter(1..=40));
    let second = site.home.serve().await;
    assert_eq!(count_visits(&[&here, &second.client(&here.key)]).await, Vec::from_iter(41..=80));
}

async fn a_conflict_reruns_a_call_only_before_it_has_had_an_effect(site: Site) {
    let (service, _server, client) = serve(&site).await;
    // The call's tool, its method and its way of reading; the key that another call writes meanwhile; what follows.
    let cases = [
        ("look", "GET", "get", "read", Ok((2, json!("new")))),
        ("look", "HEAD", "keys", "read", Ok((2, json!(["1-read"])))),
        ("act", "POST", "get", "unread", Ok((1, Value::Null))),
        ("look", "POST", "get", "read", Err("kv_conflict")),
        ("act", "GET", "get", "read", Err("kv_conflict")),
        ("act", "POST", "keys", "read", Err("kv_conflict")),
    ];
    for (n, (tool, method, read, other_key, expected)) in cases.into_iter().enumerate() {
        let (key, path) = (|name: &str| format!("{n}-{name}"), format!("case-{n}"));
        let steps = json!([[read, key("read")], ["send", method, url(&path)], ["set", key("written"), "yes"]]);
        let other_call = async { drop(results(&client, "look", json!([["set", key(other_key), "new"]])).await) };
        let reply = service.hold(&path, take_steps(&client, tool, steps), other_call).await;
        let (requests, written) = (service.requests(&path).len(), stored(&client, &key("written")).await);
        match expected {
            Ok((runs, seen)) => {
                assert_eq!((requests, &reply.value()["results"][0], written), (runs, &seen, json!("yes")), "{path}");
            }
            Err(code) => {
                assert_eq!((requests, &reply.error()["error"], written), (1, &json!(code), Value::Null), "{path}")
            }
        }
    }
}

async fn writes_show_together_before_an_effect_and_readers_never_wait(site: Site) {
    let (service, _server, client) = serve(&site).await;
    for (method, seen_meanwhile) in [("GET", Value::Null), ("POST", json!("new"))] {
        let steps = json!([["set", method, "new"], ["get", method], ["keys", method], ["send", method, url("wait")]]);
        let read = async { assert_eq!(stored(&client, method).await, seen_meanwhile, "{method}") };
        let own_view = service.hold("wait", results(&client, "look", steps), read).await;
        assert_eq!(own_view, json!([null, "new", [method], "wait"]));
        assert_eq!(stored(&client, method).await, "new");
    }
}

#[tokio::test]
async fn a_command_is_an_effect_so_its_call_is_not_rerun() {
    let site = Site::on_sqlite().await;
    let mut manifest = scripted::manifest();
    manifest["permissions"]["commands"] = json!(["sh ..."]);
    manifest["permissions"]["workspace"] = json!("read");
    scripted::install(&site.home, &manifest, &format!("{GRANT}allow.commands = ['sh ...']\nallow.workspace = 'read'"));
    let service = Service::behind(&site.home).await;

    let append = ["command", "sh", "-c", "echo ran >> runs"];
    let steps = json!({ "steps": [["get", "k"], append, ["send", "GET", url("wait")], ["set", "k", "mine"]] });
    let other_call = async { drop(site.home.call("look", json!({ "steps": [["set", "k", "theirs"]] }), &[]).await) };
    assert_eq!(service.hold("wait", site.home.call("look", steps, &[]), other_call).await["error"], "kv_conflict");
    assert_eq!(std::fs::read_to_string(site.home.workspace().join("runs")).unwrap(), "ran\n");
}

#[tokio::test]
async fn a_call_that_fails_or_crashes_keeps_its_writes() {
    let site = Site::on_sqlite().await;
    let (_service, _server, client) = serve(&site).await;
    for (ending, code) in [(json!(["fail", "not_found"]), "not_found"), (json!(["crash"]), "plugin_crashed")] {
        assert_eq!(take_steps(&client, "act", json!([["set", code, "kept"], ending])).await.error()["error"], code);
        assert_eq!(stored(&client, code).await, "kept");
    }
}

#[tokio::test]
async fn a_key_and_all_the_keys_that_a_call_reads_have_their_limits() {
    let site = Site::on_sqlite().await;
    let (_service, _server, client) = serve(&site).await;
    assert_eq!(take_steps(&client, "look", json!([["get", "k".repeat(1025)]])).await.error()["error"], "kv_limit");
    let fitting = (16 << 20) / (1024 + 128);
    assert_eq!(results(&client, "look", json!([["get_long_keys"]])).await[0], json!([fitting, "kv_limit"]));
}
