use std::os::unix::fs::PermissionsExt;

use mortise_tests::{Client, Home, Postgres, assert_contains, write};
use serde_json::json;

use super::Site;
use super::platform::{Platform, connect, totals};

on_both_databases!(a_backup_of_a_live_host_restores_into_a_clean_home);

async fn fill(client: &Client) {
    client.call("swap", json!({ "kept": "é" })).await.value();
    assert_eq!(totals(client, 1).await.value()["cache"], "miss");
}

/// Uses the key, the stored value, the cached report and the login that [`fill`] left.
async fn assert_filled(home: &Home, key: &str) {
    let server = home.serve().await;
    let client = server.client(key);
    assert_eq!(client.call("swap", json!({})).await.value(), json!({ "kept": "é" }));
    assert_eq!(totals(&client, 1).await.value()["cache"], "hit");
    assert_eq!(totals(&client, 2).await.value()["cache"], "miss");
    assert_contains!(home.run(&["audit", "verify"]).await, "is sound");
}

async fn a_backup_of_a_live_host_restores_into_a_clean_home(site: Site) {
    let (home, _platform) = (&site.home, Platform::behind(&site.home).await);
    connect(home, "default").await;
    let (_server, client) = site.serve().await;
    fill(&client).await;
    let (file, rows) = (home.workspace().join("it's a backup.db"), home.audit().await);
    let busy = async {
        loop {
            client.call("mirror", json!({})).await.value();
        }
    };
    tokio::select! {
        () = busy => {}
        _ = home.run(&["db", "backup", "it's a backup.db"]) => {}
    }
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);
    assert_contains!(home.fail(&["db", "backup", "it's a backup.db"]).await, "exists already");
    assert_contains!(home.fail(&["db", "backup", "no/such/folder.db"]).await, "cannot write");
    assert_eq!(home.workspace().read_dir().unwrap().count(), 1);

    let restored = site.replica();
    restored.set("MORTISE_DATABASE_URL", "");
    restored.set("MORTISE_MASTER_KEY", "");
    write(restored.path().join("mortise.db"), std::fs::read(file).unwrap());
    assert_contains!(restored.fail(&["tenant", "list"]).await, "master key is missing");
    write(restored.path().join("master.key"), site.master_key());
    assert_eq!(restored.audit().await[..rows.len()], rows);
    assert_filled(&restored, &client.key).await;
}

#[tokio::test]
async fn a_home_moves_to_postgres_whole_and_only_into_an_empty_database() {
    let (site, postgres) = (Site::on_sqlite().await, Postgres::new().await);
    let (home, _platform) = (&site.home, Platform::behind(&site.home).await);
    connect(home, "default").await;
    let (server, client) = site.serve().await;
    fill(&client).await;
    futures::future::join_all((0..100).map(|_| client.call("mirror", json!({})))).await;
    server.stop().await;

    assert_contains!(home.fail(&["db", "copy", "other.db"]).await, "must start with postgres://");
    let rows = home.whole_audit().await;
    home.run(&["db", "copy", &postgres.url()]).await;
    let other = Home::with_only(&[]).await;
    assert_contains!(other.fail(&["db", "copy", &postgres.url()]).await, "has used that database already");

    std::fs::remove_file(home.path().join("mortise.db")).unwrap();
    home.set("MORTISE_DATABASE_URL", &postgres.url());
    let mut copied = home.whole_audit().await;
    assert_eq!(copied.pop().unwrap()["event"], "database.copied");
    assert_eq!(copied, rows);
    assert_filled(home, &client.key).await;
}
