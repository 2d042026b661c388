//! The host's `process` import, through `ts_checker`.

use mortise_tests::{Home, Reply, assert_contains, eventually, write};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use super::Project;

/// A home in which `sh` may run, with this much time.
async fn with_shell(timeout: &str) -> Home {
    let home = Home::new().await;
    let grant =
        format!("allow = {{ workspace = 'read', commands = ['sh ...', 'true'] }}\nlimits.timeout = '{timeout}'");
    home.write_grant("ts_checker", &grant);
    home
}

fn only_lint(command: &str) -> Value {
    json!({ "lint_command": command, "build_command": "true", "typecheck_command": "true", "test_command": "true" })
}

async fn lint(home: &Home, command: &str) -> Value {
    home.json(&["call", "ts_checker", &only_lint(command).to_string()]).await["lint"].take()
}

#[tokio::test]
async fn no_shell_reads_a_command() {
    let mut project = Project::new(&[("package.json", r#"{ "scripts": { "build": "true" } }"#)]).await;
    let arguments = json!({ "lint_command": "npm run build", "build_command": "npm run build; touch x" });
    let report = project.call("ts_checker", arguments).await.value();
    assert_eq!(report["lint"]["exitCode"], 0);
    assert_contains!(report["build"]["errors"], "Missing script", "build;");
    let chained = project.call("ts_checker", json!({ "lint_command": "npm run build && touch x" })).await.error();
    assert_contains!(chained["message"], "no shell reads it");
    assert!(!project.home.workspace().join("x").exists());
}

#[tokio::test]
async fn a_command_outside_the_grant_is_refused_with_the_way_to_allow_it() {
    let home = Home::new().await;
    let (arguments, file) = (only_lint("touch x").to_string(), home.workspace().join("x"));
    let refusal = home.fail(&["call", "ts_checker", &arguments]).await;
    assert_contains!(refusal, "denied", "mortise plugin grant ts_checker --command 'touch x'");
    assert!(!file.exists());
    home.run(&["plugin", "grant", "ts_checker", "--command", "touch x", "--command", "true"]).await;
    assert_eq!(home.json(&["call", "ts_checker", &arguments]).await["ok"], true);
    assert!(file.exists());
}

#[tokio::test]
async fn a_remote_caller_runs_commands_only_once_that_is_granted() {
    let home = with_shell("5m").await;
    home.run(&["tenant", "set", "default", "--workspace", "."]).await;
    let call = async || {
        let server = home.serve().await;
        server.client(&home.key("default").await).call("ts_checker", only_lint("true")).await
    };
    assert_contains!(call().await.error()["message"], "--remote-commands");
    home.run(&["plugin", "grant", "ts_checker", "--remote-commands"]).await;
    assert_eq!(call().await.value()["ok"], true);
}

#[tokio::test]
async fn commands_start_only_inside_the_workspace() {
    let home = with_shell("5m").await;
    std::fs::create_dir(home.beside("workspace-2")).unwrap();
    std::os::unix::fs::symlink("../workspace-2", home.workspace().join("link")).unwrap();
    for folder in ["..", "link", "missing", home.beside("workspace-2").to_str().unwrap()] {
        let arguments = json!({ "project_root": folder, "lint_command": "true" }).to_string();
        assert_contains!(home.fail(&["call", "ts_checker", &arguments]).await, "not a folder inside the workspace");
    }
}

#[tokio::test]
async fn a_command_gets_only_listed_and_granted_variables() {
    let home = with_shell("5m").await;
    home.set("NPM_TOKEN", "secret");
    let print = r#"sh -c 'echo "${PATH:+path},$MORTISE_HOME,$NPM_TOKEN"; exit 3'"#;
    assert_eq!(lint(&home, print).await["errors"], json!(["path,,", "The command exited with code 3."]));
    home.run(&["plugin", "grant", "ts_checker", "--env", "NPM_TOKEN"]).await;
    assert_eq!(lint(&home, print).await["errors"][0], "path,,secret");
}

#[tokio::test]
async fn a_flood_keeps_its_ends_and_a_signal_is_a_failure() {
    let home = with_shell("5m").await;
    let script =
        "echo a.ts:1:1: error: first; yes $(printf %0999d 0) | head -n 5000; echo a.ts:2:1: error: last; kill -9 $$";
    let found = lint(&home, &format!("sh -c '{script}'")).await;
    assert_eq!(found["errors"], json!(["a.ts:1:1: error: first", "a.ts:2:1: error: last"]));
    assert_eq!(found["exitCode"], 137);
    assert_contains!(found["warnings"], "too long");
}

#[tokio::test]
async fn the_whole_group_ends_with_its_command_a_cancellation_or_the_time_limit() {
    for (ending, timeout) in [("exit", "5m"), ("cancelled", "5m"), ("timeout", "3s")] {
        let home = with_shell(timeout).await;
        // A grandchild holds this pipe open for as long as it lives.
        let fifo = home.workspace().join("alive");
        assert!(std::process::Command::new("mkfifo").arg(&fifo).status().unwrap().success());
        let mut alive = tokio::net::unix::pipe::OpenOptions::new().open_receiver(&fifo).unwrap();
        let last = if ending == "exit" { "exit" } else { "wait" };
        write(home.workspace().join("run.sh"), format!("exec 3>alive; sleep 900 & touch started; {last}"));

        let mut host = home.stdio(&[]).await;
        let id = host.send("tools/call", json!({ "name": "ts_checker", "arguments": only_lint("sh run.sh") })).await;
        eventually("the command starts", async || home.workspace().join("started").exists()).await;
        match ending {
            "cancelled" => host.notify("notifications/cancelled", json!({ "requestId": id })).await,
            "timeout" => assert_eq!(Reply(host.reply_to(id).await).error()["error"], "timeout"),
            _ => assert_eq!(Reply(host.reply_to(id).await).value()["ok"], true),
        }
        tokio::time::timeout(mortise_tests::PATIENCE, alive.read_to_end(&mut Vec::new())).await.expect(ending).unwrap();
    }
}
