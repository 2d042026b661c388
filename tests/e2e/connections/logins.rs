//! A refresh token that rotates is never lost, and `connection test` proves that a login still works.

use std::time::Duration;

use mortise_tests::assert_contains;
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::AsyncWriteExt;

use super::*;

/// Long enough for a process that does not wait for the token to end without it.
const TIME_TO_END: Duration = Duration::from_secs(1);
const TEST: [&str; 4] = ["connection", "test", "default", "scripted"];

async fn connected() -> (Home, Service) {
    let (home, service) = home_with_oauth().await;
    store(&home, &[], &service.oauth_login("a", "app")).await;
    home.set("MORTISE_SERVER_DRAIN_TIMEOUT", "1ms");
    (home, service)
}

async fn terminate(pid: u32) {
    kill_process(Pid::from_raw(pid.try_into().unwrap()).unwrap(), Signal::TERM).unwrap();
    tokio::time::sleep(TIME_TO_END).await;
}

#[tokio::test]
async fn a_token_that_rotates_while_the_host_stops_is_stored() {
    let (home, service) = connected().await;
    let server = home.serve().await;
    let client = server.client(&home.key("default").await);
    let params = json!({ "name": "look", "arguments": which_account() });
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    // Whether the caller still gets a reply does not matter here.
    let _ = service.hold("token", client.post().json(&call).send(), terminate(server.pid())).await;
    server.end().await;
    assert_eq!(account_read(&home, None).await, "a");
}

#[tokio::test]
async fn so_is_one_that_rotates_while_a_command_is_stopped() {
    let stop = async |arguments: &[&str]| {
        let (home, service) = connected().await;
        let mut command = home.command(arguments).spawn().unwrap();
        command.stdin.take().unwrap().write_all(br#"{"note":"changed"}"#).await.unwrap();
        let pid = command.id().unwrap();
        service.hold("token", command.wait(), terminate(pid)).await.unwrap();
        assert_eq!(account_read(&home, None).await, "a", "{arguments:?}");
    };
    let (arguments, update) = (which_account().to_string(), ["connect", "default", "scripted", "--update"]);
    let call = ["call", "look", &arguments];
    tokio::join!(stop(&call), stop(&TEST), stop(&update));
}

#[tokio::test]
async fn a_test_gets_one_new_access_token_for_each_login_and_so_finds_a_dead_refresh_token() {
    let (home, service) = connected().await;
    store(&home, &["--name", "b", "--login-of", "default"], &json!({ "account": "b" })).await;
    for refreshes in [1, 2] {
        home.run(&TEST).await;
        assert_eq!(service.requests("token").len(), refreshes);
    }
    service.revoke_refresh_token();
    assert_eq!(account_read(&home, None).await, "a");
    assert_contains!(home.fail(&TEST).await, "invalid_grant", "2 of 2");
}

#[tokio::test]
async fn a_test_tool_that_answers_with_is_error_fails_the_test_and_the_replacement() {
    let mut manifest = with_token(scripted::manifest());
    manifest["connection"]["test"]["arguments"] = json!({ "steps": [["answer_with_is_error"]] });
    let (home, _service) = scripted::home_with(&manifest).await;
    store(&home, &[], &fields("a", "a")).await;
    assert_contains!(home.fail(&TEST).await, "1 of 1");
    assert_eq!(home.whole_audit().await.pop().unwrap()["event"], "connection.test_failed");
    refusal(&home, &["--yes"], &fields("b", "b")).await;
    assert_eq!(account_read(&home, None).await, "a");
}
