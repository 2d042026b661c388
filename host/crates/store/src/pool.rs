//! Connects to SQLite or PostgreSQL, with the settings that every connection needs.

use std::fmt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use home::Home;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::{AnyPool, AssertSqlSafe, ConnectOptions};

use crate::postgres_tls;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// The audit log's writer and the revision's reader each have one more.
const MAX_CONNECTIONS: u32 = 7;
pub const SQLITE_LOCK_WAIT: Duration = Duration::from_secs(10);
/// The write-ahead log grows during a long read, such as a backup, and is then cut back to this.
const SQLITE_LOG_BYTES: u64 = 64 << 20;
const POSTGRES_SETTINGS: &str = "SET idle_in_transaction_session_timeout = '60s'";

#[derive(Clone)]
pub enum Location {
    /// An absolute path.
    Sqlite(PathBuf),
    /// A URL, which may hold a password.
    Postgres(String),
}

impl Location {
    pub fn of(home: &Home) -> Self {
        home.settings.database_url.clone().map_or_else(|| Self::Sqlite(home.database_file()), Self::Postgres)
    }

    pub fn is_postgres(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(file) => file.display().fmt(formatter),
            Self::Postgres(_) => formatter.write_str("the PostgreSQL database"),
        }
    }
}

/// Gives connections on which every commit waits for the disk.
pub async fn connect(location: &Location) -> Result<AnyPool> {
    sqlx::any::install_default_drivers();
    let (url, settings) = match location {
        Location::Postgres(url) => {
            let is_postgres = url.starts_with("postgres://") || url.starts_with("postgresql://");
            ensure!(is_postgres, "its URL must start with postgres://. For SQLite, leave database_url out");
            (postgres_tls::as_libpq_reads(url)?, format!("{POSTGRES_SETTINGS}; SELECT {}", postgres_sync(false)))
        }
        Location::Sqlite(file) => {
            // SQLite would make the file readable by all. An existing one is left alone, since closing any descriptor
            // of it drops this process's SQLite locks.
            if !file.exists() {
                std::fs::File::options().create_new(true).write(true).mode(0o600).open(file)?;
            }
            let encode = |part: &std::ffi::OsStr| percent_encode(part.as_encoded_bytes(), NON_ALPHANUMERIC).to_string();
            (format!("sqlite:///{}", Vec::from_iter(file.iter().skip(1).map(encode)).join("/")), sqlite_settings())
        }
    };
    let options = url.parse::<AnyConnectOptions>()?.disable_statement_logging();
    if location.is_postgres() {
        // A pool hides why it cannot connect behind its timeout, so the first connection is made by hand.
        let first = tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await.context("it does not answer")?;
        sqlx::Connection::close(first?).await?;
    }
    let pool = AnyPoolOptions::new().max_connections(MAX_CONNECTIONS).acquire_timeout(Duration::from_secs(5));
    Ok(with_settings(pool.test_before_acquire(location.is_postgres()), settings).connect_lazy_with(options))
}

/// One more connection to the same database, which never waits behind the pool's queries.
pub fn separate(pool: &AnyPool) -> AnyPool {
    pool.options().clone().max_connections(1).connect_lazy_with((*pool.connect_options()).clone())
}

/// As [`separate`], for PostgreSQL, with `synchronous_commit` left as the server has it.
pub fn separate_unsynced(pool: &AnyPool) -> AnyPool {
    let options = with_settings(pool.options().clone().max_connections(1), POSTGRES_SETTINGS.to_owned());
    options.connect_lazy_with((*pool.connect_options()).clone())
}

/// A SQL expression that makes PostgreSQL's commits wait for the disk, for this transaction or for the whole session.
/// A stricter setting of the server's, such as `remote_apply`, is kept.
pub fn postgres_sync(only_this_transaction: bool) -> String {
    let level = "coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on')";
    format!("set_config('synchronous_commit', {level}, {only_this_transaction})")
}

/// Commits are synced, and what is deleted is overwritten.
pub fn sqlite_settings() -> String {
    let wait = SQLITE_LOCK_WAIT.as_millis();
    format!(
        "PRAGMA busy_timeout = {wait}; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; \
         PRAGMA journal_size_limit = {SQLITE_LOG_BYTES}"
    )
}

fn with_settings(options: AnyPoolOptions, settings: String) -> AnyPoolOptions {
    options.after_connect(move |connection, _| {
        let settings = AssertSqlSafe(settings.clone());
        Box::pin(async move { sqlx::Executor::execute(connection, settings).await.map(drop) })
    })
}
