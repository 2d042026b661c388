//! A backup brings back the whole home, and nothing from after it.

use std::path::{Path, PathBuf};

use mortise_tests::{Home, assert_contains, query_sqlite, write};
use serde_json::{Value, json};

use super::frozen::thaw;
use super::{Site, file_holds};

const SETTINGS: &str = "# The door code is 4711-door.
[tenant]
queue = 77
[network.rewrite]
'https://plain.example' = 'http://127.0.0.1:9/plain'
'https://password.example' = 'http://me:a-url-password@127.0.0.1:9'
'https://query.example' = 'http://127.0.0.1:9/?key=a-url-query'
";

async fn back_up(home: &Home) -> PathBuf {
    let file = home.beside("backup.db");
    home.run(&["db", "backup", file.to_str().unwrap()]).await;
    file
}

/// A backup as 0.1 wrote it, of the home that 0.1 left.
fn back_up_as_0_1(home: &Home) -> PathBuf {
    let file = home.beside("backup.db");
    home.sql(&format!("VACUUM INTO '{}'", file.display()));
    file
}

fn restore(file: &Path) -> [&str; 3] {
    ["db", "restore", file.to_str().unwrap()]
}

/// A place on another machine that holds only the master key.
fn empty_home_with_key_of(home: &Home) -> Home {
    let empty = Home::absent();
    write(empty.path().join("master.key"), std::fs::read(home.path().join("master.key")).unwrap());
    empty
}

async fn tenants(home: &Home) -> Vec<String> {
    let listed = home.run(&["tenant", "list"]).await;
    let mut names = Vec::from_iter(listed.lines().map(|line| line.split('\t').next().unwrap().to_owned()));
    names.sort();
    names
}

/// Adds the tenant `later` under a host, and kills that, so that the change is only in the write-ahead log.
async fn leave_a_log(home: &Home) {
    let server = home.serve().await;
    let client = server.client(&home.tenant("later").await);
    for n in 0..20 {
        client.call("swap", json!({ "n": n })).await.value();
    }
    server.kill().await;
    assert!(file_holds(&home.path().join("mortise.db-wal"), "later"));
}

async fn assert_sound_and_from_before_the_log(home: &Home) {
    assert!(!tenants(home).await.contains(&"later".to_owned()), "the log was replayed");
    assert_eq!(query_sqlite(&home.path().join("mortise.db"), "PRAGMA integrity_check"), "ok");
    assert_contains!(home.run(&["audit", "verify"]).await, "is sound");
}

/// A stock home in which `meta` has no permissions and `tiktok` is removed.
async fn narrowed_stock_home() -> Home {
    let home = Home::new().await;
    home.run(&["plugin", "revoke", "meta"]).await;
    home.run(&["plugin", "remove", "tiktok"]).await;
    home
}

async fn assert_still_narrowed(home: &Home) {
    home.run(&["init"]).await;
    let allowed = async |plugin| home.json(&["plugin", "inspect", plugin, "--json"]).await["grant"]["allow"].take();
    assert_eq!(allowed("meta").await, Value::Null);
    assert_contains!(allowed("google").await, "googleapis.com");
    assert!(home.plugins().join(".stock.json").exists() && !home.plugins().join("tiktok.wasm").exists());
}

#[tokio::test]
async fn plugins_grants_and_settings_come_back_and_no_secret_is_in_the_file() {
    let home = narrowed_stock_home().await;
    write(home.path().join("mortise.toml"), SETTINGS);
    let file = back_up(&home).await;
    let (bytes, master_key) = (std::fs::read(&file).unwrap(), std::fs::read_to_string(home.path().join("master.key")));
    let text = String::from_utf8_lossy(&bytes);
    assert!(text.starts_with("SQLite format 3") && text.contains("127.0.0.1:9/plain"), "it holds no settings");
    for secret in ["4711-door", "a-url-password", "a-url-query", master_key.unwrap().trim()] {
        assert!(!text.contains(secret), "{secret}");
    }

    let restored = empty_home_with_key_of(&home);
    restored.run(&restore(&file)).await;
    assert_still_narrowed(&restored).await;
    assert_contains!(std::fs::read_to_string(restored.path().join("mortise.toml")).unwrap(), "queue = 77", "/plain");
}

#[tokio::test]
async fn a_backup_that_is_only_copied_into_an_empty_home_brings_its_own_grants() {
    let home = narrowed_stock_home().await;
    let restored = empty_home_with_key_of(&home);
    std::fs::copy(back_up(&home).await, restored.path().join("mortise.db")).unwrap();
    assert_still_narrowed(&restored).await;
}

#[tokio::test]
async fn restoring_after_a_kill_keeps_what_it_replaces_and_the_homes_own_places() {
    let site = Site::on_sqlite().await;
    let (home, settings) = (&site.home, site.home.path().join("mortise.toml"));
    write(&settings, "cache_dir = 'cache-before'\ntenant.queue = 77");
    let file = back_up(home).await;
    leave_a_log(home).await;
    std::fs::rename(home.plugins(), home.path().join("moved")).unwrap();
    write(home.path().join("moved/added-later.toml"), "");
    write(&settings, "cache_dir = 'cache-now'\nplugins_dir = 'moved'\ntenant.queue = 88");

    home.run(&restore(&file)).await;
    assert_sound_and_from_before_the_log(home).await;
    assert_contains!(std::fs::read_to_string(&settings).unwrap(), "cache-now", "moved", "77");
    assert!(home.path().join("moved/tool.wasm").exists() && !home.path().join("moved/added-later.toml").exists());
    assert_eq!(home.run(&["audit", "list", "--event", "database.restored"]).await.lines().count(), 1);

    let mut entries = home.path().read_dir().unwrap().map(Result::unwrap);
    let kept = entries.find(|entry| entry.file_name().to_str().unwrap().starts_with("before-restore-")).unwrap().path();
    assert_contains!(query_sqlite(&kept.join("mortise.db"), "SELECT name FROM tenants"), "later");
    assert!(file_holds(&kept.join("mortise.toml"), "88"));
}

#[tokio::test]
async fn a_wrong_file_a_wrong_key_or_a_running_host_changes_nothing() {
    let (site, stranger) = (Site::on_sqlite().await, Home::with_only(&[]).await);
    let (home, file) = (&site.home, back_up(&site.home).await);
    home.run(&["tenant", "add", "later"]).await;

    let whole = std::fs::read(&file).unwrap();
    for (name, bytes) in [("page", &b"<html>"[..]), ("empty", b""), ("half", &whole[..whole.len() / 2])] {
        write(home.beside(name), bytes);
        assert_contains!(home.fail(&restore(&home.beside(name))).await, "is not a backup");
    }
    query_sqlite(&home.beside("other.db"), "CREATE TABLE recipes (name TEXT)");
    assert_contains!(home.fail(&restore(&home.beside("other.db"))).await, "is not a backup");
    assert_contains!(home.fail(&restore(&back_up(&stranger).await)).await, "master key");
    let server = home.serve().await;
    assert_contains!(home.fail(&restore(&file)).await, "is in use");
    assert!(server.stop().await.success());

    assert_eq!(tenants(home).await, ["default", "later"]);
    let names = Vec::from_iter(home.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name()));
    assert!(!format!("{names:?}").contains("before-restore") && home.plugins().join("tool.wasm").exists(), "{names:?}");
    home.run(&restore(&file)).await;
    assert_eq!(tenants(home).await, ["default"]);
    assert!(std::fs::read(&file).unwrap() == whole, "restoring changed the backup");
}

#[tokio::test]
async fn a_killed_hosts_log_is_dropped_when_a_backup_is_copied_over_its_database() {
    let (current, earlier) = (Site::on_sqlite().await.home, thaw());
    for (home, file) in [(&current, back_up(&current).await), (&earlier, back_up_as_0_1(&earlier))] {
        leave_a_log(home).await;
        std::fs::copy(file, home.path().join("mortise.db")).unwrap();
        assert_sound_and_from_before_the_log(home).await;
    }
}

#[tokio::test]
async fn a_killed_hosts_log_is_replayed_into_its_own_file_and_refused_beside_an_earlier_copy() {
    let home = Site::on_sqlite().await.home;
    let (database, earlier) = (home.path().join("mortise.db"), home.beside("earlier.db"));
    std::fs::copy(&database, &earlier).unwrap();
    home.run(&["tenant", "add", "between"]).await;
    leave_a_log(&home).await;

    // Moving a whole home gives its files new identities, but the log is still its database's own.
    let moved = empty_home_with_key_of(&home);
    for file in home.path().read_dir().unwrap().map(Result::unwrap).filter(|file| file.path().is_file()) {
        std::fs::copy(file.path(), moved.path().join(file.file_name())).unwrap();
    }
    assert_eq!(tenants(&moved).await, ["between", "default", "later"]);

    std::fs::copy(&earlier, &database).unwrap();
    assert_contains!(home.fail(&["tenant", "list"]).await, "mortise.db-wal");
    assert!(std::fs::read(&database).unwrap() == std::fs::read(&earlier).unwrap(), "the log was replayed");
    std::fs::remove_file(home.path().join("mortise.db-wal")).unwrap();
    assert_eq!(tenants(&home).await, ["default"]);
}

#[tokio::test]
async fn a_backup_by_0_1_restores_the_database_alone_and_says_so() {
    let home = thaw();
    let file = back_up_as_0_1(&home);
    home.run(&["tenant", "add", "later"]).await;
    assert_contains!(home.said(&restore(&file)).await, "holds no plugins");
    assert_sound_and_from_before_the_log(&home).await;
    assert_eq!(home.call("swap", json!({}), &["--tenant", "acme"]).await, json!({ "stored": "by 0.1" }));
}

#[tokio::test]
async fn a_backup_of_postgres_lacks_its_url_and_restores_only_into_an_empty_database() {
    let site = Site::on_postgres().await;
    let (home, postgres) = (&site.home, site.postgres.as_ref().unwrap());
    home.set("MORTISE_DATABASE_URL", "");
    write(home.path().join("mortise.toml"), format!("database_url = '{}'\ntenant.queue = 77", postgres.url()));
    home.call("swap", json!({ "kept": true }), &[]).await;
    let file = back_up(home).await;
    assert!(file_holds(&file, "queue") && !file_holds(&file, &postgres.url()));

    home.run(&["tenant", "add", "later"]).await;
    assert_eq!(home.pipe(&restore(&file), "").await.code, 1);
    assert_eq!(tenants(home).await, ["default", "later"]);

    let (restored, empty) = (empty_home_with_key_of(home), postgres.add_database("restored"));
    write(restored.path().join("mortise.toml"), format!("database_url = '{empty}'"));
    restored.run(&restore(&file)).await;
    assert_eq!(restored.call("swap", json!({}), &[]).await, json!({ "kept": true }));
    assert_eq!(tenants(&restored).await, ["default"]);
    assert!(file_holds(&restored.path().join("mortise.toml"), &empty) && !restored.path().join("mortise.db").exists());
}
