//! What plugins and named queries learn of the user.

use mortise_tests::{query_sqlite, run_sqlite_script};

use super::*;
use crate::production::platform::Platform;
use crate::scripted::{self, results, take_steps};

#[tokio::test]
async fn a_plugin_learns_the_user_only_with_a_grant() {
    let (home, steps) = (Home::with_only(&[]).await, json!([["user"]]));
    scripted::install(&home, &json!({ "tools": [scripted::tool("act")], "permissions": { "user": true } }), "");
    write(home.path().join("mortise.toml"), "groups = { a = {}, b = {} }");
    let server = home.serve().await;
    let ada = client_with(&home, &server, &["--user", "https://id.example#A1", "--groups", "a,b"]).await;
    assert_contains!(take_steps(&ada, "act", steps.clone()).await.error(), "mortise plugin grant scripted --user");

    home.run(&["plugin", "grant", "scripted", "--user"]).await;
    eventually("it is granted", async || !take_steps(&ada, "act", steps.clone()).await.is_error()).await;
    let user = json!({ "id": "https://id.example#A1", "issuer": "https://id.example", "subject": "A1", "name": "A1", "groups": ["a", "b"] });
    assert_eq!(results(&ada, "act", steps.clone()).await[0], user);
    assert_eq!(results(&client_with(&home, &server, &[]).await, "act", steps).await, json!([null]));
}

#[tokio::test]
async fn a_report_that_can_learn_the_user_is_cached_for_each_and_removed_with_them() {
    let home = Home::with_only(&[]).await;
    home.install("bare-adapter");
    home.write_grant("bare-adapter", "allow.http = ['https://platform.example']");
    let platform = Platform::behind(&home).await;
    home.connect("default", "bare-adapter", &json!({ "account": "a", "token": "token-of-a" })).await;
    let manifest =
        json!({ "tools": [scripted::report("mine")], "permissions": { "user": true, "datasets": ["frozen/*"] } });
    scripted::install(&home, &manifest, "allow = { user = true, datasets = ['frozen/*'] }");
    let server = home.serve().await;
    for (user, cache) in [("ada", "miss"), ("bob", "miss"), ("ada", "hit")] {
        let client = client_with(&home, &server, &["--user", user]).await;
        let reply = client.call("mine", json!({ "platform": "bare-adapter", "steps": [["user"]] })).await.value();
        assert_eq!(json!([reply["data"]["results"][0]["id"], reply["cache"]]), json!([user, cache]));
    }

    // Her report goes with her, though it came by the tenant's connection.
    home.run(&["user", "remove", "default", "ada"]).await;
    let query = |select: &str| query_sqlite(&home.path().join("mortise.db"), select);
    let cached_for = || query("SELECT group_concat(user_id) FROM cache");
    assert_eq!(cached_for(), "bob");

    // One that is still being fetched is not kept.
    let eve = client_with(&home, &server, &["--user", "eve"]).await;
    platform.set_answering(false);
    let removal = async {
        eventually("the platform is asked", async || !platform.requests().is_empty()).await;
        home.run(&["user", "remove", "default", "eve"]).await;
        platform.set_answering(true);
    };
    let arguments = json!({ "platform": "bare-adapter", "steps": [["fetch", "frozen/totals@1"]] });
    // Her call may be cut short, and the fetch then goes on without it.
    tokio::join!(eve.call("mine", arguments), removal);
    let fetches = || query("SELECT count(*) FROM leases WHERE name LIKE 'report %'");
    eventually("the fetch has ended", async || fetches() == "0").await;
    assert_eq!(cached_for(), "bob");
}

#[tokio::test]
async fn a_named_query_binds_the_user_and_no_argument_can_name_another() {
    let home = Home::with_only(&["sql"]).await;
    let parameters = "[{ name: owner, type: string, fromUser: subject }, { name: most, type: integer, default: 9 }]";
    let query = format!(
        "{{ description: Mine., statement: 'select note from notes where owner = ? limit ?', parameters: {parameters} }}"
    );
    write(home.plugins().join("db.sql.yaml"), format!("tools:\n  mine: {query}"));
    home.run(&["plugin", "grant", "db"]).await;
    let script =
        "create table notes (owner, note); insert into notes values ('ada', 'hers'), ('bob', 'his'), (null, 'lost')";
    run_sqlite_script(&home.workspace().join("notes.db"), script);
    home.connect("default", "db", &json!({ "url": "sqlite:notes.db" })).await;

    let server = home.serve().await;
    let ada = client_with(&home, &server, &["--user", "ada"]).await;
    assert_eq!(ada.tool("db_mine").await["inputSchema"]["properties"].get("owner"), None);
    assert_eq!(ada.call("db_mine", json!({})).await.value()["rows"], json!([["hers"]]));
    assert_eq!(ada.call("db_mine", json!({ "owner": "bob" })).await.error()["error"], "invalid_arguments");
    let nobody = client_with(&home, &server, &[]).await;
    assert_eq!(nobody.call("db_mine", json!({})).await.error()["error"], "no_user");
}
