//! A server that is down, slow, restarted or sends nonsense.

use mortise_tests::free_port;

use super::*;

#[tokio::test]
async fn a_restarted_server_gets_a_new_handshake_and_the_call_once() {
    for (transport, status) in [("http", "404"), ("http", "400"), ("sse", "404")] {
        let port = free_port().to_string();
        let flags = ["--port", &port, "--lost", status];
        let mut up = Scripted::not_added(transport, &flags).await;
        up.add("up", &[], "").await;
        let (_server, client) = up.serve().await;
        assert_eq!(client.call("up_search", json!({})).await.value(), "found");
        up.remote.take().unwrap().kill().await;
        up.start(transport, &flags).await;
        let handshakes = up.count("initialize");
        assert_eq!(client.call("up_echo", json!({ "text": "again" })).await.value(), "again", "{transport} {status}");
        assert_eq!((up.count("initialize"), up.count("tools/call echo")), (handshakes + 1, 1), "{transport} {status}");
    }
}

#[tokio::test]
async fn a_call_that_may_have_run_is_not_sent_again_and_the_other_plugins_serve_on() {
    for transport in TRANSPORTS {
        let mut up = Scripted::added(transport, &[]).await;
        let (_server, client) = up.serve().await;
        let error = client.call("up_exit", json!({})).await.error();
        assert_contains!(error["message"], "The server up ", "may have taken effect");
        assert_eq!(up.count("tools/call exit"), 1, "{transport}");

        match up.remote.take() {
            None => assert_eq!(client.call("up_search", json!({})).await.value(), "found"),
            Some(server) => {
                server.end().await;
                assert_contains!(
                    client.call("up_search", json!({})).await.error()["message"],
                    "The server up did not answer"
                );
            }
        }
        assert!(client.tools().await.contains(&"up_search".to_owned()));
        assert_eq!(client.call("ping", json!({})).await.value()["ok"], true);
    }
}

#[tokio::test]
async fn a_server_that_hangs_takes_no_sandbox_and_only_half_of_its_tenants_places() {
    let up = Scripted::added("http", &[]).await;
    up.extend_grant("[limits]\ntimeout = '1h'");
    up.home.set("MORTISE_TENANT_CONCURRENCY", "1");
    up.home.set("MORTISE_TENANT_QUEUE", "3");
    let mut stdio = up.home.stdio(&[]).await;
    let hanging =
        [start_call(&mut stdio, "up_hang", json!({})).await, start_call(&mut stdio, "up_hang", json!({})).await];
    up.wait_for("tools/call hang", 2).await;
    assert_contains!(stdio.call("up_search", json!({})).await.error(), "overloaded", "The server up ");
    assert_eq!(stdio.call("ping", json!({})).await.value()["ok"], true);
    stdio.notify("notifications/cancelled", json!({ "requestId": hanging[0] })).await;
    up.wait_for("notifications/cancelled", 1).await;
    assert_eq!(stdio.call("up_search", json!({})).await.value(), "found");
}

#[tokio::test]
async fn a_slow_call_times_out_and_is_cancelled_at_the_server() {
    let time_out = async |transport| {
        let up = Scripted::added(transport, &[]).await;
        up.extend_grant("[limits]\ntimeout = '1s'");
        let (_server, client) = up.serve().await;
        // On a busy machine the time may run out before the call has left.
        eventually("the call reaches the server", async || {
            assert_contains!(
                client.call("up_hang", json!({})).await.error()["message"],
                "The server up did not answer in 1s"
            );
            up.count("tools/call hang") > 0
        })
        .await;
        up.wait_for("notifications/cancelled", 1).await;
    };
    futures::future::join_all(TRANSPORTS.map(time_out)).await;
}

#[tokio::test]
async fn a_reply_that_is_too_large_or_of_the_wrong_shape_costs_only_its_call() {
    for transport in TRANSPORTS {
        let up = Scripted::added(transport, &[]).await;
        up.extend_grant("[limits]\noutput = '100 kB'\nresponse = '400 kB'");
        let (_server, client) = up.serve().await;
        assert_eq!(client.call("up_huge", json!({ "bytes": 90_000 })).await.text().len(), 90_000);
        for (tool, bytes, code) in [
            ("up_huge", 110_000, "output_limit"),
            ("up_huge", 2_000_000, "response_limit"),
            ("up_nonsense", 0, "invalid_result"),
            ("up_wrong", 0, "invalid_result"),
        ] {
            let error = client.call(tool, json!({ "bytes": bytes })).await.error();
            assert_eq!(error["error"], code, "{transport} {error}");
            assert_contains!(error["message"], " up ");
            assert_eq!(client.call("up_search", json!({})).await.value(), "found", "{transport} {code}");
        }
    }
}

#[tokio::test]
async fn a_web_page_in_place_of_a_reply_is_named_as_that() {
    let up = Scripted::added("http", &[]).await;
    let (_server, client) = up.serve().await;
    assert_eq!(client.call("up_search", json!({})).await.value(), "found");
    up.put("garbage", "");
    assert_contains!(client.call("up_search", json!({})).await.error()["message"], "The server up sent", "text/html");
    assert_contains!(up.try_to_add("other", &["--yes"], "").await.stderr, "text/html");
    up.take_away("garbage");
    assert_eq!(client.call("up_search", json!({})).await.value(), "found");
}
