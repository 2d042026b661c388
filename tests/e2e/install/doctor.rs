//! `mortise doctor`.

use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::PermissionsExt;

use mortise_tests::{Home, assert_contains, write};
use serde_json::{Value, json};

use super::{build, digest, manifest, version};

/// The exit code, and each finding that is not `ok` as its level and its text.
async fn examine(home: &Home) -> (i32, Vec<String>) {
    let output = home.pipe(&["doctor", "--json"], "").await;
    let findings: Vec<Value> = serde_json::from_str(&output.stdout).unwrap();
    let lines = findings.iter().map(|finding| [&finding["level"], &finding["text"]].map(|text| text.as_str().unwrap()));
    // The harness's own variable, where a developer has set it.
    let lines = lines.filter(|[level, text]| *level != "ok" && !text.starts_with("MORTISE_BIN "));
    (output.code, lines.map(|line| line.join(": ")).collect())
}

#[track_caller]
fn assert_found(findings: &[String], expected: &[(&str, &str)]) {
    for (level, part) in expected {
        assert!(findings.iter().any(|line| line.starts_with(level) && line.contains(part)), "{part}: {findings:#?}");
    }
    assert_eq!(findings.len(), expected.len(), "{findings:#?}");
}

#[tokio::test]
async fn a_variable_that_a_plugin_can_do_without_gets_no_warning() {
    let home = Home::with_only(&["ask_choice"]).await;
    home.key("default").await;
    assert_eq!(examine(&home).await, (0, Vec::new()));
}

#[tokio::test]
async fn a_sound_home_passes_and_warnings_do_not_fail_it() {
    let home = Home::with_only(&["ping"]).await;
    home.key("default").await;
    assert_eq!(examine(&home).await, (0, Vec::new()));
    assert_contains!(home.run(&["doctor"]).await, "ok\tdatabase\tSQLite\n", "ok\tkeys\t1 active");

    home.set("MORTISE_SERVER_LISEN", "x");
    home.set("MORTISE_APPROVAL_AUTO_YES", "1");
    home.write_grant("pnig", "");
    home.run(&["key", "create", "default", "--expires", "1d"]).await;
    write(home.plugins().join("probe.wasm"), version("1"));
    let (code, findings) = examine(&home).await;
    let parts = ["MORTISE_SERVER_LISEN", "auto_yes", "pnig.toml", "key create default", "plugin grant probe"];
    assert_found(&findings, &parts.map(|part| ("warning", part)));
    assert_eq!(code, 0);
}

#[tokio::test]
async fn an_entry_of_a_grant_that_matches_nothing_is_pointed_out() {
    let home = Home::with_only(&["ping", "get_account_health"]).await;
    home.write_grant("ping", "needs_approval = ['pi*', 'pong']\naliases.ping = 'pong'");
    home.write_grant("get_account_health", "aliases.get_account_health = 'health'\nttl.health = '1h'");
    let listed = home.run(&["plugin", "list"]).await;
    assert!(!listed.contains("matches none"), "{listed}");

    home.keep_only(&["ping"]);
    home.write_grant("ping", "needs_approval = ['ping']\naliases.pong = 'other'\nttl.ping = '1h'");
    let parts = [r#""pong" in its grant's `aliases`"#, "none of its reports"];
    assert_found(&examine(&home).await.1, &parts.map(|part| ("warning", part)));
    assert_contains!(home.run(&["plugin", "list"]).await, parts[0]);
    assert_contains!(home.run(&["plugin", "inspect", "ping"]).await, parts[0], parts[1]);

    home.write_grant("ping", "needs_approval = ['ping', 'pnig*']");
    let (code, findings) = examine(&home).await;
    assert_found(&findings, &[("problem", "pnig*")]);
    assert_eq!(code, 1);
}

#[tokio::test]
async fn every_problem_is_named_with_its_fix() {
    let home = Home::with_only(&[]).await;

    let (mut folders, mut changed) = (manifest("1"), manifest("2"));
    (folders["permissions"], changed["tools"]) = (json!({ "folders": { "notes": "read" } }), json!([]));
    write(home.plugins().join("notes.wasm"), build(&folders));
    home.write_grant("notes", "allow.folders.notes = { path = 'gone', access = 'read' }");
    write(home.plugins().join("changed.wasm"), build(&changed));
    home.write_grant("changed", &format!("digest = {:?}", digest(b"another")));
    write(home.plugins().join("page.wasm"), "<html>");
    set_permissions(home.path().join("master.key"), Permissions::from_mode(0o644)).unwrap();
    set_permissions(home.plugins(), Permissions::from_mode(0o777)).unwrap();
    std::fs::create_dir(home.beside("brief")).unwrap();
    home.run(&["tenant", "add", "acme", "--workspace", home.beside("brief").to_str().unwrap()]).await;
    std::fs::remove_dir(home.beside("brief")).unwrap();
    home.set("MORTISE_INSTALL_TRUSTED_KEYS", "absent.pub");
    home.set("MORTISE_TLS_KEY", "key.pem");
    home.set("MORTISE_OAUTH_ISSUER", "http://127.0.0.1:1");

    let (code, findings) = examine(&home).await;
    let parts = [
        "absent.pub",
        "set both tls.certificate and tls.key",
        "oauth.issuer needs oauth.resource",
        "chmod go-rwx",
        "chmod go-w ",
        "mortise plugin grant changed",
        "mortise plugin grant notes --folder notes=DIR",
        "page.wasm: the file is not WebAssembly",
        "mortise tenant set acme --workspace DIR",
    ];
    assert_found(&findings, &parts.map(|part| ("problem", part)));
    assert_eq!(code, 1);
}

#[tokio::test]
async fn it_makes_no_home_and_goes_as_far_as_it_can_in_a_broken_one() {
    let home = Home::absent();
    assert_found(&examine(&home).await.1, &[("problem", "mortise init")]);
    assert!(!home.path().exists());

    let home = Home::with_only(&[]).await;
    std::fs::remove_file(home.path().join("master.key")).unwrap();
    assert_found(&examine(&home).await.1, &[("problem", "master key is missing"), ("warning", "holds none")]);
    write(home.path().join("mortise.toml"), "[server]\nlisen = 1");
    assert_found(&examine(&home).await.1, &[("problem", "unknown field `lisen`")]);
}
