use mortise_tests::{Reply, Stdio, assert_contains, eventually};
use serde_json::json;

use super::{home, message, with_meta};

#[tokio::test]
async fn a_bad_line_gets_an_error_and_the_next_its_answer() {
    let home = home().await;
    home.set("MORTISE_SERVER_MAX_BODY", "1 KiB");
    let mut stdio = home.stdio(&[]).await;
    for (line, code) in
        [("{oops", -32700), (r#"{"id":9}"#, -32600), (&"x".repeat(5000), -32600), (&"[".repeat(900), -32700)]
    {
        stdio.write_line(line).await;
        assert_eq!(stdio.receive().await["error"]["code"], code, "{line}");
        assert_eq!(stdio.call("ping", json!({})).await.value()["ok"], true);
    }
    stdio.write_line(&format!("\r\n\u{feff}{}\r", message("ping", json!({})))).await;
    assert_eq!(stdio.receive().await["result"], json!({}));
}

#[tokio::test]
async fn discover_and_then_initialize_are_both_answered() {
    let home = home().await;
    let mut stdio = Stdio::start(home.command(&["stdio"]));
    assert_contains!(
        stdio.request("server/discover", with_meta(json!({}))).await["result"]["supportedVersions"],
        "2026-07-28",
        "2025-11-25"
    );
    assert_eq!(stdio.initialize(json!({})).await["result"]["serverInfo"]["name"], "mortise");
    assert_eq!(stdio.call("ping", json!({})).await.value()["ok"], true);
}

#[tokio::test]
async fn what_a_guest_prints_goes_to_the_log() {
    let home = home().await;
    let mut stdio = home.stdio(&["--tools", "print"]).await;
    assert_eq!(stdio.tools().await, ["print"]);
    assert_eq!(stdio.call("print", json!({ "text": "chatter", "times": 2 })).await.value(), true);
    eventually("the log has it", async || stdio.log().matches("probe: chatter").count() == 2).await;
    assert!(stdio.others.is_empty());
}

#[tokio::test]
async fn a_call_still_running_at_the_end_of_input_is_answered_and_audited() {
    let home = home().await;
    let mut stdio = Stdio::start(home.command(&["stdio"]));
    // Longer than rmcp would wait.
    let id = stdio.send("tools/call", json!({ "name": "sleep", "arguments": { "milliseconds": 5500 } })).await;
    stdio.end_input();
    assert_eq!(Reply(stdio.reply_to(id).await).value(), true);
    assert!(stdio.close().await.success());
    assert_eq!(home.audit().await[0]["event"], "mcp.tool_called");
}

#[tokio::test]
async fn cancelling_ends_the_guest_and_the_command_that_it_started() {
    let home = home().await;
    home.write_grant("probe", "limits.timeout = '1h'\nallow = { workspace = 'read', commands = ['sh ...'] }");
    let (mut stdio, pid_file) = (home.stdio(&[]).await, home.workspace().join("pid"));
    let command = ["sh", "-c", "echo $$ > new && mv new pid && exec sleep 3600"];
    let id = stdio.send("tools/call", json!({ "name": "run", "arguments": { "command": command } })).await;
    eventually("the command runs", async || pid_file.exists()).await;
    let pid =
        rustix::process::Pid::from_raw(std::fs::read_to_string(pid_file).unwrap().trim().parse().unwrap()).unwrap();
    stdio.notify("notifications/cancelled", json!({ "requestId": id })).await;
    eventually("the command is gone", async || rustix::process::test_kill_process(pid).is_err()).await;
    assert!(stdio.close().await.success());
    assert_eq!(home.audit().await.pop().unwrap()["metadata"]["reason"], "cancelled");
}

#[tokio::test]
async fn a_removed_tenants_host_stops() {
    let home = home().await;
    home.run(&["tenant", "add", "acme"]).await;
    let mut stdio = home.stdio(&["--tenant", "acme"]).await;
    home.run(&["tenant", "remove", "acme"]).await;
    eventually("it says why", async || stdio.log().contains("the tenant acme was removed")).await;
    eventually("it ends, though its input is open", async || stdio.has_ended()).await;
}
