//! What is removed is gone, on SQLite from the files too, and the command says what stays.

use mortise_tests::{Client, Home, Server, assert_contains, eventually, write};
use serde_json::{Value, json};

use super::platform::{Platform, totals};
use super::{Site, file_holds};

on_both_databases!(a_connection_takes_its_own_cached_reports_with_it);

/// Part of every report, and of nothing else.
const REPORT: &str = r#""total":7"#;
const ACCOUNT: &str = "spring-campaign";
const VALUE: &str = "a-stored-value";

async fn a_connection_takes_its_own_cached_reports_with_it(site: Site) {
    let (home, _platform) = (&site.home, Platform::behind(&site.home).await);
    for name in ["kept", "removed", "replaced"] {
        let fields = json!({ "account": name, "token": format!("token-of-{name}") });
        home.connect_with(&["default", "adapter", "--name", name], &fields).await;
    }
    let report = async |name| home.call("totals", json!({ "platform": "adapter", "account": name }), &[]).await;
    for name in ["kept", "removed", "replaced"] {
        assert_eq!(report(name).await["cache"], "miss");
    }
    assert_eq!(site.query("SELECT count(*) FROM cache"), "3");

    home.run(&["connection", "remove", "default", "adapter", "--name", "removed"]).await;
    assert_eq!(site.query("SELECT count(*) FROM cache"), "2");
    let fields = json!({ "account": "new", "token": "token-of-new" });
    home.connect_with(&["default", "adapter", "--name", "replaced"], &fields).await;
    assert_eq!(site.query("SELECT count(*) FROM cache"), "1");
    assert_eq!(report("kept").await["cache"], "hit");
}

/// A running host whose tenant `acme` has a connection, cached reports and a stored value.
async fn filled() -> (Site, Platform, Server, Client) {
    let site = Site::on_sqlite().await;
    let (home, platform) = (&site.home, Platform::behind(&site.home).await);
    let key = home.tenant("acme").await;
    home.connect("acme", "adapter", &json!({ "account": ACCOUNT, "token": format!("token-of-{ACCOUNT}") })).await;
    let server = home.serve().await;
    let client = server.client(&key);
    // An overwritten value lies in a page that is free already, and a long one in pages of its own.
    for (n, value) in [VALUE.repeat(1000), VALUE.to_owned()].iter().enumerate() {
        totals(&client, n as u64).await.value();
        client.call("swap", json!({ "value": value })).await.value();
    }
    assert_eq!(in_the_files(&site), [REPORT, ACCOUNT, VALUE]);
    (site, platform, server, client)
}

fn in_the_files(site: &Site) -> Vec<&'static str> {
    let files = ["mortise.db", "mortise.db-wal"].map(|name| site.home.path().join(name));
    [REPORT, ACCOUNT, VALUE].into_iter().filter(|text| files.iter().any(|file| file_holds(file, text))).collect()
}

#[tokio::test]
async fn a_removed_tenant_leaves_nothing_in_the_files() {
    let (site, _platform, _server, _client) = filled().await;
    let said = site.home.said(&["tenant", "remove", "acme"]).await;
    assert_eq!(in_the_files(&site), [""; 0]);
    assert_contains!(said.to_lowercase(), "audit rows", "backup", "folders");
}

#[tokio::test]
async fn a_removed_connection_leaves_neither_its_settings_nor_its_reports_in_the_files() {
    let (site, _platform, _server, _client) = filled().await;
    let said = site.home.said(&["connection", "remove", "acme", "adapter"]).await;
    assert_eq!(in_the_files(&site), [VALUE]);
    assert_contains!(said.to_lowercase(), "audit rows", "backup");
}

#[tokio::test]
async fn a_cleared_cache_leaves_no_report_in_the_files() {
    let (site, _platform, _server, client) = filled().await;
    let said = site.home.said(&["cache", "clear"]).await;
    assert_eq!(in_the_files(&site), [ACCOUNT, VALUE]);
    assert_contains!(said.to_lowercase(), "audit rows", "backup");
    assert_eq!(client.call("swap", json!({})).await.value()["value"], VALUE);
}

/// Installs `ts_checker`, and gives the arguments of a call that stores its report, since that is over a small budget.
/// The call writes `started` into its workspace, and then waits until `go` is there.
async fn storing_call(home: &Home) -> Value {
    let with_stock = Home::with_only(&["ts_checker"]).await;
    home.install_file("ts_checker", &with_stock.plugins().join("ts_checker.wasm"));
    let grant = "allow = { workspace = 'read', commands = ['sh ...'] }\nlimits.storage = '1 MiB'";
    home.write_grant("ts_checker", grant);
    let script = "touch started; until [ -e go ]; do sleep 0.05; done
        for line in $(seq 150); do echo \"a.ts($line,1): error TS2322: Wrong.\"; done; exit 1";
    write(home.workspace().join("check.sh"), script);
    json!({ "typecheck_command": "sh check.sh", "skip": ["lint", "build", "test"] })
}

fn tenants_with_storage(home: &Home) -> Vec<String> {
    let entries = home.path().join("storage").read_dir().into_iter().flatten();
    let mut names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[tokio::test]
async fn a_call_that_outlasts_its_tenant_leaves_no_storage() {
    let home = Home::with_only(&[]).await;
    let (arguments, workspace) = (storing_call(&home).await, home.workspace());
    home.run(&["tenant", "add", "acme"]).await;
    let call = async |tenant| {
        let flags = ["--tenant", tenant, "--workspace", workspace.to_str().unwrap(), "--result-budget", "2KiB"];
        assert!(home.call("ts_checker", arguments.clone(), &flags).await["next_cursor"].is_string());
    };
    let remove = async {
        eventually("the call runs", async || workspace.join("started").exists()).await;
        home.run(&["tenant", "remove", "acme"]).await;
        write(workspace.join("go"), "");
    };
    tokio::join!(call("acme"), remove);
    call("default").await;
    assert_eq!(tenants_with_storage(&home), ["default"]);

    let backup = home.beside("backup.db");
    home.run(&["db", "backup", backup.to_str().unwrap()]).await;
    home.run(&["db", "restore", backup.to_str().unwrap()]).await;
    assert_eq!(tenants_with_storage(&home), [""; 0]);
}

#[tokio::test]
async fn a_replica_deletes_a_removed_tenants_storage_while_it_runs_or_when_it_starts() {
    let site = Site::on_postgres().await;
    let (home, replica) = (&site.home, site.replica());
    let (arguments, workspace) = (storing_call(home).await, home.workspace());
    write(workspace.join("go"), "");
    for tenant in ["early", "kept", "late"] {
        home.run(&["tenant", "add", tenant]).await;
        let flags = ["--tenant", tenant, "--workspace", workspace.to_str().unwrap(), "--result-budget", "2KiB"];
        replica.call("ts_checker", arguments.clone(), &flags).await;
    }
    home.run(&["tenant", "remove", "early"]).await;
    assert_eq!(tenants_with_storage(&replica), ["early", "kept", "late"]);

    let _server = replica.serve().await;
    eventually("the start deletes one", async || tenants_with_storage(&replica) == ["kept", "late"]).await;
    home.run(&["tenant", "remove", "late"]).await;
    eventually("the removal deletes another", async || tenants_with_storage(&replica) == ["kept"]).await;
}
