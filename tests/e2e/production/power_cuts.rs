//! What has been answered is on the disk. `power_cut.c` keeps what was synced, and a cut leaves nothing else.

use std::path::PathBuf;

use futures::future::join_all;
use mortise_tests::{Client, Home, Server, assert_contains, eventually, root, write};
use serde_json::json;

use super::get;
use crate::scripted::{self, Service, results, which_account, with_oauth};

/// A host on SQLite whose commands all load the library.
struct Machine {
    home: Home,
    service: Service,
    key: String,
}

impl Machine {
    async fn new(durability: &str) -> Self {
        let (home, service) = scripted::home_with(&with_oauth(scripted::manifest())).await;
        let (source, library) = (root().join("tests/e2e/production/power_cut.c"), home.beside("power_cut.so"));
        let mut compiler = std::process::Command::new("cc");
        assert!(compiler.args(["-shared", "-fPIC", "-o"]).args([&library, &source]).status().unwrap().success());
        let machine = Self { key: home.key("default").await, home, service };
        std::fs::create_dir(machine.synced("")).unwrap();
        machine.home.set("SYNCED", machine.synced("").to_str().unwrap());
        machine.home.set("LD_PRELOAD", library.to_str().unwrap());
        machine.home.set("MORTISE_AUDIT_DURABILITY", durability);
        machine
    }

    fn synced(&self, name: &str) -> PathBuf {
        self.home.beside("synced").join(name)
    }

    fn syncs(&self) -> u64 {
        self.synced("count").metadata().map_or(0, |file| file.len())
    }

    /// A host that has written the rows of its start.
    async fn serve(&self) -> (Server, Client) {
        let server = self.home.serve().await;
        let is_loaded = async || !self.home.run(&["audit", "list", "--event", "plugin.loaded"]).await.is_empty();
        eventually("the plugin's row is written", is_loaded).await;
        let client = server.client(&self.key);
        (server, client)
    }

    /// Cuts the power as soon as `action` has ended. A host runs meanwhile, since SQLite syncs when its last user
    /// leaves.
    async fn cut_power_after<T>(&self, action: impl AsyncFnOnce(&Client) -> T) -> T {
        let files = ["mortise.db", "mortise.db-wal", "mortise.db-shm"];
        for name in files {
            copy_or_remove(self.home.path().join(name), self.synced(name));
        }
        let (server, client) = self.serve().await;
        let outcome = action(&client).await;
        server.kill().await;
        for name in files {
            copy_or_remove(self.synced(name), self.home.path().join(name));
        }
        outcome
    }

    async fn calls_in_the_log(&self) -> usize {
        self.home.audit().await.iter().filter(|row| row["event"] == "mcp.tool_called").count()
    }
}

fn copy_or_remove(from: PathBuf, to: PathBuf) {
    if std::fs::copy(from, &to).is_err() {
        let _ = std::fs::remove_file(to);
    }
}

/// Each change is the last before its cut, since a later sync would cover it too.
async fn changes_survive(durability: &str) {
    let machine = Machine::new(durability).await;
    let Machine { home, service, .. } = &machine;

    let revoked = home.key("default").await;
    machine.cut_power_after(async |_| home.run(&["key", "revoke", &revoked]).await).await;
    assert_contains!(home.run(&["key", "list"]).await, "revoked");

    machine
        .cut_power_after(async |_| home.connect("default", "scripted", &service.oauth_login("a", "app")).await)
        .await;
    assert_contains!(home.run(&["connection", "list"]).await, "scripted");

    machine.cut_power_after(async |client| client.call("look", which_account()).await.value()).await;
    // The refresh token that was typed is spent by now.
    assert_eq!(home.call("look", which_account(), &[]).await, json!({ "results": ["a"] }));

    machine.cut_power_after(async |client| results(client, "look", json!([["set", "k", "kept"]])).await).await;
    assert_eq!(home.call("look", json!({ "steps": [["get", "k"]] }), &[]).await, json!({ "results": ["kept"] }));
    assert_contains!(home.run(&["audit", "verify"]).await, "is sound");
}

#[tokio::test]
async fn a_revocation_a_connection_a_rotated_token_and_a_value_survive_by_default() {
    changes_survive("").await;
}

#[tokio::test]
async fn they_survive_with_process_durability_too() {
    changes_survive("process").await;
}

#[tokio::test]
async fn the_closing_row_of_an_answered_call_survives_unless_durability_is_process() {
    for (durability, closing_rows) in [("", 1), ("process", 0)] {
        let machine = Machine::new(durability).await;
        machine.cut_power_after(async |client| results(client, "act", json!([])).await).await;
        assert_eq!(machine.calls_in_the_log().await, closing_rows, "{durability:?}");
        assert_eq!(machine.home.audit().await[0]["event"], "mcp.tool_started", "{durability:?}");
    }
}

#[tokio::test]
async fn the_plugins_directory_is_synced_after_each_change_to_it() {
    let machine = Machine::new("").await;
    let file = machine.home.beside("scripted.wasm");
    write(&file, scripted::build(&scripted::manifest()));
    let add = ["add", file.to_str().unwrap(), "--yes"];
    for command in [&["revoke", "scripted"][..], &["grant", "scripted"], &["remove", "scripted"], &add] {
        machine.home.run(&[&["plugin"], command].concat()).await;
        assert!(std::fs::remove_file(machine.synced("plugins")).is_ok(), "{command:?}");
    }
}

#[tokio::test]
async fn calls_share_a_sync_and_the_host_serves_while_it_lasts() {
    const CALLS: usize = 20;
    let machine = Machine::new("").await;
    let (server, client) = machine.serve().await;
    results(&client, "look", json!([])).await;

    let before = machine.syncs();
    write(machine.synced("hold"), "");
    let call = async || {
        results(&client, "look", json!([["log", "the guest is done"]])).await;
        assert!(!machine.synced("hold").exists(), "a call was answered before its row was synced");
    };
    tokio::join!(join_all((0..CALLS).map(|_| call())), async {
        eventually("every guest runs", async || server.log().matches("the guest is done").count() == CALLS).await;
        assert_eq!(get(&format!("{}/healthz", server.origin)).await.0, 200);
        assert_eq!(client.tools().await, ["act", "look"]);
        std::fs::remove_file(machine.synced("hold")).unwrap();
    });
    let syncs = machine.syncs() - before;
    assert!((1..CALLS as u64).contains(&syncs), "{syncs}");
}
