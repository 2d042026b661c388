//! What passes between a client and a server: results, logs and questions.

use super::*;
use crate::mcp::{Events, current, reply};

/// A call of `up_log` by a client that wants the log's lines.
fn log(client: &Client, text: &str) -> reqwest::RequestBuilder {
    let meta = json!({ "io.modelcontextprotocol/logLevel": "info" });
    current(client, "tools/call", json!({ "name": "up_log", "arguments": { "text": text }, "_meta": meta }))
}

#[tokio::test]
async fn results_arrive_as_the_server_meant_them() {
    for transport in TRANSPORTS {
        let up = Scripted::added(transport, &[]).await;
        let (_server, client) = up.serve().await;
        assert_eq!(client.tool("up_data").await["outputSchema"]["required"], json!(["n"]));
        assert_eq!(client.call("up_data", json!({})).await.result()["structuredContent"], json!({ "n": 1 }));
        let broken = client.call("up_broken", json!({})).await;
        assert_eq!((broken.is_error(), broken.text()), (true, "It broke."));
        assert_eq!(client.call("up_echo", json!({ "text": "5 €" })).await.value(), "5 €");
    }
}

#[tokio::test]
async fn two_calls_that_log_at_once_each_reach_their_own_caller() {
    for transport in TRANSPORTS {
        let up = Scripted::added(transport, &[]).await;
        let (_server, client) = up.serve().await;
        let mut first = Events::open(log(&client, "one")).await;
        assert_eq!(first.next().await.unwrap()["params"]["data"], "one");
        let second = tokio::spawn(log(&client, "two").send());
        // Only over streamable HTTP can the second run before the first has ended.
        match transport {
            "http" => up.wait_for("tools/call log", 2).await,
            _ => eventually("both have started", async || up.home.audit().await.len() == 2).await,
        }
        up.put("go", "");
        assert_eq!(first.next().await.unwrap()["params"]["data"], "one");
        assert_eq!(first.next().await.unwrap()["result"]["content"][0]["text"], "one");
        let second = mortise_tests::messages(second.await.unwrap().unwrap()).await;
        assert_eq!(Vec::from_iter(second.iter().filter_map(|message| message["params"]["data"].as_str())), ["two"; 2]);
    }
}

#[tokio::test]
async fn one_clients_calls_to_a_child_overlap_and_with_parallel_so_do_two_clients() {
    let up = Scripted::added("stdio", &[]).await;
    up.add("fast", &["--parallel"], "").await;
    let mut stdio = older_client(&up.home, json!({ "elicitation": {} })).await;
    start_call(&mut stdio, "up_hang", json!({})).await;
    up.wait_for("tools/call hang", 1).await;
    assert_eq!(stdio.call("up_search", json!({})).await.value(), "found");

    let (_server, client) = up.serve().await;
    let _hanging = tokio::spawn(current(&client, "tools/call", json!({ "name": "fast_hang" })).send());
    up.wait_for("tools/call hang", 2).await;
    let asking = json!({ "name": "fast_ask", "arguments": { "method": "elicitation/create", "text": "Who?" } });
    assert_contains!(reply(current(&client, "tools/call", asking)).await["result"], "no one caller");
}

#[tokio::test]
async fn a_current_client_answers_an_older_servers_question_by_calling_again() {
    for transport in TRANSPORTS {
        let up = Scripted::added(transport, &[]).await;
        let (server, client) = up.serve().await;
        let mut params = json!({ "name": "up_ask", "arguments": { "method": "elicitation/create", "text": "Who?" } });
        let asked = reply(current(&client, "tools/call", params.clone())).await["result"].take();
        assert_eq!(asked["inputRequests"]["question"]["params"]["message"], "Who?", "{asked}");
        params["requestState"] = asked["requestState"].clone();
        params["inputResponses"] = json!({ "question": accept("Ada") });

        let other = server.client(&up.home.key("default").await);
        assert_eq!(
            reply(current(&other, "tools/call", params.clone())).await["error"]["data"]["error"],
            "invalid_state"
        );
        assert_contains!(reply(current(&client, "tools/call", params.clone())).await["result"]["content"], "Ada");
        assert_eq!(
            reply(current(&client, "tools/call", params.clone())).await["error"]["data"]["error"],
            "invalid_state"
        );
        assert_eq!(up.count("tools/call ask"), 1);
        // The server hears of a client that cannot be asked, and ends the call as it sees fit.
        assert_contains!(client.call("up_ask", params["arguments"].take()).await.text(), "has not declared");
    }
}

#[tokio::test]
async fn a_client_that_cancels_while_it_is_asked_cancels_the_servers_call() {
    let up = Scripted::added("stdio", &[]).await;
    let mut stdio = older_client(&up.home, json!({ "elicitation": {} })).await;
    let id = start_call(&mut stdio, "up_ask", json!({ "method": "elicitation/create", "text": "Who?" })).await;
    stdio.wait_for(|message| message["method"] == "elicitation/create").await;
    stdio.notify("notifications/cancelled", json!({ "requestId": id })).await;
    up.wait_for("notifications/cancelled", 1).await;
}

#[tokio::test]
async fn sampling_and_roots_each_need_a_grant_and_the_operator_cannot_be_asked() {
    let up = Scripted::added("stdio", &[]).await;
    let sampled = json!({ "role": "assistant", "model": "m", "content": { "type": "text", "text": "Paris" } });
    let roots = json!({ "roots": [{ "uri": "file:///Paris" }] });
    for (method, option, result) in
        [("sampling/createMessage", "--sampling", sampled), ("roots/list", "--roots", roots)]
    {
        let capabilities = json!({ "sampling": {}, "roots": {} });
        let mut stdio = older_client(&up.home, capabilities.clone()).await;
        assert_contains!(
            stdio.call("up_ask", json!({ "method": method })).await.text(),
            format!("plugin grant up {option}")
        );
        assert_contains!(stdio.call("up_ask", json!({ "method": "approval" })).await.text(), "MCP does not have");

        up.home.run(&["plugin", "grant", "up", option]).await;
        let mut stdio = older_client(&up.home, capabilities).await;
        let id = start_call(&mut stdio, "up_ask", json!({ "method": method })).await;
        answer(&mut stdio, method, result).await;
        assert_contains!(stdio.reply_to(id).await["result"], "Paris");
    }
}

fn ask_for_a_name() -> Value {
    json!({ "name": "up_ask", "arguments": { "method": "elicitation/create", "text": "Who?" } })
}

#[tokio::test]
async fn what_a_cancelled_call_still_sends_reaches_no_other_client() {
    let up = Scripted::added("stdio", &[]).await;
    let (_server, client) = up.serve().await;
    let mut first = Events::open(log(&client, "private")).await;
    assert_eq!(first.next().await.unwrap()["params"]["data"], "private");
    drop(first);
    up.wait_for("notifications/cancelled", 1).await;

    assert_contains!(reply(current(&client, "tools/call", ask_for_a_name())).await["result"], "no one caller");
    let second = tokio::spawn(log(&client, "own").send());
    up.wait_for("tools/call log", 2).await;
    up.put("go", "");
    let second = mortise_tests::messages(second.await.unwrap().unwrap()).await;
    assert!(!json!(second).to_string().contains("private"), "{second:?}");
}

#[tokio::test]
async fn an_open_question_does_not_hold_up_a_caller_that_takes_none() {
    let up = Scripted::added("stdio", &[]).await;
    let (_server, client) = up.serve().await;
    let asked = reply(current(&client, "tools/call", ask_for_a_name())).await;
    assert_eq!(asked["result"]["resultType"], "input_required");
    assert_eq!(client.call("up_search", json!({})).await.value(), "found");
}

#[tokio::test]
async fn a_flood_of_progress_leaves_room_for_a_question() {
    let up = Scripted::added("stdio", &[]).await;
    let (_server, client) = up.serve().await;
    let mut params = ask_for_a_name();
    params["arguments"]["progress"] = 10_000.into();
    assert_eq!(reply(current(&client, "tools/call", params)).await["result"]["resultType"], "input_required");
}

#[tokio::test]
async fn a_child_that_prints_its_requests_is_still_understood() {
    let up = Scripted::added("stdio", &[]).await;
    up.put("debug", "");
    let (_server, client) = up.serve().await;
    assert_eq!(client.call("up_search", json!({})).await.value(), "found");
}
