//! The host's `process` import, through `ts_checker`.

use mortise_tests::{Home, Reply, assert_contains, eventually, node, write};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use super::Project;

/// A home in which `sh` may run, with this much time.
async fn with_shell(timeout: &str) -> Home {
    let home = Home::with_only(&["ts_checker"]).await;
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

/// Scripts that write their arguments to `ran.txt` in their package's folder.
const PACKAGE: &str = r#"{ "scripts": { "x": "echo >ran.txt", "test": "echo >ran.txt", "outer": "npm run x" } }"#;
/// Keeps npm from asking its registry for a newer npm.
const NPMRC: &str = "update-notifier=false";

/// A workspace with a package in `app` and none at its top, under the stock grant. There is another package beside
/// the workspace, and a third above it.
async fn with_packages() -> Project {
    let project = Project::new(&[("app/package.json", PACKAGE), ("app/.npmrc", NPMRC), ("app/src/index.js", "")]).await;
    project.write("../other/package.json", PACKAGE);
    project.write("../package.json", PACKAGE);
    project
}

/// Calls the tool with `command` as its lint. The packages have no scripts for the other steps, so those start nothing.
async fn lint_in(project: &mut Project, project_root: &str, command: &str) -> Reply {
    project.call("ts_checker", json!({ "project_root": project_root, "lint_command": command })).await
}

/// The arguments with which a script of the package in `folder` ran since the last look, if one did.
fn take_arguments(project: &Project, folder: &str) -> Option<String> {
    let file = project.home.workspace().join(folder).join("ran.txt");
    let arguments = std::fs::read_to_string(&file).ok()?;
    std::fs::remove_file(file).unwrap();
    Some(arguments.trim().to_owned())
}

#[tokio::test]
async fn the_stock_grant_runs_a_script_with_its_own_arguments() {
    let mut project = with_packages().await;
    for (project_root, command, arguments) in [
        ("app", "npm run x", ""),
        ("app", "npm test", ""),
        ("app", "npm run x -- --prefix ../../other", "--prefix ../../other"),
        ("app", "npm test -- --flag '$(touch y)'", "--flag $(touch y)"),
        ("app/src", "npm run outer", ""),
    ] {
        assert_eq!(lint_in(&mut project, project_root, command).await.value()["lint"]["exitCode"], 0, "{command}");
        assert_eq!(take_arguments(&project, "app").as_deref(), Some(arguments), "{command}");
    }
    assert_eq!(take_arguments(&project, "../other"), None);
}

#[tokio::test]
async fn the_stock_grant_has_the_script_forms_of_every_manager() {
    // Stand-ins come first on the `PATH`, so the test needs none of these managers installed.
    let home = Home::with_only(&["ts_checker"]).await;
    for manager in ["pnpm", "yarn", "bun"] {
        let program = home.beside("bin").join(manager);
        write(&program, format!("#!/bin/sh\necho {manager} \"$@\"; exit 3\n"));
        std::fs::set_permissions(program, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    }
    home.set("PATH", &format!("{}:{}", home.beside("bin").display(), std::env::var("PATH").unwrap()));
    write(home.workspace().join("package.json"), PACKAGE);
    for command in [
        "pnpm run x --flag",
        "pnpm test",
        "pnpm test -- --flag",
        "yarn run x --flag",
        "yarn test --flag",
        "bun run x --flag",
        "bun test",
        "bun test sum.test",
    ] {
        let report = home.json(&["call", "ts_checker", &json!({ "lint_command": command }).to_string()]).await;
        assert_eq!(report["lint"]["errors"][0], command);
    }
}

#[tokio::test]
async fn the_stock_grant_refuses_a_managers_options_and_says_what_to_write() {
    let mut project = with_packages().await;
    for (command, code, advice) in [
        ("npm run x --prefix ../../other", "denied", "`npm run x -- --prefix ../../other`"),
        ("npm run x --prefix=../../other -- a", "denied", "set project_root"),
        ("npm run --prefix=../../other x", "denied", "right after `npm run`"),
        ("npm run test --flag", "denied", "`npm run test -- --flag`"),
        ("npm test --prefix ../../other", "denied", "`npm test -- --prefix ../../other`"),
        ("pnpm run --dir=../../other x", "denied", "right after `pnpm run`"),
        ("pnpm test --dir ../../other", "denied", "`pnpm run test --dir ../../other`"),
        ("yarn run --cwd=../../other x", "denied", "right after `yarn run`"),
        ("yarn run x -- --use-yarnrc ../../other/.yarnrc", "invalid_arguments", "Leave it out"),
        ("bun run ../../other/index.js", "denied", "right after `bun run`"),
        ("bun test --cwd ../../other", "denied", "`bun run test --cwd ../../other`"),
        ("bun test -- --preload ../../other/index.js", "denied", "`bun run test --preload"),
        ("bun test ../../other", "denied", "`bun run test ../../other`"),
    ] {
        let error = lint_in(&mut project, "app", command).await.error();
        assert_eq!(error["error"], code, "{command}");
        assert_contains!(error["message"], advice);
    }
    assert_eq!([take_arguments(&project, "app"), take_arguments(&project, "../other")], [None, None]);
}

#[tokio::test]
async fn a_step_starts_nothing_but_a_script_of_a_package_in_the_workspace() {
    let mut project = with_packages().await;
    project.write("linked/index.js", "");
    std::os::unix::fs::symlink("../../package.json", project.home.workspace().join("linked/package.json")).unwrap();
    for (project_root, command, reason) in [
        ("app", "npm run env -- touch ran.txt", "Missing script"),
        ("app", "bun run touch ran.txt", "Missing script"),
        ("app", "yarn run tsc", "Missing script"),
        ("app", "npm run outer -- --prefix ../../other", "npm would read them"),
        (".", "npm run x", "There is no package.json"),
        ("linked", "npm run x", "cannot be read"),
    ] {
        let step = lint_in(&mut project, project_root, command).await.value()["lint"].take();
        assert_eq!(step["exitCode"], 1, "{command}");
        assert_contains!(step["errors"], reason);
    }
    for project_root in ["..", "../other"] {
        let error = lint_in(&mut project, project_root, "npm run x").await.error();
        assert_contains!(error["message"], "not a folder inside the workspace");
    }
    for folder in ["app", "linked", "..", "../other"] {
        assert_eq!(take_arguments(&project, folder), None, "{folder}");
    }
}

#[tokio::test]
async fn an_operator_can_still_grant_a_managers_option() {
    let home = Home::with_only(&["ts_checker"]).await;
    home.set("PATH", &format!("{}:{}", node().parent().unwrap().display(), std::env::var("PATH").unwrap()));
    write(home.workspace().join("app/package.json"), PACKAGE);
    write(home.workspace().join("app/.npmrc"), NPMRC);
    home.run(&["plugin", "grant", "ts_checker", "--command", "npm run x --prefix app", "--command", "true"]).await;
    assert_eq!(lint(&home, "npm run x --prefix app").await["exitCode"], 0);
    assert!(home.workspace().join("app/ran.txt").exists());
}

#[tokio::test]
async fn no_shell_reads_a_command() {
    let mut project =
        Project::new(&[("package.json", r#"{ "scripts": { "build": "true" } }"#), (".npmrc", NPMRC)]).await;
    let arguments = json!({ "lint_command": "npm run build", "build_command": "npm run build -- a; touch x" });
    let report = project.call("ts_checker", arguments).await.value();
    assert_eq!(report["lint"]["exitCode"], 0);
    assert_eq!(report["build"]["exitCode"], 0);
    let joined = project.call("ts_checker", json!({ "lint_command": "npm run build; touch x" })).await.error();
    assert_eq!(joined["error"], "denied");
    let chained = project.call("ts_checker", json!({ "lint_command": "npm run build && touch x" })).await.error();
    assert_contains!(chained["message"], "no shell reads it");
    assert!(!project.home.workspace().join("x").exists());
}

#[tokio::test]
async fn a_command_outside_the_grant_is_refused_with_the_way_to_allow_it() {
    let home = Home::with_only(&["ts_checker"]).await;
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
