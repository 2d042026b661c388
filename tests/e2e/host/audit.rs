use mortise_tests::{assert_contains, eventually};
use serde_json::{Value, json};

use super::Probed;

#[tokio::test]
async fn every_reply_has_its_row_though_the_host_is_killed_at_once() {
    let Probed { home, server, client } = Probed::with_grant("").await;
    let replies = futures::future::join_all((0..100).map(|_| client.call("ping", json!({})))).await;
    server.kill().await;
    let rows = home.audit().await;
    assert_eq!(rows.len(), replies.len());
    for pong in replies.iter().map(mortise_tests::Reply::value) {
        let row = rows.iter().find(|row| row["requestId"] == pong["requestId"]).unwrap();
        assert_eq!(
            [&row["event"], &row["tenant"], &row["tool"], &row["keyId"]],
            ["mcp.tool_called", "default", "ping", &client.key[3..15]]
        );
        assert!(row["durationMs"].is_number() && row["pluginDigest"].as_str().unwrap().starts_with("sha256:"));
    }
}

#[tokio::test]
async fn a_call_whose_connection_closes_is_stopped_and_has_one_row() {
    let Probed { home, server, client } = Probed::with_grant("limits.timeout = '1h'").await;
    let lone = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "spin" } });
    tokio::select! {
        reply = async { client.post().body(lone.to_string()).send().await?.text().await } => panic!("{reply:?}"),
        () = server.wait_for_log("spinning") => {}
    }
    eventually("the row is written", async || !home.audit().await.is_empty()).await;
    assert!(server.stop().await.success());
    let rows = home.audit().await;
    assert_eq!((rows.len(), &rows[0]["metadata"]["reason"]), (1, &json!("cancelled")));
}

#[tokio::test]
async fn free_text_is_recorded_as_a_keyed_digest() {
    let digests = async || {
        let home = Probed::home().await;
        for text in ["confidential", "confidential", "other"] {
            home.run(&["call", "echo", &json!({ "text": text }).to_string()]).await;
        }
        assert!(!json!(home.whole_audit().await).to_string().contains("confidential"));
        Vec::from_iter(home.audit().await.iter().map(|row| row["metadata"]["argumentsDigest"].to_string()))
    };
    let (here, elsewhere) = tokio::join!(digests(), digests());
    assert!(here[0] == here[1] && here[0] != here[2] && here[0] != elsewhere[0], "{here:?} {elsewhere:?}");
}

#[tokio::test]
async fn a_call_that_cannot_be_audited_has_no_result() {
    let Probed { home, client, server: _server } = Probed::with_grant("").await;
    home.sql("CREATE TRIGGER refuse BEFORE INSERT ON audit BEGIN SELECT RAISE(FAIL, 'refused'); END");
    let reply = client.call("ping", json!({})).await;
    assert_eq!(
        (&reply.error()["error"], &reply.result()["structuredContent"]),
        (&json!("audit_unavailable"), &Value::Null)
    );
    home.sql("DROP TRIGGER refuse");
    assert_eq!(client.call("ping", json!({})).await.value()["ok"], true);
    assert_eq!(home.audit().await.len(), 1);
}

#[tokio::test]
async fn stopping_waits_for_a_call_and_cuts_short_one_that_outlasts_its_patience() {
    for (patience, milliseconds, event) in [("1h", 1500, "mcp.tool_called"), ("1s", 3_600_000, "mcp.tool_failed")] {
        let home = Probed::home().await;
        home.set("MORTISE_SERVER_DRAIN_TIMEOUT", patience);
        let Probed { home, server, client } = Probed::serve(home).await;
        let stop = async {
            server.wait_for_log("sleeping").await;
            server.stop().await
        };
        let (reply, status) = tokio::join!(client.call("sleep", json!({ "milliseconds": milliseconds })), stop);
        assert!(status.success() && reply.is_error() == (event == "mcp.tool_failed"), "{reply:?}");
        assert_eq!(home.audit().await[0]["event"], event);
    }
}

#[tokio::test]
async fn the_list_is_filtered_by_tenant_tool_event_and_time() {
    let home = Probed::home().await;
    home.tenant("acme").await;
    home.run(&["call", "ping"]).await;
    home.run(&["call", "count", "--tenant", "acme"]).await;
    let count = async |flags: &[&str]| home.run(&[&["audit", "list"], flags].concat()).await.lines().count();
    assert_eq!(count(&["--event", "mcp"]).await, 2);
    assert_eq!(count(&["--tenant", "ACME"]).await, 3);
    assert_eq!(count(&["--tool", "ping", "--since", "1h"]).await, 1);
    assert_eq!(count(&["--until", "1h"]).await, 0);
    for event in ["tool_called", "mcp.*", "MCP.", "*_called"] {
        assert_eq!(count(&["--event", event]).await, 2, "{event}");
    }
    for (tool, rows) in [(" Ping", 1), ("*n*", 2), ("p_ng", 0), ("%", 0)] {
        assert_eq!(count(&["--tool", tool]).await, rows, "{tool}");
    }
    let day = &home.audit().await[0]["time"].as_str().unwrap()[..10].to_owned();
    assert_eq!(count(&["--tool", "ping", "--since", day, "--until", day]).await, 1);
    assert_contains!(home.fail(&["audit", "list", "--since", "1h", "--until", "2h"]).await, "after its end");
    assert_contains!(home.run(&["audit", "list", "--last", "1"]).await, "\tmcp.tool_called\tacme\tcount\t");
}

#[tokio::test]
async fn a_filter_reads_as_people_type_it() {
    let home = mortise_tests::Home::with_only(&[]).await;
    for change in ["add", "remove", "add", "remove"] {
        home.run(&["tenant", change, "acme"]).await;
    }
    let row = home.json(&["audit", "list", "--json", "--tenant", " Acme.2", "--event", "Tenant.Added "]).await;
    assert_eq!(row["tenant"], "acme.2");
    home.run(&["tenant", "add", "acme"]).await;
    for (typed, id) in [("acme", "acme.3"), ("acme.1", "acme")] {
        let row = home.json(&["audit", "list", "--json", "--tenant", typed, "--event", "added"]).await;
        assert_eq!(row["tenant"], id);
    }
    assert_contains!(home.said(&["audit", "list", "--tenant", "acme"]).await, "--tenant acme.1 or acme.2");
}
