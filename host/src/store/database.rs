//! Connects to the database, and brings its schema up to date.

use std::os::unix::fs::OpenOptionsExt;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::{AnyPool, AssertSqlSafe, ConnectOptions};

use crate::config::{Durability, Home};

/// A released entry never changes; a later version appends one.
const MIGRATIONS: [&str; 1] = [include_str!("../../migrations/0001.sql")];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Sqlite,
    Postgres,
}

impl Kind {
    pub fn of(home: &Home) -> Self {
        if home.settings.database_url.is_some() { Self::Postgres } else { Self::Sqlite }
    }
}

pub(super) async fn open(home: &Home) -> Result<AnyPool> {
    let kind = Kind::of(home);
    let place = match kind {
        Kind::Sqlite => home.database_file().display().to_string(),
        Kind::Postgres => "the PostgreSQL database that database_url names".to_owned(),
    };
    let open = async {
        let pool = connect(home, kind).await?;
        migrate(&pool, kind).await?;
        anyhow::Ok(pool)
    };
    open.await.with_context(|| format!("cannot open {place}"))
}

async fn connect(home: &Home, kind: Kind) -> Result<AnyPool> {
    sqlx::any::install_default_drivers();
    let url = match &home.settings.database_url {
        Some(url) => {
            let is_postgres = url.starts_with("postgres://") || url.starts_with("postgresql://");
            ensure!(is_postgres, "database_url must start with postgres://; leave it out to use SQLite");
            url.clone()
        }
        None => {
            let file = home.database_file();
            // SQLite would make it readable by all. Closing a file drops SQLite's locks, so an existing one is left alone.
            if !file.exists() {
                std::fs::File::options().create_new(true).write(true).mode(0o600).open(&file)?;
            }
            let encode = |part: &std::ffi::OsStr| percent_encode(part.as_encoded_bytes(), NON_ALPHANUMERIC).to_string();
            format!("sqlite:///{}", file.iter().skip(1).map(encode).collect::<Vec<_>>().join("/"))
        }
    };
    let set_up = match (kind, home.settings.audit.durability) {
        (Kind::Sqlite, Durability::Process) => "PRAGMA busy_timeout = 10000; PRAGMA synchronous = NORMAL",
        (Kind::Sqlite, Durability::Power) => {
            "PRAGMA busy_timeout = 10000; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON"
        }
        (Kind::Postgres, _) => "SET idle_in_transaction_session_timeout = '60s'",
    };
    let options = url.parse::<AnyConnectOptions>()?.disable_statement_logging();
    if kind == Kind::Postgres {
        // A pool hides why it cannot connect behind its timeout.
        sqlx::Connection::close(options.connect().await?).await?;
    }
    let pool = AnyPoolOptions::new().max_connections(8).acquire_timeout(Duration::from_secs(5));
    let pool = pool.test_before_acquire(kind == Kind::Postgres).after_connect(move |connection, _| {
        Box::pin(async move { sqlx::Executor::execute(connection, set_up).await.map(drop) })
    });
    Ok(pool.connect_lazy_with(options))
}

async fn migrate(pool: &AnyPool, kind: Kind) -> Result<()> {
    let (has_version, begin) = match kind {
        Kind::Sqlite => ("SELECT count(*) FROM sqlite_schema WHERE name = 'schema_version'", "BEGIN IMMEDIATE"),
        Kind::Postgres => ("SELECT count(to_regclass('schema_version'))", "BEGIN; SELECT pg_advisory_xact_lock(7)"),
    };
    let mut connection = pool.acquire().await?;
    if version(&mut connection, has_version).await? == MIGRATIONS.len() {
        return Ok(());
    }
    if kind == Kind::Sqlite {
        sqlx::Executor::execute(&mut *connection, "PRAGMA journal_mode = WAL").await?;
    }
    let mut migration = sqlx::Connection::begin_with(&mut *connection, begin).await?;
    sqlx::query("CREATE TABLE IF NOT EXISTS schema_version (version BIGINT NOT NULL)").execute(&mut *migration).await?;
    for (index, script) in MIGRATIONS.iter().enumerate().skip(version(&mut migration, has_version).await?) {
        let script = if kind == Kind::Sqlite { script.replace("BYTEA", "BLOB") } else { (*script).to_owned() };
        sqlx::Executor::execute(&mut *migration, AssertSqlSafe(script)).await?;
        sqlx::query("INSERT INTO schema_version VALUES ($1)").bind(index as i64 + 1).execute(&mut *migration).await?;
    }
    Ok(migration.commit().await?)
}

async fn version(connection: &mut sqlx::AnyConnection, has_version: &'static str) -> Result<usize> {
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
