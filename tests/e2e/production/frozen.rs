//! What version 0.1 built and stored must keep working. Mend the host, never the files in `tests/frozen`.

use mortise_tests::{Home, Postgres, assert_contains, write};
use serde_json::json;

use super::frozen_home;
use super::platform::{Platform, totals};

/// A copy of the home that 0.1 left.
pub fn thaw() -> Home {
    let home = Home::absent();
    for folder in ["", "plugins"] {
        let files = frozen_home().join(folder).read_dir().unwrap().map(Result::unwrap);
        for file in files.filter(|file| file.path().is_file()) {
            write(home.path().join(folder).join(file.file_name()), std::fs::read(file.path()).unwrap());
        }
    }
    home
}

async fn use_all_of(home: &Home) {
    let (_platform, checkpoint) = (Platform::behind(home).await, home.path().join("checkpoint.json"));
    let found = home.json(&["audit", "verify", "--json", "--checkpoint", checkpoint.to_str().unwrap()]).await;
    assert!(found["rows"].as_u64() > Some(0) && found["pruned"].as_u64() > Some(0), "{found}");
    assert_contains!(home.run(&["key", "list"]).await, "active", "revoked");

    let server = home.serve().await;
    let client = server.client(std::fs::read_to_string(home.path().join("acme.key")).unwrap().trim());
    assert_eq!(client.call("mirror", json!({ "n": 1 })).await.value(), json!({ "n": 1 }));
    assert_eq!(client.call("swap", json!({})).await.value(), json!({ "stored": "by 0.1" }));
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
}

#[tokio::test]
async fn the_frozen_home_opens_and_all_in_it_works() {
    use_all_of(&thaw()).await;
}

#[tokio::test]
async fn the_frozen_home_has_rows_in_every_table_and_moves_to_postgres() {
    let (home, postgres) = (thaw(), Postgres::new().await);
    home.run(&["db", "copy", &postgres.url()]).await;
    let tables = "revision data_keys tenants api_keys logins connections cache leases kv plugins audit audit_pruned";
    for table in tables.split(' ') {
        assert_ne!(postgres.sql(&format!("SELECT count(*) FROM {table}")), "0", "{table}");
    }
    home.set("MORTISE_DATABASE_URL", &postgres.url());
    use_all_of(&home).await;
}
