use mortise_tests::{assert_contains, write};
use serde_json::json;

use super::Site;
use super::platform::{Platform, connect, totals};

const WRONG: &str = "this is not the database's master key";

on_both_databases!(
    after_a_rotation_all_still_opens_and_verifies_with_only_the_new_key,
    retiring_with_the_older_key_is_refused
);

async fn after_a_rotation_all_still_opens_and_verifies_with_only_the_new_key(site: Site) {
    let (home, _platform) = (&site.home, Platform::behind(&site.home).await);
    connect(home, "default").await;
    let ((server, client), old_key) = (site.serve().await, site.master_key());
    let opens_with = async |key: &str| {
        let output = home.command(&["tenant", "list"]).env("MORTISE_MASTER_KEY", key).output().await.unwrap();
        assert!(output.status.success() || String::from_utf8_lossy(&output.stderr).contains(WRONG), "{output:?}");
        output.status.success()
    };

    home.run(&["master-key", "rotate"]).await;
    let files = home.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let kept = Vec::from_iter(files.filter(|file| file.extension().is_some_and(|end| end == "old")));
    assert_eq!(std::fs::read_to_string(&kept[0]).unwrap(), old_key);
    // Other replicas may still have the old one.
    assert_eq!(opens_with(&old_key).await, site.postgres.is_some());

    let second_key = site.master_key();
    home.set("MORTISE_MASTER_KEY", &second_key);
    let third_key = home.run(&["master-key", "rotate"]).await;
    assert!(opens_with(&second_key).await && opens_with(&third_key).await);
    home.set("MORTISE_MASTER_KEY", &third_key);
    home.run(&["master-key", "retire"]).await;
    assert!(!opens_with(&old_key).await && !opens_with(&second_key).await);

    assert_eq!(totals(&client, 1).await.value()["cache"], "miss");
    server.stop().await;
    assert_eq!(totals(&home.serve().await.client(&client.key), 2).await.value()["cache"], "miss");
    assert_contains!(home.run(&["audit", "verify"]).await, "is sound");
    assert_contains!(home.run(&["audit", "list", "--event", "master_key"]).await, "added", "retired");
}

#[tokio::test]
async fn what_the_old_key_wrapped_is_gone_from_the_file() {
    let site = Site::on_sqlite().await;
    let contents = || std::fs::read(site.home.path().join("mortise.db")).unwrap();
    let known = b"a row that an older master key wrapped";
    site.sql(&format!(
        "INSERT INTO data_keys (name, wrapped) VALUES ('older', CAST('{}' AS BLOB))",
        known.escape_ascii()
    ));
    site.sql("PRAGMA wal_checkpoint(TRUNCATE)");
    assert!(contents().windows(known.len()).any(|bytes| bytes == known));
    site.home.run(&["master-key", "rotate"]).await;
    assert!(!contents().windows(known.len()).any(|bytes| bytes == known));
}

#[tokio::test]
async fn a_missing_wrong_or_damaged_key_is_refused_and_never_replaced() {
    let site = Site::on_sqlite().await;
    let (home, key, file) = (&site.home, site.master_key(), site.home.path().join("master.key"));
    std::fs::remove_file(&file).unwrap();
    for command in [&["init"][..], &["master-key", "rotate"]] {
        assert_contains!(home.fail(command).await, "master key is missing", "MORTISE_MASTER_KEY");
    }
    assert!(!file.exists());
    for (text, cause) in
        [("ab".repeat(32), WRONG), (String::new(), "64 hex digits"), (key[..40].into(), "64 hex digits")]
    {
        write(&file, &text);
        assert_contains!(home.fail(&["init"]).await, cause, file.display());
        assert_eq!(site.master_key(), text);
    }
    write(&file, format!("\u{feff} {} \r\n", key.trim().to_uppercase()));
    assert_eq!(home.json(&["call", "mirror"]).await, json!({}));
    site.sql("DELETE FROM data_keys");
    assert_contains!(home.fail(&["init"]).await, "data_keys is empty");
}

async fn retiring_with_the_older_key_is_refused(site: Site) {
    let (home, old_key) = (&site.home, site.master_key());
    home.set("MORTISE_MASTER_KEY", &old_key);
    let new_key = home.run(&["master-key", "rotate"]).await;
    assert_contains!(home.fail(&["master-key", "retire"]).await, "newer master key");

    home.set("MORTISE_MASTER_KEY", &new_key);
    let newest_key = home.run(&["master-key", "rotate"]).await;
    assert_contains!(home.fail(&["master-key", "retire"]).await, "newer master key");

    home.set("MORTISE_MASTER_KEY", &newest_key);
    home.run(&["master-key", "retire"]).await;
    home.set("MORTISE_MASTER_KEY", &old_key);
    assert_contains!(home.fail(&["tenant", "list"]).await, WRONG);
}
