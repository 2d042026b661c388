//! The chain shows tampering, and retention neither breaks it nor hides any.

use mortise_tests::{Home, assert_contains, eventually, write};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::Site;
use super::platform::{Platform, connect, totals};

on_both_databases!(
    verify_names_each_row_that_was_tampered_with,
    pruning_keeps_the_rest_verifiable_and_launders_nothing,
    following_gives_each_row_of_every_chain_once
);

/// One server's chain of calls, and a checkpoint of it.
struct Chain<'a> {
    site: &'a Site,
    rows: Vec<Value>,
    checkpoint: String,
}

impl<'a> Chain<'a> {
    async fn of(site: &'a Site) -> Self {
        let (server, client) = site.serve().await;
        let loaded = async || site.home.run(&["audit", "list", "--event", "plugin.loaded"]).await.lines().count();
        eventually("the plugins' rows are written", async || loaded().await == 4).await;
        for _ in 0..10 {
            client.call("mirror", json!({})).await.value();
            // Each row gets a time of its own.
            tokio::time::sleep(std::time::Duration::from_millis(2)).await;
        }
        assert!(server.stop().await.success());
        let checkpoint = site.home.beside("checkpoint.json");
        // As Notepad would save it.
        write(&checkpoint, format!("\u{feff}{}\r\n", site.home.run(&["audit", "checkpoint"]).await));
        site.sql("CREATE TABLE saved AS SELECT * FROM audit");
        Self { site, rows: site.home.audit().await, checkpoint: checkpoint.display().to_string() }
    }

    fn seq(&self, call: usize) -> i64 {
        self.rows[call]["seq"].as_i64().unwrap()
    }

    /// Runs SQL on the log as it was written. `OURS` picks this chain.
    fn tamper(&self, script: &str) {
        let writer = i64::from_str_radix(self.rows[0]["writer"].as_str().unwrap(), 16).unwrap();
        let script = script.replace("OURS", &format!("writer = {writer}"));
        self.site.sql(&format!(
            "DELETE FROM audit; DELETE FROM audit_pruned; INSERT INTO audit SELECT * FROM saved; {script}"
        ));
    }

    fn fault(&self, seq: i64, problem: &str) -> String {
        format!("Row {seq} of writer {} {problem}", self.rows[0]["writer"].as_str().unwrap())
    }

    async fn faults(&self) -> String {
        self.site.home.fail(&["audit", "verify", "--checkpoint", &self.checkpoint]).await
    }

    async fn prune_before(&self, call: usize) {
        self.site.home.run(&["audit", "prune", "--before", self.rows[call]["time"].as_str().unwrap()]).await;
    }
}

async fn verify_names_each_row_that_was_tampered_with(site: Site) {
    let (chain, home) = (Chain::of(&site).await, &site.home);
    assert_contains!(home.run(&["audit", "verify", "--checkpoint", &chain.checkpoint]).await, "is sound");
    let (seq, last) = (chain.seq(4), chain.seq(9));
    let texts = ["event", "tenant", "tool", "request_id", "key_id", "plugin_digest", "metadata"]
        .map(|name| format!("{name} = 'x'"));
    for edit in texts.iter().map(String::as_str).chain(["time = time + 1", "duration_us = NULL"]) {
        chain.tamper(&format!("UPDATE audit SET {edit} WHERE OURS AND seq = {seq}"));
        assert_contains!(chain.faults().await, chain.fault(seq, "was changed"), "faults: 1,");
    }
    chain.tamper(&format!("DELETE FROM audit WHERE OURS AND seq = {seq}"));
    assert_contains!(chain.faults().await, chain.fault(seq, "is missing"), "faults: 1,");
    let moves = [(seq, 0), (seq + 1, seq), (0, seq + 1)];
    chain.tamper(&moves.map(|(from, to)| format!("UPDATE audit SET seq = {to} WHERE OURS AND seq = {from};")).concat());
    assert_contains!(chain.faults().await, chain.fault(seq, "was changed or moved"), chain.fault(seq + 1, "was"));

    for first_removed in [seq, 1] {
        chain.tamper(&format!("DELETE FROM audit WHERE OURS AND seq >= {first_removed}"));
        assert_contains!(home.run(&["audit", "verify"]).await, "is sound");
        assert_contains!(chain.faults().await, chain.fault(first_removed, "is missing"), format!("up to row {last}"));
    }
    write(&chain.checkpoint, Home::with_only(&[]).await.run(&["audit", "checkpoint"]).await);
    assert_contains!(chain.faults().await, "from another database");
    write(&chain.checkpoint, "");
    assert_contains!(chain.faults().await, "is not what `mortise audit checkpoint` prints");
}

async fn pruning_keeps_the_rest_verifiable_and_launders_nothing(site: Site) {
    let (chain, home) = (Chain::of(&site).await, &site.home);
    let verify = async || home.json(&["audit", "verify", "--json", "--checkpoint", &chain.checkpoint]).await;
    for first_kept in [3, 6] {
        chain.prune_before(first_kept).await;
        assert_eq!(home.audit().await, chain.rows[first_kept..]);
        assert!(verify().await["pruned"].as_u64() > Some(first_kept as u64));
    }
    site.sql(&format!("UPDATE audit_pruned SET seq = seq + 1 WHERE seq = {}", chain.seq(5)));
    assert_contains!(chain.faults().await, chain.fault(chain.seq(5) + 1, "is marked as pruned, but not by Mortise"));

    chain.tamper(&format!("UPDATE audit SET time = 1 WHERE OURS AND seq >= {}", chain.seq(3)));
    chain.prune_before(3).await;
    assert_contains!(chain.faults().await, chain.fault(chain.seq(3), "was changed"));

    chain.tamper("");
    home.set("MORTISE_AUDIT_RETENTION", "1ms");
    let _server = home.serve().await;
    eventually("the server prunes", async || home.audit().await.is_empty()).await;
    assert_eq!(verify().await["faultCount"], 0);
}

#[tokio::test]
async fn changes_made_by_hand_in_the_plugins_directory_are_audited_once() {
    let site = Site::on_sqlite().await;
    let home = &site.home;
    let reaches = async |expected: &[&str]| {
        eventually(&expected.join(" "), async || {
            let rows = home.whole_audit().await.into_iter().filter(|row| row["metadata"]["plugin"] == "content");
            Vec::from_iter(rows.map(|row| row["event"].clone())) == expected
        })
        .await;
    };
    let servers = [home.serve().await, home.serve().await];
    for server in &servers {
        server.wait_for_log("plugins offer").await;
    }
    reaches(&["plugin.loaded"]).await;
    home.write_grant("content", "allow.env = ['SHOWN']");
    reaches(&["plugin.loaded", "plugin.changed"]).await;
    assert_contains!(home.run(&["audit", "list", "--event", "plugin.changed"]).await, "SHOWN", "sha256:");
    for server in servers {
        server.stop().await;
    }
    std::fs::remove_file(home.plugins().join("content.wasm")).unwrap();
    let _server = home.serve().await;
    reaches(&["plugin.loaded", "plugin.changed", "plugin.unloaded"]).await;
}

async fn following_gives_each_row_of_every_chain_once(mut site: Site) {
    let ((_server, client), (_other_server, other_client)) = (site.serve().await, site.serve().await);
    let calls = async |client: &mortise_tests::Client| {
        for _ in 0..30 {
            client.call("ping", json!({})).await.value();
        }
    };
    calls(&client).await;
    // It starts in the middle of two servers' calls.
    let mut follower = site.home.command(&["audit", "list", "--json", "--follow", "--tool", "Ping"]).spawn().unwrap();
    tokio::join!(calls(&client), calls(&other_client));
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    let mut printed = Vec::new();
    let mut read = async |rows: usize| {
        for _ in 0..rows {
            let line = tokio::time::timeout(mortise_tests::PATIENCE, lines.next_line()).await;
            printed.push(line.unwrap().unwrap().unwrap());
        }
    };
    read(90).await;
    if let Some(postgres) = &mut site.postgres {
        postgres.stop();
        let mut said = BufReader::new(follower.stderr.as_mut().unwrap()).lines();
        while !said.next_line().await.unwrap().unwrap().contains("will keep trying") {}
        postgres.start().await;
    }
    // More than a page at once, from a replica whose clock is years behind. Every other row fits the filter.
    site.sql(
        "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 2400)
        INSERT INTO audit (writer, seq, time, event, tool, metadata, mac)
        SELECT 1, n, 1000, 'mcp.tool_called', CASE n % 2 WHEN 0 THEN 'ping' ELSE 'other' END, '{}', '' FROM numbers",
    );
    read(1200).await;
    site.home.run(&["call", "ping"]).await;
    read(1).await;

    let listed = site.home.run(&["audit", "list", "--json", "--tool", "ping"]).await;
    let mut listed = Vec::from_iter(listed.lines());
    listed.sort_unstable();
    printed.sort_unstable();
    assert!(printed == listed, "{} rows were printed, of {}", printed.len(), listed.len());
}

#[tokio::test]
async fn on_postgres_a_row_does_not_wait_behind_other_queries() {
    let site = Site::on_postgres().await;
    let (postgres, _platform) = (site.postgres.as_ref().unwrap(), Platform::behind(&site.home).await);
    connect(&site.home, "default").await;
    let (_server, client) = site.serve().await;
    totals(&client, 0).await.value();
    let locks = |kind: &str| {
        postgres.sql(&format!("SELECT count(*) FROM pg_locks WHERE relation = 'cache'::regclass AND {kind}"))
    };
    let mut holder = postgres.open_transaction("LOCK TABLE cache");
    eventually("the table is locked", async || locks("granted AND mode = 'AccessExclusiveLock'") == "1").await;

    // One more report than the pool has connections, each of which reads the locked table.
    let reports = futures::future::join_all((1..=8).map(|n| totals(&client, n)));
    let meanwhile = async {
        eventually("the whole pool waits", async || locks("NOT granted") == "7").await;
        client.call("ping", json!({})).await.value();
        assert_eq!(postgres.sql("SELECT event FROM audit WHERE tool = 'ping'"), "mcp.tool_called");
        assert_eq!(locks("NOT granted"), "7");
        holder.wait().unwrap();
    };
    tokio::join!(reports, meanwhile);
}

#[tokio::test]
async fn summaries_take_no_room_from_a_command_and_none_for_a_gap() {
    let site = Site::on_sqlite().await;
    // A chain with a damaged row number, whose first segment has its summary.
    site.sql(
        "INSERT INTO audit (writer, seq, time, event, metadata, mac)
        VALUES (1, 1, 1000, 'mcp.tool_called', '{}', ''), (1, 1000000000, 1000, 'mcp.tool_called', '{}', '');
        INSERT INTO audit_summaries VALUES (1, 1, 9999, -1, x'00000000')",
    );
    let summarised = || site.query("SELECT group_concat(first_seq) FROM audit_summaries WHERE writer = 1");
    // As `audit prune` holds it on a full disk.
    let reserve = std::fs::File::create(site.home.path().join("mortise.db-reserve")).unwrap();
    reserve.lock().unwrap();
    let server = site.home.serve().await;
    server.wait_for_log("the disk is nearly full").await;
    assert_eq!(summarised(), "1");
    drop(reserve);
    eventually("the rest is summarised", async || summarised() != "1").await;
    assert_eq!(summarised(), "1,1000000000");
}
