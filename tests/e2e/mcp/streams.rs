//! When a reply is a stream, what its events look like, and that it lasts.

use std::time::Duration;

use futures::future::join_all;
use mortise_tests::{Client, Home, assert_contains, eventually, free_port, http, messages, write};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::sessions::Session;
use super::{Events, current, home, message, reply};
use crate::production::platform::{Platform, connect, totals, totals_call};
use crate::production::{Site, is_stress, start_program};

/// The same call as a lone request, in a session of each older revision, and in 2026-07-28.
async fn in_every_way(client: &Client, call: &Value) -> Vec<RequestBuilder> {
    let mut requests =
        vec![client.post().body(message("tools/call", call.clone())), current(client, "tools/call", call.clone())];
    for revision in ["2025-03-26", "2025-06-18", "2025-11-25"] {
        requests.push(Session::of_revision(client.clone(), revision).await.request("tools/call", call.clone()));
    }
    requests
}

#[tokio::test]
async fn a_reply_is_json_unless_something_comes_before_it_and_every_event_is_a_named_message() {
    let home = home().await;
    let server = home.serve().await;
    let client = server.client(&home.key("default").await);
    for (tool, form, events) in [("ping", "application/json", 0), ("test_tool_with_progress", "text/event-stream", 4)] {
        for request in
            in_every_way(&client, &json!({ "name": tool, "arguments": null, "_meta": { "progressToken": "t" } })).await
        {
            let response = request.send().await.unwrap();
            assert_eq!(response.headers()["content-type"], form);
            let body = response.text().await.unwrap();
            assert!(body.contains(r#""result""#) && !body.contains(r#""isError":true"#), "{body}");
            let blocks = Vec::from_iter(body.split_terminator("\n\n").filter(|block| events > 0 && *block != ":"));
            assert!(
                blocks.len() == events && blocks.iter().all(|block| block.starts_with("event: message\ndata: {")),
                "{body}"
            );
        }
    }
    let reply = home.stdio(&[]).await.request("tools/call", json!({ "name": "ping", "arguments": null })).await;
    assert_eq!(reply["result"]["structuredContent"]["ok"], true);
}

#[tokio::test]
async fn a_silent_report_outlasts_the_read_timeout_of_nginx() {
    let site = Site::on_sqlite().await;
    let (home, platform) = (&site.home, Platform::behind(&site.home).await);
    home.set("MORTISE_LIMITS_TIMEOUT", "5m");
    connect(home, "default").await;
    let (server, mut client) = site.serve().await;
    let (front, folder) = (format!("127.0.0.1:{}", free_port()), home.beside("nginx"));
    let temporary = String::from_iter(
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {kind};")),
    );
    let config = format!(
        "daemon off; master_process off; pid pid; events {{}}
        http {{ access_log off; {temporary} server {{ listen {front}; location / {{ proxy_pass {}; proxy_read_timeout 30s; }} }} }}",
        server.origin
    );
    write(folder.join("nginx.conf"), config);
    let _nginx = start_program("nginx", &["-e", "stderr", "-p", folder.to_str().unwrap(), "-c", "nginx.conf"]);
    eventually("nginx listens", async || http().get(format!("http://{front}/readyz")).send().await.is_ok()).await;
    client.url = format!("http://{front}/mcp");

    platform.set_answering(false);
    let calls = in_every_way(&client, &totals_call(1)).await;
    // The platform answers only once every stream has opened through the proxy, so none can be waiting in its buffer.
    let (opened, ()) =
        tokio::join!(join_all(calls.into_iter().map(Events::open)), tokio::time::sleep(Duration::from_secs(40)));
    platform.set_answering(true);
    for mut events in opened {
        assert_contains!(events.next().await.unwrap()["result"]["structuredContent"], "cache");
    }
}

#[tokio::test]
async fn a_reply_is_finished_though_its_key_expires_or_the_database_is_lost_for_a_while() {
    let mut site = Site::on_postgres().await;

    site.home.set("MORTISE_LIMITS_TIMEOUT", "5m");
    let platform = Platform::behind(&site.home).await;
    connect(&site.home, "default").await;
    let (server, client) = site.serve().await;
    let expiring = server.client(&site.home.key("default").await);
    platform.set_answering(false);
    let only_streams = |client: &Client| {
        let request = http().post(&client.url).bearer_auth(&client.key).header("accept", "text/event-stream");
        Events::open(request.header("content-type", "application/json").body(message("tools/call", totals_call(1))))
    };
    let replies = join_all([&client, &expiring].map(only_streams)).await;

    let postgres = site.postgres.as_mut().unwrap();
    postgres.sql(&format!(
        "UPDATE api_keys SET expires_at = 1 WHERE id = '{}'; UPDATE revision SET value = value + 1",
        &expiring.key[3..15]
    ));
    eventually("the key has expired", async || expiring.post().send().await.unwrap().status() == 401).await;
    postgres.stop();
    server.wait_for_log("The database does not answer").await;
    postgres.start().await;
    eventually("calls work again", async || {
        reply(client.post().body(message("tools/call", json!({ "name": "ping" })))).await["result"]["isError"] == false
    })
    .await;

    platform.set_answering(true);
    for mut events in replies {
        assert_contains!(events.next().await.unwrap()["result"]["structuredContent"], "cache");
    }
}

#[tokio::test]
async fn idle_streams_of_many_tenants_leave_half_of_the_connections_for_calls() {
    let home = Home::with_only(&["ping"]).await;
    // As with the defaults, 16 tenants' shares add up to all the connections.
    let (connections, share) = if is_stress() { (4096, 256) } else { (64, 4) };
    home.set("MORTISE_SERVER_MAX_CONNECTIONS", &connections.to_string());
    home.set("MORTISE_TENANT_STREAMS", &share.to_string());
    let server = home.serve().await;
    let (mut open, mut refused) = (Vec::new(), 0);
    for tenant in 0..16 {
        let client = server.client(&home.tenant(&format!("t{tenant}")).await);
        for _ in 0..share {
            let session = Session::of_revision(client.clone(), "2025-11-25").await;
            let response = session.http(Method::GET).send().await.unwrap();
            match response.status().as_u16() {
                200 => open.push(response),
                status => refused += usize::from(status == 429),
            }
        }
    }
    assert_eq!((open.len(), refused), (connections / 2, connections / 2));
    assert_eq!(server.client(&home.key("default").await).call("ping", json!({})).await.value()["ok"], true);
    for path in ["healthz", "readyz"] {
        assert_eq!(http().get(format!("{}/{path}", server.origin)).send().await.unwrap().status(), 200);
    }
}

#[tokio::test]
async fn a_session_keeps_none_of_its_results() {
    let home = home().await;
    let server = home.serve().await;
    let session = Session::of_revision(server.client(&home.key("default").await), "2025-11-25").await;
    let resident_after = async |calls: usize| {
        for _ in 0..calls {
            let call = session.request("tools/call", json!({ "name": "flood", "arguments": { "bytes": 1 << 20 } }));
            assert!(call.send().await.unwrap().bytes().await.unwrap().len() > 1 << 20);
        }
        let status = std::fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap();
        status.split_whitespace().skip_while(|word| *word != "VmRSS:").nth(1).unwrap().parse::<i64>().unwrap() >> 10
    };
    let (before, after) = (resident_after(20).await, resident_after(200).await);
    assert!(after - before < 64, "{before} MiB, then {after} MiB");
}

#[tokio::test]
async fn a_long_list_has_pages_whose_cursors_survive_a_reload() {
    let home = Home::with_only(&[]).await;
    home.install("snippets");
    let document = |numbers: std::ops::Range<u32>| {
        Value::from_iter(numbers.map(|number| (format!("t{number:04}"), "{name}"))).to_string()
    };
    write(home.plugins().join("many.snippets.json"), document(0..2500));
    let server = home.serve().await;
    let client = server.client(&home.key("default").await);
    let first = client.request("tools/list", json!({})).await["result"].take();
    assert_eq!(first["tools"].as_array().unwrap().len(), 2000);

    // The last tool of the first page goes too, and what is left is of an ordinary size.
    write(home.plugins().join("many.snippets.json"), document(2000..2501));
    eventually("it is loaded", async || client.tools().await.len() == 501).await;
    assert_eq!(client.request("tools/list", json!({})).await["result"].get("nextCursor"), None);
    let next = json!({ "cursor": first["nextCursor"] });
    let second = home.stdio(&[]).await.request("tools/list", next.clone()).await["result"].take();
    assert_eq!((&second["tools"][0]["name"], second.get("nextCursor")), (&json!("many_t2000"), None));
    for (list, params) in [("prompts/list", next), ("tools/list", json!({ "cursor": "made up" }))] {
        let response = client.post().body(message(list, params)).send().await.unwrap();
        assert_eq!(messages(response).await[0]["error"]["code"], -32602);
    }
}

#[tokio::test]
async fn a_key_that_is_revoked_during_a_call_gets_a_refusal_and_another_its_result() {
    let site = Site::on_sqlite().await;
    let platform = Platform::behind(&site.home).await;
    connect(&site.home, "default").await;
    let (server, kept) = site.serve().await;
    let revoked = server.client(&site.home.key("default").await);
    platform.set_answering(false);
    let revoke = async {
        eventually("both wait", async || platform.requests().len() == 2).await;
        site.home.run(&["key", "revoke", &revoked.key]).await;
        eventually("the host knows", async || revoked.open_session().await.is_err()).await;
        platform.set_answering(true);
    };
    let (refusal, result, ()) = tokio::join!(totals(&revoked, 1), totals(&kept, 2), revoke);
    assert_eq!((&refusal.error()["error"], result.is_error()), (&json!("unauthorized"), false));
}
