//! Globs and patterns that an operator types: one that matches nothing is pointed out, and `<name>` takes no option.

use mortise_tests::{Home, assert_contains, eventually};
use serde_json::json;

use super::Probed;
use crate::scripted;

#[tokio::test]
async fn revoking_what_is_not_granted_fails_and_changes_nothing() {
    let home = Probed::home().await;
    let grant = "[allow]\nenv = ['SHOWN']\nhttp = ['https://*.a.example']\ncommands = ['make ...']\n";
    home.write_grant("probe", grant);
    let options: [&[&str]; 8] = [
        &["--env", "SHWON"],
        &["--env", "SHOWN", "--env", "OTHER"],
        &["--http", "https://www.a.example"],
        &["--command", "make test"],
        &["--workspace", "read"],
        &["--folder", "scratch"],
        &["--remote-commands"],
        &["--approval"],
    ];
    for options in options {
        assert_contains!(home.fail(&[&["plugin", "revoke", "probe"], options].concat()).await, "is not granted");
    }
    assert_eq!(std::fs::read_to_string(home.plugins().join("probe.toml")).unwrap(), grant);
    assert_eq!(home.run(&["audit", "list", "--event", "plugin.revoked"]).await, "");

    home.run(&["plugin", "revoke", "probe", "--env", "SHOWN", "--command", "make ..."]).await;
    let left = home.json(&["plugin", "inspect", "probe", "--json"]).await["grant"]["allow"].take();
    assert_eq!(left, json!({ "http": ["https://*.a.example"], "workspace": null }));
}

#[tokio::test]
async fn a_keys_glob_must_match_a_tool_a_prompt_or_a_resource_unless_that_is_waived() {
    let home = Home::with_only(&["ping"]).await;
    crate::production::install_frozen_plugins(&home);
    for globs in ["pnig", "ping,pnig*"] {
        assert_contains!(
            home.fail(&["key", "create", "default", "--tools", globs]).await,
            "matches no",
            "pnig",
            "--allow-unmatched"
        );
    }
    assert_eq!(home.run(&["key", "list"]).await, "");
    home.run(&["key", "create", "default", "--tools", "pi*,choose,index,wood"]).await;
    home.run(&["key", "create", "default", "--tools", "pnig", "--allow-unmatched"]).await;
    Home::with_only(&[]).await.key("default").await;
}

#[tokio::test]
async fn stdio_warns_of_a_glob_that_matches_nothing_and_serves_the_rest() {
    let home = Home::with_only(&["ping"]).await;
    let mut host = home.stdio(&["--tools", "pi*,pnig"]).await;
    assert_eq!(host.tools().await, ["ping"]);
    eventually("it warns", async || host.log().lines().any(|line| line.contains("WARN") && line.contains("pnig")))
        .await;
    assert!(!host.log().contains("pi*"), "{}", host.log());
}

#[tokio::test]
async fn the_word_name_in_a_command_matches_one_plain_name() {
    let home = Home::with_only(&[]).await;
    let permissions = json!({ "commands": ["echo <name>"], "workspace": "read" });
    let manifest = json!({ "tools": [scripted::tool("act")], "permissions": permissions });
    scripted::install(&home, &manifest, "allow = { commands = ['echo <name>'], workspace = 'read' }");
    let mut host = home.stdio(&[]).await;
    for name in ["build", "test:unit", "@scope", "_private", "7.x+y-z"] {
        let reply = host.call("act", json!({ "steps": [["command", "echo", name]] })).await;
        assert_eq!(reply.value()["results"][0], name);
    }
    for words in
        [&["--prefix"][..], &["-w"], &["../other"], &["a/b"], &[".hidden"], &["a b"], &["a=b"], &[""], &[], &["a", "b"]]
    {
        let reply = host.call("act", json!({ "steps": [([&["command", "echo"], words].concat())] })).await;
        assert_eq!(reply.error()["error"], "denied", "{words:?}");
    }
}
