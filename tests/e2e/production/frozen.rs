//! What each release built and stored must keep working. Mend the host, never the files in `tests/frozen/VERSION`.

use std::path::PathBuf;

use mortise_tests::{Home, Postgres, Server, SigningIn, assert_contains, python, root, write};
use serde_json::json;

use super::platform::totals;
use crate::sign_in::start_script;

fn frozen(version: &str) -> PathBuf {
    root().join("tests/frozen").join(version)
}

/// A copy of the home that 0.1 left.
pub fn thaw() -> Home {
    thaw_of("0.1")
}

fn thaw_of(version: &str) -> Home {
    let home = Home::absent();
    for folder in ["", "plugins"] {
        let files = frozen(version).join(folder).read_dir().unwrap().map(Result::unwrap);
        for file in files.filter(|file| file.path().is_file()) {
            write(home.path().join(folder).join(file.file_name()), std::fs::read(file.path()).unwrap());
        }
    }
    home
}

/// A database as that release would have left it on PostgreSQL: its schema, and the rows of its frozen home.
async fn postgres_of(version: &str, schema: usize) -> Postgres {
    let postgres = Postgres::new().await;
    postgres.sql("CREATE TABLE schema_version (version BIGINT NOT NULL)");
    for number in 1..=schema {
        let migration = root().join(format!("host/crates/store/migrations/{number:04}.sql"));
        postgres.script(&std::fs::read_to_string(migration).unwrap().replace("-- PostgreSQL only: ", ""));
    }
    let mut rows = std::process::Command::new(python());
    let rows = rows.arg(root().join("tests/frozen/rows.py")).arg(frozen(version).join("mortise.db")).output().unwrap();
    // The rows come in any order, so their references are not checked one by one.
    postgres.script(&format!("SET session_replication_role = replica;\n{}", String::from_utf8(rows.stdout).unwrap()));
    postgres
}

fn key(version: &str, name: &str) -> String {
    std::fs::read_to_string(frozen(version).join(format!("{name}.key"))).unwrap().trim().to_owned()
}

/// Gives the host, and what its plugins reach.
async fn use_what_0_1_has(home: &Home, version: &str) -> [Server; 2] {
    let (outside, checkpoint) =
        (start_script("frozen/outside.mjs", &[]).await, frozen(version).join("checkpoint.json"));
    home.rewrite(&["https://platform.example", "https://shop.example", "https://notes.example"], &outside.origin);
    let found = home.json(&["audit", "verify", "--json", "--checkpoint", checkpoint.to_str().unwrap()]).await;
    assert!(found["rows"].as_u64() > Some(0) && found["pruned"].as_u64() > Some(0), "{found}");
    assert_contains!(home.run(&["key", "list"]).await, "active", "revoked");

    let server = home.serve().await;
    let client = server.client(&key(version, "acme"));
    assert_eq!(client.call("mirror", json!({ "n": 1 })).await.value(), json!({ "n": 1 }));
    assert_eq!(client.call("swap", json!({})).await.value(), json!({ "stored": format!("by {version}") }));
    for (n, cache) in [(1, "hit"), (2, "miss")] {
        let expected = json!({ "data": { "rows": [{ "total": 7, "account": "acme" }] }, "cache": cache });
        assert_eq!(totals(&client, n).await.value(), expected);
    }
    let prompt = client.request("prompts/get", json!({ "name": "choose", "arguments": { "wood": "elm" } })).await;
    assert_eq!(prompt["result"]["messages"][0]["content"]["text"], r#"{"wood":"elm"}"#);
    for (uri, text) in [("woods://index", "{}"), ("woods://kinds/yew", r#"{"wood":"yew"}"#)] {
        assert_eq!(
            client.request("resources/read", json!({ "uri": uri })).await["result"]["contents"][0]["text"],
            text
        );
    }
    let partial =
        json!({ "ref": { "type": "ref/prompt", "name": "choose" }, "argument": { "name": "wood", "value": "" } });
    let completion = client.request("completion/complete", partial).await;
    assert_eq!(completion["result"]["completion"]["values"], json!(["oak", "ash"]));
    [server, outside]
}

async fn use_what_0_2_has(home: &Home) {
    let stock = Home::with_only(&["openapi", "sql"]).await;
    for file in ["openapi.wasm", "openapi.toml", "sql.wasm", "sql.toml"] {
        std::fs::copy(stock.plugins().join(file), home.plugins().join(file)).unwrap();
    }
    // The connection of `orders` names this empty database.
    let _ = std::fs::File::create_new("/tmp/mortise-frozen.db");
    let [server, _outside] = use_what_0_1_has(home, "0.2").await;
    let [acme, ada] = ["acme", "ada"].map(|name| server.client(&key("0.2", name)));
    assert_eq!(acme.call("memo_read", json!({})).await.value(), json!({ "memo": 1 }));
    assert_eq!(acme.call("notes_latest", json!({})).await.value(), json!({ "note": "Buy oak." }));
    assert_eq!(ada.call("orders_mine", json!({ "n": 4 })).await.value()["rows"], json!([["ada", 8]]));
    assert_eq!(ada.call("shop_getOrder", json!({ "id": 7 })).await.value(), json!({ "id": 7, "customer": "ada" }));

    // Her connection is her own, and her group keeps her from the other tools.
    assert_eq!(acme.call("shop_getOrder", json!({ "id": 7 })).await.error()["error"], "not_connected");
    assert_eq!(ada.request("tools/list", json!({})).await["result"]["tools"].as_array().unwrap().len(), 2);
    let signing_in = SigningIn::start(home, &["connect", "acme", "shop"], "").await;
    assert_contains!(signing_in.url.unwrap(), "client_id=frozen-app");
}

#[tokio::test]
async fn the_home_of_0_1_opens_and_all_in_it_works() {
    use_what_0_1_has(&thaw(), "0.1").await;
}

#[tokio::test]
async fn the_postgres_database_of_0_1_is_migrated_and_all_in_it_works() {
    let (home, postgres) = (thaw(), postgres_of("0.1", 1).await);
    home.set("MORTISE_DATABASE_URL", &postgres.url());
    home.run(&["db", "migrate"]).await;
    use_what_0_1_has(&home, "0.1").await;
}

#[tokio::test]
async fn the_home_of_0_2_opens_and_all_in_it_works() {
    use_what_0_2_has(&thaw_of("0.2")).await;
}

#[tokio::test]
async fn the_postgres_database_of_0_2_opens_and_all_in_it_works() {
    let (home, postgres) = (thaw_of("0.2"), postgres_of("0.2", 6).await);
    home.set("MORTISE_DATABASE_URL", &postgres.url());
    home.run(&["db", "migrate"]).await;
    use_what_0_2_has(&home).await;
}

#[tokio::test]
async fn the_backup_of_0_2_is_restored_and_all_in_it_works() {
    let home = Home::absent();
    home.set("MORTISE_MASTER_KEY", &key("0.2", "master"));
    write(home.beside("backup.db"), std::fs::read(frozen("0.2").join("backup.db")).unwrap());
    home.run(&["db", "restore", home.beside("backup.db").to_str().unwrap()]).await;
    use_what_0_2_has(&home).await;
}

#[tokio::test]
async fn the_home_of_0_1_has_rows_in_every_table_and_moves_to_postgres() {
    let (home, postgres) = (thaw(), Postgres::new().await);
    home.run(&["db", "copy", &postgres.url()]).await;
    let tables = "revision data_keys tenants api_keys logins connections cache leases kv plugins audit audit_pruned";
    for table in tables.split(' ') {
        assert_ne!(postgres.sql(&format!("SELECT count(*) FROM {table}")), "0", "{table}");
    }
    home.set("MORTISE_DATABASE_URL", &postgres.url());
    use_what_0_1_has(&home, "0.1").await;
}
