//! A slip in `needs_approval` stops the plugin, so that no tool runs unapproved.

use mortise_tests::{Home, Terminal, assert_contains, eventually};
use serde_json::{Value, json};

use super::{empty_home, grant_of, saved};
use crate::scripted::{self, GRANT, build, tool};

/// The key has landed in the last table, and the glob is misspelt.
const SLIPS: [(&str, &str); 2] = [
    ("[limits]\nrequests = 5\nneeds_approval = ['*']", "needs_approval"),
    ("needs_approval = ['look', 'atc*']", "atc*"),
];

#[tokio::test]
async fn it_stops_the_plugin_and_says_why() {
    let home = empty_home().await;
    for (grant, cause) in SLIPS {
        scripted::install(&home, &scripted::manifest(), grant);
        assert_eq!(home.call("act", json!({}), &[]).await["error"], "unknown_tool");
        let status = home.json(&["plugin", "list", "--json"]).await[0].take();
        assert_eq!(status["state"], "failed");
        assert_contains!(status["problem"], cause);
    }
    home.write_grant("scripted", "needs_approval = ['ac*']");
    assert_eq!(home.call("act", json!({}), &[]).await["error"], "not_approved");
    assert_eq!(home.call("look", json!({}), &[]).await, json!({ "results": [] }));
}

#[tokio::test]
async fn on_a_running_host_too_until_it_is_mended() {
    let (home, _service) = scripted::home_with(&scripted::manifest()).await;
    let server = home.serve().await;
    let client = server.client(&home.key("default").await);
    for (grant, cause) in SLIPS {
        eventually("it serves", async || !client.call("act", json!({})).await.is_error()).await;
        super::replace(&home.plugins().join("scripted.toml"), grant);
        server.wait_for_log(cause).await;
        eventually("its tools leave the list", async || client.tools().await.is_empty()).await;
        assert_eq!(client.call("act", json!({})).await.0["error"]["code"], -32602);
        super::replace(&home.plugins().join("scripted.toml"), GRANT);
    }
}

/// A home whose plugin's tools `act` and `look` need approval, and an upgrade in which `act` is called `perform`.
async fn before_an_upgrade() -> (Home, String) {
    let home = empty_home().await;
    scripted::install(&home, &scripted::manifest(), "needs_approval = ['ac*', 'look']");
    let next = saved(&home, "scripted.wasm", &build(&json!({ "tools": [tool("perform"), tool("look")] })));
    (home, next)
}

async fn globs(home: &Home) -> Value {
    grant_of(home, "scripted").await["needs_approval"].take()
}

#[tokio::test]
async fn an_upgrade_that_would_strand_a_glob_is_refused_until_a_flag_settles_it() {
    for (settlement, settled) in [("ac*=perform", json!(["perform", "look"])), ("ac*=", json!(["look"]))] {
        let (home, next) = before_an_upgrade().await;
        let add = ["plugin", "add", &next, "--yes"];
        assert_contains!(home.fail(&add).await, "ac*", "--needs-approval");
        assert_contains!(home.fail(&[&add[..], &["--needs-approval", "ac*=preform"]].concat()).await, "preform");
        assert_eq!(home.stdio(&[]).await.tools().await, ["act", "look"]);

        home.run(&[&add[..], &["--needs-approval", settlement]].concat()).await;
        assert_eq!(globs(&home).await, settled);
        assert_eq!(home.stdio(&[]).await.tools().await, ["look", "perform"]);
    }
}

#[tokio::test]
async fn at_a_terminal_the_operator_is_asked_for_its_replacement() {
    let (home, next) = before_an_upgrade().await;
    let mut terminal = Terminal::mortise(&home, 100, &["plugin", "add", &next]);
    terminal.answer("ac*", "perform").await;
    terminal.answer("[y/N]", "y").await;
    assert!(terminal.end().await.0);
    assert_eq!(globs(&home).await, json!(["perform", "look"]));
}
