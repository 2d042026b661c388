//! A tool that the grant file makes wait for a yes.

use mortise_tests::{Home, Reply, Stdio, assert_contains};
use serde_json::json;
use tokio::task::JoinSet;

use super::person::{Pipe, Terminal, allow, decisions, deny};
use crate::scripted::{self, GRANT, take_steps, url};

async fn guarded_ping() -> Home {
    let home = Home::with_only(&["ping"]).await;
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
            assert_eq!(pipe.take_without_id().await, json!({ "tool_name": "ping", "input": {} }));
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

#[tokio::test]
async fn after_the_wait_a_caller_that_has_lost_its_access_runs_nothing() {
    let (home, service) = scripted::home_with(&scripted::manifest()).await;
    home.write_grant("scripted", &format!("needs_approval = ['act']\n{GRANT}"));
    let (pipe, server) = (Pipe::new(&home), home.serve().await);
    for tenant in ["revoked", "expired", "removed", "unchanged"] {
        let client = server.client(&home.tenant(tenant).await);
        let (reply, ()) = tokio::join!(take_steps(&client, "act", json!([["send", "POST", url(tenant)]])), async {
            let question = pipe.take().await;
            match tenant {
                "revoked" => drop(home.run(&["key", "revoke", &client.key]).await),
                "expired" => home.sql("UPDATE api_keys SET expires_at = 1; UPDATE revision SET value = value + 1"),
                "removed" => drop(home.run(&["tenant", "remove", tenant]).await),
                _ => {}
            }
            pipe.answer(&allow(&question["input"])).await;
        });
        let outcome = (reply.is_error().then(|| reply.error()["error"].take()), service.requests(tenant).len());
        assert_eq!(
            outcome,
            if tenant == "unchanged" { (None, 1) } else { (Some(json!("unauthorized")), 0) },
            "{tenant}"
        );
    }
}

#[tokio::test]
async fn each_tenant_has_its_own_waiting_places_and_tenants_take_turns() {
    let (home, _service) = scripted::home_with(&scripted::manifest()).await;
    home.write_grant("scripted", "needs_approval = ['act']");
    home.set("MORTISE_APPROVAL_TIMEOUT", "1h");
    let (pipe, server) = (Pipe::new(&home), home.serve().await);

    let mut waiting = Vec::new();
    for tenant in ["first", "second"] {
        let (client, mut calls) = (server.client(&home.tenant(tenant).await), JoinSet::new());
        for client in vec![client; 33] {
            calls.spawn(async move { client.call("act", json!({ "tenant": tenant })).await });
        }
        // Once one is turned away, the other 32 wait.
        assert_contains!(calls.join_next().await.unwrap().unwrap().error(), "Too many questions");
        waiting.push(calls);
    }

    let mut askers = Vec::new();
    for _ in 0..6 {
        askers.push(pipe.take().await["input"]["tenant"].take());
        pipe.answer(&deny("No.")).await;
    }
    // The first question was open before the second tenant came, and the next may have been chosen by then.
    assert!(askers[1..].windows(2).all(|pair| pair[0] != pair[1]), "{askers:?}");
}
