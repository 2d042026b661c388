//! The disk is full, the database takes no writes, the audit log is long, and the clock is wrong.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use mortise_tests::{Home, Server, assert_contains, binary, eventually, query_sqlite, root, write};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::load::{Load, count_outcomes, failures, outcome, pings};
use super::size;
use crate::production::platform::{Platform, connect, totals};
use crate::production::{Site, get, is_stress};

/// A home on a small file system of its own. That is mounted in a private namespace, which takes no privileges.
struct SmallDisk<'a> {
    home: &'a Home,
    /// Keeps the namespace.
    holder: Child,
}

impl<'a> SmallDisk<'a> {
    /// None where the system allows no such namespace.
    async fn under(home: &'a Home, mebibytes: usize) -> Option<Self> {
        let script =
            format!(r#"cd "$0" && mount -t tmpfs -o size={mebibytes}m small "$0" && cp -a . "$0" && echo && exec cat"#);
        let mut unshare = Command::new("unshare");
        unshare.args(["--map-root-user", "--mount", "sh", "-c", &script]).arg(home.path());
        let mut holder = unshare.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().ok()?;
        BufReader::new(holder.stdout.take()?).lines().next_line().await.ok()??;
        Some(Self { home, holder })
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut nsenter = Command::new("nsenter");
        nsenter.args([
            "--user",
            "--mount",
            "--preserve-credentials",
            "--target",
            &self.holder.id().unwrap().to_string(),
        ]);
        nsenter
            .arg("--")
            .arg(binary())
            .args(arguments)
            .envs(self.home.variables())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        nsenter
    }

    /// Runs a command that must succeed, and gives all that it printed.
    async fn run(&self, arguments: &[&str]) -> String {
        let output = self.command(arguments).output().await.unwrap();
        let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success(), "{arguments:?}: {printed}");
        printed
    }

    fn filler(&self) -> PathBuf {
        format!("/proc/{}/root{}/filler", self.holder.id().unwrap(), self.home.path().display()).into()
    }

    fn fill(&self) {
        let mut filler = std::fs::File::options().create(true).append(true).open(self.filler()).unwrap();
        let full = std::io::copy(&mut std::io::repeat(1), &mut filler).unwrap_err();
        assert_eq!(full.kind(), std::io::ErrorKind::StorageFull);
    }

    async fn back_up_and_prune(&self, name: &str, before: Timestamp) {
        let backup = self.home.beside(name);
        self.run(&["db", "backup", backup.to_str().unwrap()]).await;
        assert_eq!(query_sqlite(&backup, "SELECT count(*) > 100 FROM audit"), "1");
        let pruned = self.run(&["audit", "prune", "--before", &before.to_string()]).await;
        assert!(pruned.contains("Rows removed") && !pruned.contains("removed: 0"), "{pruned}");
    }
}

async fn wait_for_readiness(server: &Server, status: u16, text: &str) {
    eventually(text, async || get(&format!("{}/readyz", server.origin)).await == (status, format!("{text}\n"))).await;
}

fn length_of(file: &Path) -> u64 {
    file.metadata().map_or(0, |facts| facts.len())
}

#[tokio::test]
async fn on_a_full_disk_the_host_is_not_ready_and_can_be_backed_up_and_pruned() {
    let site = Site::on_sqlite().await;
    let key = site.home.key("default").await;
    let Some(disk) = SmallDisk::under(&site.home, size(64, 256)).await else {
        assert!(!is_stress(), "this needs `unshare --map-root-user --mount`");
        return println!("Not tested, since this system allows no user namespaces.");
    };
    let server = Server::start(disk.command(&["serve", "--listen", "127.0.0.1:0"])).await;
    let client = server.client(&key);
    let load = Load::start(pings(&client, 8), |reply| Some(outcome(reply)));
    load.wait_for_more(size(200, 50_000)).await;
    let halfway = Timestamp::now();
    load.wait_for_more(size(200, 50_000)).await;
    wait_for_readiness(&server, 200, "ready").await;

    disk.fill();
    wait_for_readiness(&server, 503, "the database's disk is full").await;
    eventually("calls fail", async || client.call("ping", json!({})).await.is_error()).await;
    disk.back_up_and_prune("while-serving.db", halfway).await;
    assert_eq!(Vec::from_iter(count_outcomes(load.stop().await).keys()), ["audit_unavailable", "ok"]);
    // No call is made meanwhile, as behind a load balancer.
    std::fs::remove_file(disk.filler()).unwrap();
    wait_for_readiness(&server, 200, "ready").await;
    client.call("ping", json!({})).await.value();

    assert!(server.stop().await.success());
    disk.fill();
    disk.back_up_and_prune("while-stopped.db", Timestamp::now()).await;
    assert_contains!(disk.run(&["audit", "verify"]).await, "is sound");
}

#[tokio::test]
async fn a_host_on_a_standby_is_not_ready_until_that_is_promoted() {
    let mut site = Site::on_postgres().await;
    let key = site.home.key("default").await;
    let postgres = site.postgres.as_mut().unwrap();
    postgres.restart_as_standby().await;
    let server = site.home.serve().await;
    wait_for_readiness(&server, 503, "the database is read-only").await;
    assert_eq!(server.client(&key).call("ping", json!({})).await.error()["error"], "audit_unavailable");
    postgres.sql("SELECT pg_promote()");
    wait_for_readiness(&server, 200, "ready").await;
    server.client(&key).call("ping", json!({})).await.value();
}

#[tokio::test]
async fn verifying_under_load_keeps_the_write_ahead_log_small_and_pruning_gives_room_back() {
    let site = Site::on_sqlite().await;
    let (home, database, log) =
        (&site.home, site.home.path().join("mortise.db"), site.home.path().join("mortise.db-wal"));
    home.set("MORTISE_AUDIT_DURABILITY", "process");
    let (_server, client) = site.serve().await;
    let load = Load::start(pings(&client, 32), failures);
    for _ in 0..10 {
        load.wait_for_more(size(250, 100_000)).await;
    }
    let (before, started, mut longest) = (length_of(&log), Instant::now(), 0);
    let mut verifying = std::pin::pin!(home.json(&["audit", "verify", "--json"]));
    let found = loop {
        longest = longest.max(length_of(&log));
        if let Ok(found) = tokio::time::timeout(Duration::from_millis(20), &mut verifying).await {
            break found;
        }
    };
    let mebibytes = [before >> 20, longest >> 20];
    println!(
        "Verifying {} rows took {:?}. The log's MiB before and at most: {mebibytes:?}",
        found["rows"],
        started.elapsed()
    );
    assert!(found["faultCount"] == 0 && longest < 96 << 20);
    assert_eq!(load.stop().await, [""; 0]);

    // Rows that are pruned while they are being verified are not missing.
    let (whole, now) = (length_of(&database) + length_of(&log), Timestamp::now().to_string());
    let (prune, verify) = (["audit", "prune", "--before", &now], ["audit", "verify"]);
    let verify_often = async {
        for _ in 0..3 {
            assert_contains!(home.run(&verify).await, "is sound");
        }
    };
    tokio::join!(home.run(&prune), verify_often);
    client.call("ping", json!({})).await.value();
    home.sql("PRAGMA wal_checkpoint");
    println!("Pruning left a database of {} bytes, of {whole} with its log", length_of(&database));
    assert!(length_of(&database) < 400 << 10);

    // A log that has grown, as it does during a backup, is cut back.
    home.sql("CREATE TABLE large AS SELECT zeroblob(70000000) AS bytes");
    let is_cut_back = async || !client.call("ping", json!({})).await.is_error() && length_of(&log) <= 64 << 20;
    eventually("the log is cut back", is_cut_back).await;
}

/// Has the command's time of day be a day ahead for as long as the file that this gives is there.
pub async fn with_wrong_clock(home: &Home, command: &mut Command) -> PathBuf {
    let (library, ahead) = (home.beside("clock_ahead.so"), home.beside("ahead"));
    let source = root().join("tests/e2e/production/stress/clock_ahead.c");
    let built = Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &source]).status().await;
    assert!(built.unwrap().success());
    command.env("LD_PRELOAD", &library).env("CLOCK_AHEAD", &ahead);
    ahead
}

#[tokio::test]
async fn a_clock_that_was_ahead_for_one_call_leaves_no_trace_on_later_ones() {
    let site = Site::on_sqlite().await;
    let (home, platform) = (&site.home, Platform::behind(&site.home).await);
    connect(home, "default").await;
    let (key, mut serve) = (home.key("default").await, home.command(&["serve", "--listen", "127.0.0.1:0"]));
    let ahead = with_wrong_clock(home, &mut serve).await;
    let server = Server::start(serve).await;
    let client = server.client(&key);
    client.call("ping", json!({})).await.value();
    eventually("the plugins are audited", async || site.query("SELECT count(*) FROM plugins") != "0").await;

    write(&ahead, "");
    totals(&client, 1).await.value();
    std::fs::remove_file(&ahead).unwrap();
    let later = size(3, 1000);
    for _ in 0..later {
        client.call("ping", json!({})).await.value();
    }
    // The report would otherwise outlive its time by a day.
    assert_eq!((&totals(&client, 1).await.value()["cache"], platform.requests().len()), (&json!("miss"), 2));

    let (rows, now) = (home.audit().await, Timestamp::now());
    let is_ahead = |row: &&serde_json::Value| row["time"].as_str().unwrap().parse::<Timestamp>().unwrap() > now;
    let of_tomorrow = Vec::from_iter(rows.iter().filter(is_ahead));
    assert!(!of_tomorrow.is_empty() && of_tomorrow.iter().all(|row| row["tool"] == "totals"));
    assert!(of_tomorrow.iter().all(|row| row["requestId"] == of_tomorrow[0]["requestId"]));
    // Nor do tomorrow's rows keep those after them from being pruned.
    home.run(&["audit", "prune", "--before", &(now + Duration::from_millis(1)).to_string()]).await;
    assert_eq!(home.audit().await.len(), of_tomorrow.len());
    assert_contains!(home.run(&["audit", "verify"]).await, "is sound");
}

#[tokio::test]
async fn a_hangup_reads_the_certificate_again_and_stops_nothing() {
    let site = Site::on_sqlite().await;
    let (home, file) = (&site.home, site.home.path().join("server.pem"));
    let renew = || {
        mortise_tests::make_certificate(&home.path(), "server");
        reqwest::Certificate::from_pem(&std::fs::read(&file).unwrap()).unwrap()
    };
    home.set("MORTISE_TLS_CERTIFICATE", "server.pem");
    home.set("MORTISE_TLS_KEY", "server.key");
    let first = renew();
    let (server, _) = site.serve().await;
    let answers_with = async |certificate: &reqwest::Certificate| {
        let trusting = reqwest::Client::builder().no_proxy().tls_certs_only([certificate.clone()]).build().unwrap();
        trusting.get(format!("{}/healthz", server.origin)).send().await.is_ok()
    };
    let second = renew();
    assert_eq!([answers_with(&first).await, answers_with(&second).await], [true, false]);
    server.hang_up();
    server.wait_for_log("was read again").await;
    assert_eq!([answers_with(&first).await, answers_with(&second).await], [false, true]);

    write(&file, "half of a renewal");
    server.hang_up();
    server.wait_for_log("The old TLS certificate stays in use").await;
    assert!(answers_with(&second).await);
    assert!(server.stop().await.success());
}
