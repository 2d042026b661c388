//! Questions, and the state that travels with them.

use serde_json::{Value, json};

use super::{current, home, reply};
use crate::code::person::{Pipe, allow};

const TOOL: &str = "test_input_required_result_request_state";

#[tokio::test]
async fn state_is_unreadable_and_opens_only_for_its_own_call_on_any_host_of_the_home() {
    let home = home().await;
    let (first, second, key) = (home.serve().await, home.serve().await, home.key("default").await);
    let asked = reply(current(&first.client(&key), "tools/call", json!({ "name": TOOL }))).await["result"].take();
    assert_eq!(asked["inputRequests"]["confirm"]["params"]["requestedSchema"]["required"], json!(["ok"]));
    // The plugin's state, and that in base64 at each offset.
    assert!(
        ["state-ok", "c3RhdGUtb2", "N0YXRlLW9r", "zdGF0ZS1va"].iter().all(|form| !asked.to_string().contains(form))
    );

    let answer = async |key: &str, tool: &str, state: &Value| {
        let answers = json!({ "confirm": { "action": "accept", "content": { "ok": true } } });
        reply(current(
            &second.client(key),
            "tools/call",
            json!({ "name": tool, "inputResponses": answers, "requestState": state }),
        ))
        .await
    };
    let state = &asked["requestState"];
    assert_eq!(answer(&key, TOOL, state).await["result"]["content"][0]["text"], "state-ok: true");
    let refused = [
        answer(&home.key("default").await, TOOL, state).await,
        answer(&home.tenant("other").await, TOOL, state).await,
        answer(&key, "test_input_required_result_tampered_state", state).await,
        answer(&key, TOOL, &json!(state.as_str().unwrap()[4..])).await,
    ];
    assert!(refused.iter().all(|reply| reply["error"]["code"] == -32602), "{refused:?}");
}

#[tokio::test]
async fn state_is_bound_to_the_arguments() {
    let home = home().await;
    let (server, key) = (home.serve().await, home.key("default").await);
    let call = async |text, state: Option<&Value>| {
        let mut params = json!({ "name": "test_elicitation", "arguments": { "message": text } });
        state.into_iter().for_each(|state| params["requestState"] = state.clone());
        reply(current(&server.client(&key), "tools/call", params)).await
    };
    let state = call("one", None).await["result"]["requestState"].take();
    assert_eq!(call("one", Some(&state)).await["result"]["resultType"], "input_required");
    assert_eq!(call("two", Some(&state)).await["error"]["data"]["error"], "invalid_state");
}

#[tokio::test]
async fn state_that_holds_an_operators_yes_serves_only_once() {
    let home = home().await;
    home.write_grant("conformance", &format!("needs_approval = ['{TOOL}']"));
    let (pipe, server) = (Pipe::new(&home), home.serve().await);
    let client = server.client(&home.key("default").await);
    let (asked, ()) = tokio::join!(reply(current(&client, "tools/call", json!({ "name": TOOL }))), async {
        pipe.answer(&allow(&pipe.take().await["input"])).await;
    });
    let answers = json!({ "confirm": { "action": "accept", "content": { "ok": true } } });
    let params = json!({ "name": TOOL, "inputResponses": answers, "requestState": asked["result"]["requestState"] });
    let finish = async || reply(current(&client, "tools/call", params.clone())).await;
    assert_eq!(finish().await["result"]["content"][0]["text"], "state-ok: true");
    assert_eq!(finish().await["error"]["data"]["error"], "invalid_state");
}

#[tokio::test]
async fn a_question_that_the_client_cannot_answer_is_a_protocol_error() {
    let home = home().await;
    let (server, key) = (home.serve().await, home.key("default").await);
    let error = reply(current(&server.client(&key), "tools/call", json!({ "name": "test_missing_capability" }))).await
        ["error"]
        .take();
    assert_eq!((&error["code"], &error["data"]["requiredCapabilities"]), (&json!(-32021), &json!({ "sampling": {} })));
    assert_eq!(server.client(&key).call(TOOL, json!({})).await.0["error"]["code"], -32021);
    assert_eq!(home.stdio(&[]).await.call(TOOL, json!({})).await.0["error"]["code"], -32021);
}

#[tokio::test]
async fn for_an_older_client_the_host_asks_a_bounded_number_of_times() {
    let home = home().await;
    let mut stdio = mortise_tests::Stdio::start(home.command(&["stdio"]));
    stdio.initialize(json!({ "elicitation": {} })).await;
    stdio.send("tools/call", json!({ "name": "nag" })).await;
    let mut questions = 0;
    let last = loop {
        let message = stdio.receive().await;
        if message["method"] != "elicitation/create" {
            break mortise_tests::Reply(message);
        }
        questions += 1;
        let answer = json!({ "jsonrpc": "2.0", "id": message["id"], "result": { "action": "accept", "content": { "name": "x" } } });
        stdio.write_line(&answer.to_string()).await;
    };
    assert_eq!((questions, &last.error()["error"]), (16, &json!("too_many_rounds")));
}
