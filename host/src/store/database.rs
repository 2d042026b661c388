//! Connects to the database, and brings its schema up to date.

use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::{AnyPool, AssertSqlSafe, ConnectOptions};

use crate::config::{Durability, Home};

/// A released entry never changes; a later version appends one.
const MIGRATIONS: [&str; 1] = [include_str!("../../migrations/0001.sql")];

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
pub(super) const SQLITE_LOCK_WAIT: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Sqlite,
    Postgres,
}

pub(super) enum Place {
    /// An absolute path.
    Sqlite(PathBuf),
    Postgres(String),
}

impl Place {
    pub fn of(home: &Home) -> Self {
        home.settings.database_url.clone().map_or_else(|| Self::Sqlite(home.database_file()), Self::Postgres)
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Sqlite(_) => Kind::Sqlite,
            Self::Postgres(_) => Kind::Postgres,
        }
    }
}

/// The tables that hold data, each after those that it refers to.
pub(super) fn tables() -> impl Iterator<Item = &'static str> {
    let lines = MIGRATIONS.into_iter().flat_map(str::lines);
    lines.filter_map(|line| line.strip_prefix("CREATE TABLE ")?.split(' ').next())
}

pub(super) async fn open(place: &Place, durability: Durability) -> Result<AnyPool> {
    let open = async {
        let pool = connect(place, durability).await?;
        migrate(&pool, place.kind()).await?;
        anyhow::Ok(pool)
    };
    open.await.with_context(|| match place {
        Place::Sqlite(file) => format!("cannot open {}", file.display()),
        // The URL may hold a password.
        Place::Postgres(_) => "cannot open the PostgreSQL database".to_owned(),
    })
}

async fn connect(place: &Place, durability: Durability) -> Result<AnyPool> {
    sqlx::any::install_default_drivers();
    let url = match place {
        Place::Postgres(url) => {
            let is_postgres = url.starts_with("postgres://") || url.starts_with("postgresql://");
            ensure!(is_postgres, "its URL must start with postgres://. For SQLite, leave database_url out");
            url.clone()
        }
        Place::Sqlite(file) => {
            // SQLite would make it readable by all. Closing a file drops SQLite's locks, so an existing one is left alone.
            if !file.exists() {
                std::fs::File::options().create_new(true).write(true).mode(0o600).open(file)?;
            }
            let encode = |part: &std::ffi::OsStr| percent_encode(part.as_encoded_bytes(), NON_ALPHANUMERIC).to_string();
            format!("sqlite:///{}", file.iter().skip(1).map(encode).collect::<Vec<_>>().join("/"))
        }
    };
    let kind = place.kind();
    let set_up = match (kind, durability) {
        (Kind::Sqlite, _) => sqlite_settings(durability),
        (Kind::Postgres, Durability::Process) => "SET idle_in_transaction_session_timeout = '60s'".to_owned(),
        (Kind::Postgres, Durability::Power) => "SET idle_in_transaction_session_timeout = '60s'; \
             SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
            .to_owned(),
    };
    let options = url.parse::<AnyConnectOptions>()?.disable_statement_logging();
    if kind == Kind::Postgres {
        // A pool hides why it cannot connect behind its timeout.
        let first = tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await.context("it does not answer")?;
        sqlx::Connection::close(first?).await?;
    }
    let pool = AnyPoolOptions::new().max_connections(8).acquire_timeout(Duration::from_secs(5));
    let pool = pool.test_before_acquire(kind == Kind::Postgres).after_connect(move |connection, _| {
        let set_up = AssertSqlSafe(set_up.clone());
        Box::pin(async move { sqlx::Executor::execute(connection, set_up).await.map(drop) })
    });
    Ok(pool.connect_lazy_with(options))
}

pub(super) fn sqlite_settings(durability: Durability) -> String {
    let flushing = match durability {
        Durability::Process => "PRAGMA synchronous = NORMAL",
        Durability::Power => "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON",
    };
    format!("PRAGMA busy_timeout = {}; {flushing}", SQLITE_LOCK_WAIT.as_millis())
}

async fn migrate(pool: &AnyPool, kind: Kind) -> Result<()> {
    let (has_version, begin) = match kind {
        Kind::Sqlite => ("SELECT count(*) FROM sqlite_schema WHERE name = 'schema_version'", "BEGIN IMMEDIATE"),
        Kind::Postgres => ("SELECT count(to_regclass('schema_version'))", "BEGIN; SELECT pg_advisory_xact_lock(7)"),
    };
    let mut connection = pool.acquire().await?;
    let is_current = version(&mut connection, has_version).await? == MIGRATIONS.len();
    if kind == Kind::Sqlite {
        // A restored backup is current, but not in this mode.
        sqlx::Executor::execute(&mut *connection, "PRAGMA journal_mode = WAL").await?;
    }
    if is_current {
        return Ok(());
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
