//! Who may bring a database from schema 1 up to date, and what is kept from before.

use std::os::unix::fs::PermissionsExt;

use mortise_tests::{Home, Postgres, assert_contains, query_sqlite};

use super::frozen::thaw;

const VERSION: &str = "SELECT max(version) FROM schema_version";

/// A home whose PostgreSQL database has the schema of 0.1.
async fn at_schema_1() -> (Home, Postgres) {
    let (home, postgres) = (Home::absent(), Postgres::new().await);
    let script = include_str!("../../../host/crates/store/migrations/0001.sql");
    postgres.sql(&format!("CREATE TABLE schema_version (version BIGINT NOT NULL);\n{script}"));
    postgres.sql("INSERT INTO schema_version VALUES (1)");
    home.set("MORTISE_DATABASE_URL", &postgres.url());
    (home, postgres)
}

#[tokio::test]
async fn on_postgres_other_commands_leave_the_schema_to_db_migrate() {
    let (home, postgres) = at_schema_1().await;
    for command in [&["init"][..], &["tenant", "add", "acme"], &["call", "ping"], &["stdio"]] {
        assert_contains!(home.fail(command).await, "mortise db migrate");
    }
    assert_eq!(postgres.sql(VERSION), "1");
    for _ in 0..2 {
        home.run(&["db", "migrate"]).await;
        assert_eq!(postgres.sql(VERSION), "6");
    }
    home.run(&["tenant", "add", "acme"]).await;
}

#[tokio::test]
async fn on_postgres_serve_migrates() {
    let (home, postgres) = at_schema_1().await;
    let _server = home.serve().await;
    assert_eq!(postgres.sql(VERSION), "6");
}

#[tokio::test]
async fn on_sqlite_any_command_migrates_after_keeping_a_private_copy() {
    let home = thaw();
    let (database, copy) = (home.path().join("mortise.db"), home.path().join("mortise.db.schema-1"));
    let rows = query_sqlite(&database, "SELECT count(*) FROM audit");
    futures::future::join_all((0..3).map(|_| home.run(&["tenant", "list"]))).await;
    assert_eq!(query_sqlite(&database, VERSION), "6");
    assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o077, 0);
    assert_eq!([query_sqlite(&copy, VERSION), query_sqlite(&copy, "SELECT count(*) FROM audit")], ["1", &rows]);

    assert!(!Home::with_only(&[]).await.path().join("mortise.db.schema-1").exists());
}
