//! When the console counts as somebody to ask.

use mortise_tests::{Client, eventually};

use super::*;

async fn guarded(timeout: &str) -> (Console, Client) {
    let home = crate::host::Probed::home().await;
    home.write_grant("probe", "needs_approval = ['echo']");
    home.set("MORTISE_APPROVAL_TIMEOUT", timeout);
    let console = Console::over(home).await;
    let client = console.server.client(&console.home.key("default").await);
    (console, client)
}

pub async fn waiting_id(console: &Console) -> String {
    let mark = r#"name="question" value=""#;
    eventually("a call waits", async || console.page("/approvals").await.contains(mark)).await;
    word_after(&console.page("/approvals").await, mark)
}

#[tokio::test]
async fn a_session_with_no_open_page_is_nobody_to_ask() {
    let (console, client) = guarded("1h").await;
    console.page("/approvals").await;
    assert_contains!(client.call("echo", json!({})).await.error(), "not_approved", "Approvals page is closed");
}

#[tokio::test]
async fn a_yes_counts_once_and_the_log_says_whose_it_was() {
    let (console, client) = guarded("1h").await;
    let _page = console.get("/approvals/changes").send().await.unwrap();
    let say_yes_twice = async {
        let id = waiting_id(&console).await;
        for verdict in ["Allowed the call of echo", "no longer waits"] {
            console.submit("/approvals", &[("question", &id), ("allow", "true")]).await;
            assert_contains!(console.page("/approvals").await, verdict);
        }
    };
    let (reply, ()) = tokio::join!(client.call("echo", json!({ "n": 7 })), say_yes_twice);
    assert_eq!(reply.value()["n"], 7);
    let (answered, decided) = (console.events("approval.answered").await, console.events("approval.decided").await);
    assert_eq!((answered.len(), &answered[0]["requestId"]), (1, &decided[0]["requestId"]));
    assert_eq!(answered[0]["keyId"], console.key_id());
    assert_eq!(decided[0]["metadata"], json!({ "decision": "allow", "channel": "console" }));
}

#[tokio::test]
async fn closing_the_page_turns_away_the_calls_that_wait() {
    let (console, client) = guarded("1h").await;
    let page = console.get("/approvals/changes").send().await.unwrap();
    let leave = async {
        waiting_id(&console).await;
        drop(page);
    };
    let (reply, ()) = tokio::join!(client.call("echo", json!({})), leave);
    assert_contains!(reply.error(), "Nobody is at the console any more");
    assert_contains!(console.page("/approvals").await, "No call is waiting");
}

#[tokio::test]
async fn silence_is_a_no() {
    let (console, client) = guarded("100ms").await;
    let _page = console.get("/approvals/changes").send().await.unwrap();
    assert_contains!(client.call("echo", json!({})).await.error(), "Nobody answered in 100ms");
}

#[tokio::test]
async fn a_yes_runs_nothing_for_a_key_that_was_revoked_meanwhile() {
    let (console, client) = guarded("1h").await;
    let _page = console.get("/approvals/changes").send().await.unwrap();
    let revoke_and_allow = async {
        let id = waiting_id(&console).await;
        console.home.run(&["key", "revoke", &client.key]).await;
        console.submit("/approvals", &[("question", &id), ("allow", "true")]).await;
    };
    let (reply, ()) = tokio::join!(client.call("echo", json!({ "n": 7 })), revoke_and_allow);
    assert_eq!(reply.error()["error"], "unauthorized");
}
