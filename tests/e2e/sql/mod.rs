//! Tools from a database, on real PostgreSQL, MariaDB and SQLite.

/// Declares a test of each of these functions on each of these engines.
macro_rules! on_engines {
    ($engines:tt: $($test:ident),* $(,)?) => { $(on_engines!(@one $test $engines);)* };
    (@one $test:ident [$($name:ident $engine:ident),*]) => {
        mod $test {
            $(#[tokio::test]
            async fn $name() {
                super::$test(crate::sql::Engine::$engine).await;
            })*
        }
    };
}

mod chinook;
mod database;
mod faults;
mod files;
mod guards;
mod sample;
mod tls;
mod values;

use mortise_tests::{Client, Home, Output, write};
use serde_json::{Value, json};

use self::database::{Database, Engine};

/// Enough time for any call, on any machine.
const PATIENT_GRANT: &str = "allow.sql = 'write'\nlimits.timeout = '1h'\n";

/// A home with the driver, and this file dropped in as the plugin `db`.
async fn home_with(file: &str) -> Home {
    let home = Home::with_only(&["sql"]).await;
    drop_in(&home, "db", file, PATIENT_GRANT);
    home
}

fn drop_in(home: &Home, plugin: &str, file: &str, grant: &str) {
    home.write_grant(plugin, grant);
    write(home.plugins().join(format!("{plugin}.sql.yaml")), file);
}

/// Runs `connect` with these arguments, which tries the URL.
async fn try_connect(home: &Home, arguments: &[&str], url: &str) -> Output {
    home.pipe(&[&["connect", "--yes"], arguments].concat(), &json!({ "url": url }).to_string()).await
}

async fn connect(home: &Home, arguments: &[&str], url: &str) {
    let output = try_connect(home, arguments, url).await;
    assert_eq!(output.code, 0, "{output:#?}");
}

/// The result or the error of the free query.
async fn query(client: &Client, sql: &str) -> Value {
    let reply = client.call("db_query", json!({ "sql": sql })).await;
    if reply.is_error() { reply.error() } else { reply.value() }
}

/// The rows of a free query that must succeed.
async fn rows(client: &Client, sql: &str) -> Value {
    let mut result = query(client, sql).await;
    assert!(result["rows"].is_array(), "{sql}: {result}");
    result["rows"].take()
}
