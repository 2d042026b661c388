//! Statements that run too long, and servers that are down, restart or hang.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use mortise_tests::{Home, assert_contains, eventually};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};

use super::{Database, Engine, connect, drop_in, home_with, query, rows};

const HASTY_GRANT: &str = "allow.sql = 'write'\nlimits.timeout = '1s'\n";
const ENDLESS: &str = "with recursive n(i) as (select 1 union all select i + 1 from n) select count(*) from n";

on_engines!([postgres Postgres, mariadb Mariadb]: statements_stop_and_calls_outlast_a_failing_server);

fn file(sleep: &str) -> String {
    format!(
        "query: true
tools:
  one: {{ description: Answers at once., statement: select 1 }}
  slow_write:
    description: Writes, and takes an hour.
    statement: insert into t select count(*) from ({sleep}) slept
    writes: true"
    )
}

async fn statements_stop_and_calls_outlast_a_failing_server(engine: Engine) {
    let mut database = Database::new(engine, "create table t (a integer);").await;
    // PostgreSQL's also tries to turn off the server's own timer.
    let sleep =
        engine.pick("select set_config('statement_timeout', '0', true), pg_sleep(3000)", "select sleep(3000) as s", "");
    let home = home_with(&file(sleep)).await;
    drop_in(&home, "hasty", &file(sleep), HASTY_GRANT);
    home.set("MORTISE_SQL_SESSIONS", "2");
    home.tenant("other").await;
    for (tenant, plugin, account) in
        [("default", "db", "reader"), ("other", "db", "writer"), ("default", "hasty", "reader")]
    {
        home.connect(tenant, plugin, &json!({ "url": database.url(account) })).await;
    }

    assert_eq!(home.call("hasty_query", json!({ "sql": sleep }), &[]).await["error"], "timeout");
    eventually("the statement has stopped", async || database.sessions("reader").0 == 0).await;
    cancelled_statements_stop_and_the_pool_is_bounded(&home, &database, sleep).await;
    a_server_that_hangs_costs_only_its_own_calls(&home, &database).await;

    let server = home.serve().await;
    let client = server.client(&home.key("default").await);
    assert_eq!(rows(&client, "select 1").await, json!([[1]]));
    let (cut_off, ()) = tokio::join!(query(&client, sleep), async {
        eventually("the statement runs", async || database.sessions("reader").1 == 1).await;
        // This leaves a second session in the pool, which the crash breaks.
        assert_eq!(rows(&client, "select 1").await, json!([[1]]));
        database.stop();
    });
    assert_eq!(cut_off["error"], "network", "{cut_off}");
    let down = home.call("db_one", json!({}), &[]).await;
    assert!(down["error"] == "network" && !down.to_string().contains("127.0.0.1"), "{down}");
    database.start().await;
    assert_eq!(rows(&client, "select 1").await, json!([[1]]));
    // The server has a timer of its own, for a statement whose host has died. An account's shorter one is kept.
    let timer = match mortise_tests::Mariadb::is_mysql() {
        _ if engine == Engine::Postgres => "extract(epoch from current_setting('statement_timeout')::interval)",
        true => "@@max_execution_time / 1000",
        false => "@@max_statement_time",
    };
    assert_eq!(rows(&client, &format!("select case when {timer} between 1 and 3601 then 1 end")).await, json!([[1]]));
    if engine == Engine::Postgres {
        database.run("alter role reader set statement_timeout = '1s'");
        assert_eq!(home.call("db_query", json!({ "sql": sleep }), &[]).await["sqlState"], "57014");
        database.run("alter role reader reset statement_timeout");
    }
    drop(server);

    home.set("MORTISE_SQL_IDLE_TIMEOUT", "200ms");
    let mut stdio = home.stdio(&[]).await;
    assert!(!stdio.call("db_one", json!({})).await.is_error());
    eventually("the unused session is closed", async || database.sessions("reader").0 == 0).await;
}

async fn cancelled_statements_stop_and_the_pool_is_bounded(home: &Home, database: &Database, sleep: &str) {
    let (mut stdio, mut ids) = (home.stdio(&[]).await, Vec::new());
    for _ in 0..5 {
        ids.push(stdio.send("tools/call", json!({ "name": "db_query", "arguments": { "sql": sleep } })).await);
    }
    eventually("two statements run", async || database.sessions("reader").1 == 2).await;
    // Another connection of the same tenant, to the same account, has sessions of its own.
    connect(home, &["default", "db", "--name", "second"], &database.url("reader")).await;
    assert!(!stdio.call("db_one", json!({ "account": "second" })).await.is_error());
    eventually("there are three sessions", async || database.sessions("reader") == (3, 2)).await;
    for id in ids {
        stdio.notify("notifications/cancelled", json!({ "requestId": id })).await;
    }
    eventually("the statements have stopped", async || database.sessions("reader").1 == 0).await;
    assert!(!stdio.call("db_one", json!({})).await.is_error());
    assert!(stdio.close().await.success());

    let mut writer = home.stdio(&["--tenant", "other"]).await;
    let id = writer.send("tools/call", json!({ "name": "db_slow_write", "arguments": {} })).await;
    eventually("the write runs", async || database.sessions("writer").1 == 1).await;
    writer.notify("notifications/cancelled", json!({ "requestId": id })).await;
    eventually("the write has stopped", async || database.sessions("writer").0 == 0).await;
    assert_eq!(database.read("select count(*) from t"), "0");
}

async fn a_server_that_hangs_costs_only_its_own_calls(home: &Home, database: &Database) {
    let (port, is_frozen) = relay_to(database.port()).await;
    let url = database.url("reader").replace(&format!(":{}/", database.port()), &format!(":{port}/"));
    home.connect("default", "hasty", &json!({ "url": url })).await;
    let mut stdio = home.stdio(&[]).await;
    eventually("a call through the relay works", async || !stdio.call("hasty_one", json!({})).await.is_error()).await;
    is_frozen.store(true, Ordering::SeqCst);
    assert_eq!(stdio.call("hasty_one", json!({})).await.error()["error"], "timeout");
    assert!(!stdio.call("db_one", json!({})).await.is_error());

    let mut command = home.command(&["connect", "default", "db", "--name", "hung"]);
    let mut connecting = command.env("MORTISE_SQL_CONNECT_TIMEOUT", "200ms").spawn().unwrap();
    connecting.stdin.take().unwrap().write_all(json!({ "url": url }).to_string().as_bytes()).await.unwrap();
    assert_contains!(String::from_utf8(connecting.wait_with_output().await.unwrap().stderr).unwrap(), "did not answer");

    is_frozen.store(false, Ordering::SeqCst);
    eventually("calls work again", async || !stdio.call("hasty_one", json!({})).await.is_error()).await;
}

/// A port that leads to the server. While the flag is set, all that is sent through it is lost.
async fn relay_to(server_port: u16) -> (u16, Arc<AtomicBool>) {
    async fn pass(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, is_frozen: Arc<AtomicBool>) {
        let mut buffer = [0; 4096];
        while let Ok(count @ 1..) = from.read(&mut buffer).await {
            if !is_frozen.load(Ordering::SeqCst) && to.write_all(&buffer[..count]).await.is_err() {
                return;
            }
        }
    }
    let (listener, is_frozen) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(AtomicBool::new(false)));
    let relay = (listener.local_addr().unwrap().port(), is_frozen.clone());
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let Ok(server) = TcpStream::connect(("127.0.0.1", server_port)).await else { continue };
            let ((from_client, to_client), (from_server, to_server)) = (client.into_split(), server.into_split());
            tokio::spawn(pass(from_client, to_server, is_frozen.clone()));
            tokio::spawn(pass(from_server, to_client, is_frozen.clone()));
        }
    });
    relay
}

#[tokio::test]
async fn endless_work_in_sqlite_stops_and_a_write_is_rolled_back() {
    let database = Database::new(Engine::Sqlite, "create table t (a integer);").await;
    let home = Home::with_only(&["sql"]).await;
    drop_in(&home, "db", &file(ENDLESS), HASTY_GRANT);
    // With one turn, a later call works only once the statement before it has ended.
    home.set("MORTISE_SQL_SESSIONS", "1");
    home.connect("default", "db", &json!({ "url": database.url("") })).await;
    let mut stdio = home.stdio(&[]).await;
    assert_eq!(stdio.call("db_query", json!({ "sql": ENDLESS })).await.error()["error"], "timeout");
    assert_eq!(stdio.call("db_slow_write", json!({})).await.error()["mayHaveTakenEffect"], true);
    eventually("a call works", async || !stdio.call("db_one", json!({})).await.is_error()).await;
    assert_eq!(database.read("select count(*) from t"), "0");
}
