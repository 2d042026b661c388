//! Keys that name a user, and changing a key.

use mortise_tests::Postgres;

use super::*;
use crate::scripted::{self, results};

async fn scripted_home(home: Home) -> Home {
    home.init_with_only(&["ping"]).await;
    scripted::install(&home, &scripted::manifest(), scripted::GRANT);
    home
}

#[tokio::test]
async fn every_row_and_log_line_of_a_call_names_its_user_and_the_name_is_signed() {
    let home = scripted_home(Home::absent()).await;
    let server = home.serve().await;
    let ada = client_with(&home, &server, &["--user", " Ada@Example.com "]).await;
    results(&ada, "act", json!([["log", "a line of hers"]])).await;
    assert!(ada.call("missing", json!({})).await.is_error());
    client_with(&home, &server, &["--user", "bob"]).await.call("ping", json!({})).await.value();
    client_with(&home, &server, &[]).await.call("ping", json!({})).await.value();

    let hers = rows(&home, &["--user", "ADA@example.com "]).await;
    let events = Vec::from_iter(hers.iter().map(|row| row["event"].clone()));
    assert_eq!(events, ["mcp.tool_started", "mcp.tool_called", "mcp.tool_failed"]);
    assert!(hers.iter().all(|row| row["user"] == "ada@example.com"));
    assert_eq!(home.audit().await.last().unwrap()["user"], Value::Null);
    server.wait_for_log("a line of hers").await;
    assert_contains!(server.log().lines().find(|line| line.contains("a line of hers")).unwrap(), "ada@example.com");

    assert_contains!(home.run(&["audit", "verify"]).await, "sound");
    home.sql("UPDATE audit SET user_id = 'eve' WHERE user_id = 'bob'");
    assert_contains!(home.fail(&["audit", "verify"]).await, "damaged");
}

#[tokio::test]
async fn key_set_changes_what_a_running_host_allows_on_both_databases() {
    let (postgres, on_postgres) = (Postgres::new().await, Home::absent());
    on_postgres.set("MORTISE_DATABASE_URL", &postgres.url());
    for home in [Home::absent(), on_postgres] {
        let home = scripted_home(home).await;
        let server = home.serve().await;
        let client = client_with(&home, &server, &["--tools", "!act", "--user", "ada", "--expires", "90d"]).await;
        assert_eq!(client.tools().await, ["look", "ping"]);
        assert!(client.call("act", json!({})).await.is_error());

        home.run(&["key", "set", &client.key, "--tools", "*,!look,!ping"]).await;
        eventually("the change holds", async || client.tools().await == ["act"]).await;
        let listed = async || home.json(&["key", "list", "--json"]).await[0].take();
        assert!(listed().await["expiresAt"].is_string());
        home.run(&["key", "set", &client.key, "--expires", " Never"]).await;
        let key = listed().await;
        assert_eq!(json!([key["expiresAt"], key["tools"], key["user"]]), json!([null, ["*", "!look", "!ping"], "ada"]));
        let changes = rows(&home, &["--event", "key.changed", "--tenant", "default"]).await;
        assert_eq!(changes[1]["metadata"], json!({ "key": key["id"], "expiresAt": null }));
        assert_eq!(rows(&home, &["--user", "Ada"]).await.len(), 1);
    }
}

#[tokio::test]
async fn a_change_that_is_likely_a_slip_is_refused_with_its_cause() {
    let home = Home::with_only(&["ping"]).await;
    let (key, admin) = (home.key("default").await, home.run(&["key", "create", "--admin"]).await);
    let cases: [(&[&str], &str); 11] = [
        (&["create", "default", "--user", "ada lovelace"], "cannot be a user"),
        (&["create", "default", "--tools", "!pnig"], "\"!pnig\" matches no tool"),
        (&["create", "default", "--accounts", "acme"], "none of the tenant's connections"),
        (&["create", "default", "--user", "ada", "--groups", "sales"], "no group \"sales\""),
        (&["create", "default", "--role", "viewer"], "--role"),
        (&["create", "--admin", "--role", "boss"], "admin, approver or viewer"),
        (&["set", &key], "--tools"),
        (&["set", &key, "--role", "viewer"], "only an admin key"),
        (&["set", &key, "--expires", "2001-01-01"], "in the past"),
        (&["set", &admin, "--tools", "ping"], "calls no tools"),
        (&["set", "0123456789ab", "--tools", "ping"], "no key"),
    ];
    for (arguments, cause) in cases {
        assert_contains!(home.fail(&[&["key"], arguments].concat()).await, cause);
    }
    home.run(&["key", "revoke", &key]).await;
    assert_contains!(home.fail(&["key", "set", &key, "--expires", "never"]).await, "revoked");
    assert!(rows(&home, &["--event", "key.changed"]).await.is_empty());
}

#[tokio::test]
async fn groups_narrow_only_the_keys_that_are_in_one_and_doctor_names_a_slip() {
    let home = scripted_home(Home::absent()).await;
    write(
        home.path().join("mortise.toml"),
        "groups.readers.tools = ['!act', '!sned']\ngroups.lost = { tenant = 'gone', accounts = ['!globx'] }",
    );
    let server = home.serve().await;
    let reader = client_with(&home, &server, &["--user", "ada", "--groups", "readers", "--tools", "act,look"]).await;
    assert_eq!(reader.tools().await, ["look"]);
    assert_eq!(client_with(&home, &server, &["--user", "bob"]).await.tools().await, ["act", "look", "ping"]);
    home.run(&["key", "set", &reader.key, "--groups", ""]).await;
    eventually("she is in no group", async || reader.tools().await == ["act", "look"]).await;
    assert_contains!(
        home.pipe(&["doctor"], "").await.stdout,
        "\"!sned\" matches no tool",
        "gone does not exist",
        "!globx"
    );
}

#[tokio::test]
async fn a_user_past_their_rate_is_refused_on_all_their_keys_and_another_user_is_not() {
    let home = Home::with_only(&["ping"]).await;
    home.set("MORTISE_TENANT_USER_RATE", "1");
    let server = home.serve().await;
    let mut clients = Vec::new();
    for user in ["ada", "ada", "bob"] {
        clients.push(client_with(&home, &server, &["--user", user]).await);
    }
    let call = async |index: usize| ping(&server, &clients[index].key).await.1;
    // Each key calls less than once a second, so only their sum can pass the rate.
    eventually("her second key is refused", async || {
        tokio::time::sleep(std::time::Duration::from_millis(1100)).await;
        let (first, second, bobs) = tokio::join!(call(0), call(1), call(2));
        assert_contains!(bobs, r#""ok":true"#);
        (first + &second).contains("Each user may make 1 calls a second")
    })
    .await;
}
