//! For which callers a plugin is listed, and how its operator learns that.

use mortise_tests::{Home, assert_contains};
use serde_json::json;

use super::Probed;
use crate::scripted::{self, take_steps};

#[tokio::test]
async fn one_that_asks_only_for_commands_is_listed_for_a_tenant_with_no_workspace() {
    let home = Home::with_only(&[]).await;
    let manifest = json!({ "tools": [scripted::tool("act")], "permissions": { "commands": ["true"] } });
    scripted::install(&home, &manifest, "allow = { commands = ['true'], commands_for = 'all' }");
    let Probed { client, server: _server, home: _home } = Probed::serve(home).await;
    assert_eq!(client.tools().await, ["act"]);
    take_steps(&client, "act", json!([])).await.value();
    let error = take_steps(&client, "act", json!([["command", "true"]])).await.error();
    assert_contains!(error, "no_workspace", "mortise tenant set default --workspace");
}

#[tokio::test]
async fn one_that_needs_a_workspace_or_the_person_is_not_and_inspect_says_so() {
    let home = Home::with_only(&["ping", "ts_checker", "ask_permission"]).await;
    let Probed { client, server: _server, home } = Probed::serve(home).await;
    assert_eq!(client.tools().await, ["ping"]);
    let question = json!({ "tool_name": "Bash", "input": {} });
    assert_eq!(client.call("ask_permission", question).await.error()["error"], "local_only");

    let for_whom = async |plugin| {
        let shown = home.run(&["plugin", "inspect", plugin]).await.to_lowercase();
        let (_, rest) = shown.split_once("listed for").unwrap_or_else(|| panic!("{shown}"));
        rest.trim_start().lines().next().unwrap().to_owned()
    };
    let (everyone, with_workspace) = (for_whom("ping").await, for_whom("ts_checker").await);
    assert!(with_workspace.contains("workspace") && !everyone.contains("workspace"), "{everyone}\n{with_workspace}");
    assert_ne!(for_whom("ask_permission").await, everyone);
}
