//! A tool that the grant file makes wait for a yes.

use mortise_tests::{Home, Reply, Stdio, assert_contains};
use serde_json::json;

use super::person::{Pipe, Terminal, allow, decisions, deny};

async fn guarded_ping() -> Home {
    let home = Home::new().await;
    home.write_grant("ping", "needs_approval = ['p*']");
    home
}

async fn ping(host: &mut Stdio) -> u64 {
    host.send("tools/call", json!({ "name": "ping", "arguments": {} })).await
}

#[tokio::test]
async fn it_runs_after_a_yes_at_the_terminal_and_asks_again_next_time() {
    let home = guarded_ping().await;
    let (mut terminal, mut host) = Terminal::with_host(&home).await;
    let id = ping(&mut host).await;
    assert_contains!(terminal.answer("y\r").await, "tenant default", "Tool: ping");
    assert_eq!(Reply(host.reply_to(id).await).value()["ok"], true);
    let id = ping(&mut host).await;
    terminal.answer("n\r").await;
    assert_eq!(Reply(host.reply_to(id).await).error()["error"], "not_approved");
    assert_eq!(decisions(&home).await, ["allow by terminal", "deny by terminal"]);
    let events = Vec::from_iter(home.audit().await.into_iter().map(|row| row["event"].clone()));
    assert_eq!(events, ["mcp.tool_called", "mcp.tool_failed"]);
}

#[tokio::test]
async fn a_remote_call_waits_for_a_yes_to_its_own_arguments() {
    let home = guarded_ping().await;
    let pipe = Pipe::new(&home);
    let server = home.serve().await;
    let client = server.client(&home.key("default").await);
    for (answer, runs) in [(allow(&json!({})), true), (allow(&json!({ "other": 1 })), false), (deny("No."), false)] {
        let (reply, ()) = tokio::join!(client.call("ping", json!({})), async {
            assert_eq!(pipe.take().await, json!({ "tool_name": "ping", "input": {} }));
            pipe.answer(&answer).await;
        });
        assert_eq!(!reply.is_error(), runs, "{reply:?}");
    }
}

#[tokio::test]
async fn auto_yes_does_not_stand_in_for_a_person() {
    let home = guarded_ping().await;
    home.set("PERCLST_PERMISSION_AUTO_YES", "1");
    assert_contains!(home.fail(&["call", "ping"]).await, "not_approved", "Nobody could be asked");
    assert_eq!(decisions(&home).await, ["deny by none"]);
}
