//! Brings a database's schema up to date.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use sqlx::{AnyConnection, AnyPool, AssertSqlSafe, Executor};

use crate::pool::Location;
use crate::sqlite_file;

/// A released entry never changes; a later version appends one.
const MIGRATIONS: [&str; 6] = [
    include_str!("../migrations/0001.sql"),
    include_str!("../migrations/0002.sql"),
    include_str!("../migrations/0003.sql"),
    include_str!("../migrations/0004.sql"),
    include_str!("../migrations/0005.sql"),
    include_str!("../migrations/0006.sql"),
];

/// Starts a line that SQLite takes for a comment.
const POSTGRES_ONLY: &str = "-- PostgreSQL only: ";

/// Whether this process may change the schema of a PostgreSQL database that has one. Other machines share that
/// database, and older hosts refuse a newer schema, so a newer binary on a laptop must not upgrade it in passing.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Migrating {
    Always,
    UnlessShared,
}

/// The tables that hold data, each after those that it refers to.
pub fn tables() -> impl Iterator<Item = &'static str> {
    let lines = MIGRATIONS.into_iter().flat_map(str::lines);
    // A migration may make a table anew.
    let mut seen = std::collections::HashSet::new();
    lines
        .filter_map(|line| line.strip_prefix("CREATE TABLE ")?.split(' ').next())
        .filter(move |name| seen.insert(*name))
}

/// Copies a SQLite file that is about to be migrated, since the older Mortise cannot open it afterwards.
/// Fails if a newer Mortise wrote it.
pub async fn keep_copy_if_outdated(pool: &AnyPool, file: &Path) -> Result<()> {
    let version = version(&mut *pool.acquire().await?, false).await?;
    if (1..MIGRATIONS.len()).contains(&version) {
        let copy = file.with_added_extension(format!("schema-{version}"));
        let kept = async {
            sqlite_file::copy_beside(pool, &copy).await?.persist(&copy)?;
            anyhow::Ok(home::sync_parent(&copy)?)
        };
        kept.await.with_context(|| format!("cannot keep a copy in {} before upgrading it", copy.display()))?;
        tracing::info!("Upgrading the database. {} is a copy from before; delete it once all is well.", copy.display());
    }
    Ok(())
}

pub async fn migrate(pool: &AnyPool, location: &Location, migrating: Migrating) -> Result<()> {
    let (mut connection, is_postgres) = (pool.acquire().await?, location.is_postgres());
    let (found, known) = (version(&mut connection, is_postgres).await?, MIGRATIONS.len());
    if found == known {
        return Ok(());
    }
    ensure!(
        found == 0 || !is_postgres || migrating == Migrating::Always,
        "it has schema {found}, and this Mortise needs {known}. Use the version that its hosts run, or upgrade it for \
         all of them: mortise db migrate"
    );
    let begin = if is_postgres { "BEGIN; SELECT pg_advisory_xact_lock(7)" } else { "BEGIN IMMEDIATE" };
    let mut migration = sqlx::Connection::begin_with(&mut *connection, begin).await?;
    migration.execute("CREATE TABLE IF NOT EXISTS schema_version (version BIGINT NOT NULL)").await?;
    // Read again under the lock, since another replica may have migrated meanwhile.
    for (index, script) in MIGRATIONS.iter().enumerate().skip(version(&mut migration, is_postgres).await?) {
        let script = if is_postgres { script.replace(POSTGRES_ONLY, "") } else { script.replace("BYTEA", "BLOB") };
        migration.execute(AssertSqlSafe(script)).await?;
        let record = sqlx::query("INSERT INTO schema_version (version) VALUES ($1)");
        record.bind(index as i64 + 1).execute(&mut *migration).await?;
    }
    migration.commit().await?;
    // Schema 1 left deleted rows readable in the file's free pages, and never gave those pages back.
    if found == 1
        && !is_postgres
        && let Err(cause) = connection.execute("PRAGMA auto_vacuum = INCREMENTAL; VACUUM").await
    {
        tracing::warn!("What was deleted before the upgrade may still be in the database's file: {cause}");
    }
    Ok(())
}

/// The number of migrations that the database has had. It is 0 for one that Mortise has never used.
pub async fn version(connection: &mut AnyConnection, is_postgres: bool) -> Result<usize> {
    let has_version = match is_postgres {
        true => "SELECT count(to_regclass('schema_version'))",
        false => "SELECT count(*) FROM sqlite_schema WHERE name = 'schema_version'",
    };
    if sqlx::query_scalar::<_, i64>(has_version).fetch_one(&mut *connection).await? == 0 {
        return Ok(0);
    }
    let version: i64 =
        sqlx::query_scalar("SELECT coalesce(max(version), 0) FROM schema_version").fetch_one(connection).await?;
    let known = MIGRATIONS.len();
    ensure!(
        version <= known as i64,
        "a newer Mortise wrote it (schema {version}; this one knows {known}). Upgrade Mortise"
    );
    Ok(version.try_into()?)
}
