//! Files of queries and SQLite files, beside the host's other features.

use std::os::unix::fs::symlink;

use mortise_tests::{Home, Terminal, assert_contains, eventually, query_sqlite, run_sqlite_script, write};
use serde_json::json;

use super::{PATIENT_GRANT, connect, drop_in, home_with, try_connect};

const FILE: &str = "\
tools:
  names:
    description: All names.
    statement: select name from people
  add:
    description: Adds a name.
    statement: insert into people values (?)
    writes: true
    parameters: [{ name: name, type: string }]
";

fn make_people(home: &Home, file: &str, name: &str) {
    run_sqlite_script(
        &home.workspace().join(file),
        &format!("create table people (name); insert into people values ('{name}')"),
    );
}

#[tokio::test]
async fn connect_asks_for_the_url_alone_and_each_tenant_has_its_own_file() {
    let home = home_with(FILE).await;
    let key = home.tenant("acme").await;
    make_people(&home, "a 100%.db", "Ada");
    make_people(&home, "b.db", "Bob");
    let mut terminal = Terminal::mortise(&home, 200, &["connect", "acme", "db"]);
    terminal.answer("url [hidden]", "host=db password=hunter2").await;
    terminal.answer("url [hidden]", "sqlite:a 100%25.db").await;
    let (succeeded, screen) = terminal.end().await;
    assert!(succeeded && !screen.contains("hunter2"), "{screen}");
    assert_contains!(screen, "no database's URL", "Trying the connection");
    connect(&home, &["default", "db"], "sqlite://b.db").await;

    // The paths were relative to where `connect` ran.
    let mut serve = home.command(&["serve", "--listen", "127.0.0.1:0"]);
    serve.current_dir(home.path());
    let server = mortise_tests::Server::start(serve).await;
    let (acme, default) = (server.client(&key), server.client(&home.key("default").await));
    assert_eq!(acme.call("db_names", json!({})).await.value()["rows"], json!([["Ada"]]));
    assert_eq!(default.call("db_names", json!({})).await.value()["rows"], json!([["Bob"]]));
    connect(&home, &["acme", "db"], "sqlite:b.db").await;
    eventually("the new connection is used", async || acme.call("db_names", json!({})).await.text().contains("Bob"))
        .await;

    std::fs::remove_file(home.workspace().join("b.db")).unwrap();
    let gone = default.call("db_add", json!({ "name": "Eve" })).await.error();
    assert!(gone["connect"] == "mortise connect default db" && !gone.to_string().contains("b.db"), "{gone}");
    assert!(!home.workspace().join("b.db").exists());
}

#[tokio::test]
async fn the_hosts_own_database_is_refused_under_any_name() {
    let (home, own) = (home_with("query: true").await, |home: &Home| home.path().join("mortise.db"));
    symlink(own(&home), home.workspace().join("link.db")).unwrap();
    std::fs::hard_link(own(&home), home.workspace().join("same.db")).unwrap();
    home.run(&["db", "backup", "backup.db"]).await;
    write(home.workspace().join("notes.txt"), "This is no database, though it is long enough to have a header.");
    for (file, cause) in [
        (own(&home).to_str().unwrap(), "Mortise's own"),
        ("../home/master.key", "Mortise's own"),
        ("link.db", "Mortise's own"),
        ("same.db", "Mortise's own"),
        ("backup.db", "Mortise's own"),
        ("notes.txt", "not a database"),
        ("absent.db", "absent.db is not a file"),
        (":memory:", "is not a file"),
    ] {
        let output = try_connect(&home, &["default", "db"], &format!("sqlite:{file}")).await;
        assert!(output.code == 1 && output.stderr.contains(cause), "{file}: {output:?}");
    }

    // The file is checked again at each call, since another may have taken its place.
    make_people(&home, "people.db", "Ada");
    connect(&home, &["default", "db"], "sqlite:people.db").await;
    std::fs::rename(home.workspace().join("link.db"), home.workspace().join("people.db")).unwrap();
    assert_contains!(home.call("db_query", json!({ "sql": "select * from logins" }), &[]).await, "Mortise's own");
}

#[tokio::test]
async fn a_file_with_a_mistake_is_refused_with_its_line_and_an_edit_is_served() {
    let home = Home::with_only(&["sql"]).await;
    write(home.workspace().join("db.sql.yaml"), FILE.replace("    writes: true\n", ""));
    assert_contains!(home.fail(&["plugin", "add", "db.sql.yaml", "--yes"]).await, "line 7", "writes: true");
    write(home.workspace().join("reading.sql.yaml"), FILE);
    let added = home.json(&["plugin", "add", "reading.sql.yaml", "--read-only", "--yes", "--json"]).await;
    assert_eq!(added["grant"]["allow"]["sql"], "read");
    assert_eq!(home.stdio(&[]).await.tools().await, ["reading_names"]);
    for (only, access) in [("names", "read"), ("add", "write"), ("names", "read")] {
        let add = ["plugin", "add", "reading.sql.yaml", "--name", "some", "--only", only, "--yes", "--json"];
        assert_eq!(home.json(&add).await["grant"]["allow"]["sql"], access, "{only}");
    }

    drop_in(&home, "db", FILE, PATIENT_GRANT);
    make_people(&home, "people.db", "Ada");
    connect(&home, &["default", "db"], "sqlite:people.db").await;
    let server = home.serve().await;
    let client = server.client(&home.key("default").await);
    assert_eq!(client.call("db_names", json!({})).await.value()["rows"], json!([["Ada"]]));
    drop_in(&home, "db", &FILE.replace("select name", "select upper(name)"), PATIENT_GRANT);
    eventually("the edit is served", async || client.call("db_names", json!({})).await.text().contains("ADA")).await;
}

#[tokio::test]
async fn scopes_approvals_and_backups_hold_for_a_files_tools() {
    let home = home_with(FILE).await;
    make_people(&home, "people.db", "Ada");
    connect(&home, &["default", "db"], "sqlite:people.db").await;
    let mut only_names = home.stdio(&["--tools", "db_names"]).await;
    assert_eq!(only_names.tools().await, ["db_names"]);
    assert!(only_names.call("db_add", json!({ "name": "Eve" })).await.is_error());
    assert!(only_names.close().await.success());
    home.write_grant("db", &format!("needs_approval = ['add']\n{PATIENT_GRANT}"));
    assert_eq!(home.call("db_add", json!({ "name": "Eve" }), &[]).await["error"], "not_approved");
    assert_eq!(query_sqlite(&home.workspace().join("people.db"), "select count(*) from people"), "1");

    home.run(&["db", "backup", "backup.db"]).await;
    home.run(&["connection", "remove", "default", "db"]).await;
    assert_eq!(home.call("db_names", json!({}), &[]).await["error"], "not_connected");
    home.run(&["db", "restore", "backup.db"]).await;
    assert_eq!(home.call("db_names", json!({}), &[]).await["rows"], json!([["Ada"]]));
}
