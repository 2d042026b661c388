//! What the host's import lets any plugin do. The account may write, so only the host and the transaction stop it.

use mortise_tests::{Client, Home, Server, assert_contains};
use serde_json::{Value, json};

use super::{Database, Engine, PATIENT_GRANT};
use crate::scripted::{self, take_steps};

const WRITE: &str = r#"{"write": true}"#;

on_engines!([postgres Postgres, mariadb Mariadb, sqlite Sqlite]: a_query_changes_nothing_leaves_nothing_and_is_bounded);

async fn home_with_plugin(database: &Database, grant: &str) -> Home {
    let (home, mut manifest) = (Home::with_only(&[]).await, scripted::manifest());
    manifest["permissions"] = json!({ "sql": "write" });
    scripted::install(&home, &manifest, grant);
    home.connect("default", "scripted", &json!({ "url": database.url("writer") })).await;
    home
}

/// The result or the error of one statement.
async fn run(client: &Client, statement: &str, options: &str) -> Value {
    let reply = take_steps(client, "act", json!([["sql", statement, options]])).await;
    if reply.is_error() { reply.error() } else { reply.value()["results"][0].take() }
}

#[tokio::test]
async fn a_write_needs_the_grant_and_a_tool_that_is_not_read_only() {
    let database = Database::new(Engine::Sqlite, "create table t (a);").await;
    let home = home_with_plugin(&database, "").await;
    let call = async |tool, step: Value| home.call(tool, json!({ "steps": [step] }), &[]).await;
    let (read, write) = (json!(["sql", "select 1", "{}"]), json!(["sql", "insert into t values (1)", WRITE]));
    assert_eq!(call("look", read.clone()).await["grant"], "mortise plugin grant scripted --sql read");
    home.run(&["plugin", "grant", "scripted", "--sql", "read"]).await;
    assert_eq!(call("look", read).await["results"][0]["rows"], json!([[1]]));
    assert_eq!(call("look", json!(["settings"])).await["results"], json!([{}]));
    assert_eq!(call("act", write.clone()).await["grant"], "mortise plugin grant scripted --sql write");
    home.run(&["plugin", "grant", "scripted", "--sql", "write"]).await;
    assert_contains!(call("look", write.clone()).await, "denied", "read-only");
    assert_eq!(call("act", write.clone()).await["results"][0]["rowsAffected"], 1);
    home.run(&["plugin", "revoke", "scripted", "--sql", "write"]).await;
    assert_eq!(call("act", write).await["error"], "denied");
    assert_eq!(database.read("select count(*) from t"), "1");
    assert_eq!(home.audit().await.pop().unwrap()["metadata"]["denied"], true);
}

#[tokio::test]
async fn a_secret_that_was_given_for_something_else_is_never_taken_for_a_database() {
    let database = Database::new(Engine::Sqlite, "create table t (a);").await;
    let (home, mut manifest) = (Home::with_only(&[]).await, scripted::manifest());
    manifest["connection"] = json!({ "fields": [{ "name": "url", "secret": true }] });
    scripted::install(&home, &manifest, "");
    home.connect("default", "scripted", &json!({ "url": database.url("writer") })).await;
    manifest["permissions"] = json!({ "sql": "read" });
    scripted::install(&home, &manifest, PATIENT_GRANT);
    assert_eq!(home.call("look", json!({ "steps": [["sql", "select 1", "{}"]] }), &[]).await["error"], "reconnect");
}

async fn a_query_changes_nothing_leaves_nothing_and_is_bounded(engine: Engine) {
    let more = engine.pick(
        "create sequence s; create type mood as enum ('sad');",
        "create table counted (id serial, a int); create procedure twice() select a from t;",
        "create virtual table notes using fts5(body); insert into notes values ('a fox');",
    );
    let database =
        Database::new(engine, &format!("create table t (a integer); insert into t values (1); {more}")).await;
    if engine == Engine::Mariadb {
        database.run("grant file on *.* to writer");
    }
    let home = home_with_plugin(&database, PATIENT_GRANT).await;
    home.set("MORTISE_SQL_SESSIONS", "1");
    let server = home.serve().await;
    let client = server.client(&home.key("default").await);

    let file = home.beside("written").display().to_string();
    let mut faults = Vec::new();
    for statement in refused_as_queries(engine) {
        let found = run(&client, &statement.replace("FILE'", &format!("{file}'")), "{}").await;
        faults.extend((found["error"] != "sql").then(|| format!("{statement} gave {found}")));
    }
    for statement in ["commit", "update t set a = 2; commit", "set a = 1", "attach 'a' as a"] {
        let found = run(&client, statement, WRITE).await;
        faults.extend((found["error"] != "sql").then(|| format!("{statement}, as a write, gave {found}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(!home.beside("written").exists());
    assert_eq!(run(&client, "/* a */ select a from t; ", "{}").await["rows"], json!([[1]]));
    if engine != Engine::Postgres {
        assert_contains!(run(&client, "select $2, ?", "{}").await["message"], "both ? and $1");
    }
    assert_contains!(run(&client, "select $1", "{}").await["message"], "takes 1 parameters, and was given 0");
    assert_eq!(run(&client, "delete from t", r#"{"write": true, "prepareOnly": true}"#).await["rows"], json!([]));
    assert_eq!(database.read("select a from t"), "1");

    match engine {
        Engine::Postgres => {
            postgres_keeps_no_state(&client, &database).await;
            // PostgreSQL 15 lets a query lift the read-only setting, so there only the account stops this one.
            home.connect_with(&["default", "scripted", "--name", "reader"], &json!({ "url": database.url("reader") }))
                .await;
            let steps = json!([["sql", "select set_config('transaction_read_only', null, true), nextval('s')", "{}"]]);
            assert_eq!(home.call("act", json!({ "steps": steps, "account": "reader" }), &[]).await["error"], "sql");
            assert_eq!(database.read("select is_called from s"), "f");
        }
        Engine::Mariadb => mariadb_keeps_no_state(&client, &database).await,
        Engine::Sqlite => {
            assert_eq!(
                run(&client, "select body from notes where notes match 'fox'", "{}").await["rows"],
                json!([["a fox"]])
            );
        }
    }
    large_values_are_not_held(engine, &server, &client).await;

    // A write runs to its end, however little of what it returns is kept.
    if !(engine == Engine::Mariadb && mortise_tests::Mariadb::is_mysql()) {
        let cut =
            run(&client, "insert into t values (2), (3), (4) returning a", r#"{"write": true, "maxRows": 1}"#).await;
        assert_eq!(cut, json!({ "columns": ["a"], "rows": [[2]], "truncated": true, "rowsAffected": 3 }));
        assert_eq!(database.read("select count(*) from t"), "4");
    }
}

fn refused_as_queries(engine: Engine) -> Vec<&'static str> {
    let everywhere = [
        "delete from t",
        "drop table t",
        "select 1; commit",
        "/* a */ commit; delete from t",
        "select 1; delete from t",
        "",
    ];
    let own: &[&str] = match engine {
        Engine::Postgres => &[
            "do $$ begin delete from t; end $$",
            "copy t to stdout",
            "with gone as (delete from t returning a) select * from gone",
            "with changed as (update t set a = 2 returning a) select * from changed",
            "with a as (select 1) delete from t",
            "select 1 into copied",
            "select nextval('s')",
            "select * from t for update",
        ],
        Engine::Mariadb => &[
            "/*!50000 delete from t */",
            "select 1 /*!50000 into outfile 'FILE' */",
            "select 1 into outfile 'FILE'",
            "(select 1) into dumpfile 'FILE'",
            "with a as (select 1) delete from t",
            "set statement tx_read_only = 0 for delete from t",
            "begin not atomic delete from t; end",
            "show grants",
            "select * from t for update",
        ],
        Engine::Sqlite => &[
            "attach 'FILE' as other",
            "vacuum into 'FILE'",
            "pragma hard_heap_limit = 1",
            "select 1; pragma hard_heap_limit = 1",
            "select * from pragma_database_list",
            "select load_extension('FILE')",
            "with a as (select 1) delete from t",
        ],
    };
    [&everywhere[..], own].concat()
}

async fn postgres_keeps_no_state(client: &Client, database: &Database) {
    let session = "select pg_backend_pid(), current_setting('work_mem'), to_regclass('kept')";
    let before = run(client, session, "{}").await;
    assert!(run(client, "select lo_create(0), pg_advisory_lock(1)", "{}").await["rows"].is_array());
    assert_eq!(run(client, "select pg_advisory_lock(2), 1 / (a - 1) from t", "{}").await["sqlState"], "22012");
    for statement in ["select set_config('work_mem', '77MB', false)", "create temporary table kept (a int)"] {
        assert_eq!(run(client, statement, WRITE).await["truncated"], false);
    }
    assert_eq!(run(client, session, "{}").await, before);
    let left =
        "select count(*) from pg_locks where locktype = 'advisory' union select count(*) from pg_largeobject_metadata";
    assert_eq!(database.read(left), "0");
    assert_contains!(run(client, "select nothing", "{}").await["message"], "at character 8");
}

async fn mariadb_keeps_no_state(client: &Client, database: &Database) {
    let session = "select connection_id(), @kept is null, is_used_lock('kept')";
    let before = run(client, session, "{}").await;
    assert!(run(client, "select @kept := 1, get_lock('kept', 0)", "{}").await["rows"].is_array());
    assert_eq!(run(client, "create temporary table kept (a int)", WRITE).await["truncated"], false);
    assert_eq!(run(client, "select * from kept", "{}").await["errorNumber"], 1146);
    assert_eq!(run(client, session, "{}").await, before);
    assert_eq!(run(client, "insert into counted (a) values (1)", WRITE).await["lastInsertId"], 1);
    assert_eq!(database.read("select count(*) from counted"), "1");
    assert_eq!(run(client, "call twice()", WRITE).await["rows"], json!([[1]]));
}

async fn large_values_are_not_held(engine: Engine, server: &Server, client: &Client) {
    let peak_mib = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap();
        status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1).unwrap().parse::<u64>().unwrap() >> 10
    };
    // This sets the peak back to what is held now.
    std::fs::write(format!("/proc/{}/clear_refs", server.pid()), "5").unwrap();
    let before = peak_mib();
    if engine == Engine::Sqlite {
        let many = format!("select {}", vec!["randomblob(30000000 + a)"; 100].join(", ") + " from t");
        for statement in ["select randomblob(100000000)", &many] {
            assert_eq!(run(client, statement, "{}").await["error"], "response_limit");
        }
        let cut = run(client, "select length(randomblob(value)) from json_each('[1, 100000000]')", "{}").await;
        assert_eq!((&cut["rows"], &cut["truncated"]), (&json!([[1]]), &json!(true)), "{cut}");
    } else {
        let list = engine.pick("array['sad'::mood]", "'sad'", "");
        let statement = format!("select repeat('x', n), {list} from (select 1 as n union all select 100000000) sizes");
        let cut = run(client, &statement, "{}").await;
        let first = json!(["x", engine.pick(json!(["sad"]), json!("sad"), Value::Null)]);
        assert_eq!((&cut["rows"], &cut["truncated"]), (&json!([first]), &json!(true)), "{cut}");
    }
    assert!(peak_mib() < before + 50, "from {before} MiB to {} MiB", peak_mib());
    let allowed = engine.pick("repeat('x', 3000000)", "repeat('x', 3000000)", "hex(zeroblob(1500000))");
    let found = run(client, &format!("select {allowed}"), "{}").await;
    assert_eq!(found["rows"][0][0].as_str().map(str::len), Some(3_000_000));
}
