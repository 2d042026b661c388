//! The files of a home's SQLite database: the database, its write-ahead log, and a stamp that ties the two together.
//!
//! A killed process leaves its log behind, and SQLite replays that log into whatever file then has the database's
//! name. If someone has put another file there, that destroys it. So whenever a log starts, a random stamp goes both
//! into the database's header and into a file beside it. A database with another stamp is not the log's.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use home::{Home, read_text, remove_durably, write_atomically};
use sqlx::{AnyPool, AssertSqlSafe, Executor};
use tempfile::TempPath;

use crate::keyring::random;
use crate::pool::{self, Location};

/// Shows that a process uses a home's SQLite database. The system releases it when the process ends, however it ends.
pub struct UseLock(File);

/// What the first 64 bytes of a database say.
#[derive(Debug, Clone, Copy)]
struct Header {
    /// False for a backup, which never has a log.
    uses_log: bool,
    /// SQLite's `user_version`.
    stamp: i32,
}

#[derive(Debug, PartialEq)]
enum LogOwner {
    ThisFile,
    AnotherFile,
    /// The database was replaced, or else it came here together with its log.
    Unclear,
}

impl UseLock {
    pub(crate) fn shared(home: &Home) -> Result<Self> {
        let lock = Self::open(home)?;
        lock.0.lock_shared()?;
        Ok(lock)
    }

    /// Fails if any other process uses the database, and keeps others out until it is dropped.
    pub fn exclusive(home: &Home) -> Result<Self> {
        let lock = Self::open(home)?;
        lock.make_exclusive().map(|()| lock)
    }

    pub(crate) fn make_exclusive(&self) -> Result<()> {
        self.0.try_lock().ok().context("the database is in use. Stop every host and client that uses this home first")
    }

    fn open(home: &Home) -> Result<Self> {
        let path = beside(&home.database_file(), "lock");
        let file = File::options().append(true).create(true).mode(0o600).open(&path);
        file.map(Self).with_context(|| format!("cannot open {}", path.display()))
    }
}

/// Opens a home's database, never with another file's log. The caller holds the home's lock, and has not opened the
/// file yet: reading its header here would otherwise drop this process's SQLite locks.
///
/// `before_writing` may refuse the database, which is then left untouched.
pub async fn open(file: &Path, before_writing: impl AsyncFnOnce(&AnyPool) -> Result<()>) -> Result<AnyPool> {
    let (log, stamp_file) = (beside(file, "wal"), beside(file, "stamp"));
    let stamp = read_text(&stamp_file)?.and_then(|text| text.trim().parse().ok());
    let continues_log = has_log(file)
        && match log_owner(Header::read(file), stamp) {
            LogOwner::ThisFile => true,
            LogOwner::AnotherFile => {
                tracing::warn!("{} was left by the database that was here before, so it is dropped.", log.display());
                remove_companions(file).map(|()| false)?
            }
            LogOwner::Unclear => bail!(
                "it was replaced, and {} may hold changes to the earlier file, which would damage this one. If you \
                 copied in only the database, delete that log. If you copied in both, delete {}",
                log.display(),
                stamp_file.display()
            ),
        };
    let pool = pool::connect(&Location::Sqlite(file.to_owned())).await?;
    before_writing(&pool).await?;
    // A file can give room back only if it is told to before its first page is written, or by a `VACUUM`.
    let is_new = file.metadata()?.len() == 0;
    pool.execute(if is_new {
        "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL"
    } else {
        "PRAGMA journal_mode = WAL"
    })
    .await?;
    if (!continues_log || stamp.is_none())
        && let Err(cause) = write_stamp(&pool, &stamp_file).await
    {
        // A full disk must not keep a command from reading.
        tracing::debug!("The database was not stamped: {cause:#}");
    }
    Ok(pool)
}

/// Moves what a home's database has in its log into the file. The caller holds the home's lock.
pub async fn take_in_log(file: &Path) -> Result<()> {
    if has_log(file) {
        let pool = open(file, async |_| Ok(())).await?;
        let emptied = empty_log(&pool).await;
        pool.close().await;
        emptied?;
    }
    Ok(())
}

pub fn has_log(file: &Path) -> bool {
    beside(file, "wal").metadata().is_ok_and(|facts| facts.len() > 0)
}

/// The files that belong with a database, and with no other.
pub fn companions(file: &Path) -> [PathBuf; 3] {
    ["wal", "shm", "stamp"].map(|suffix| beside(file, suffix))
}

/// Moves every commit into the database and empties the log, which also ends the old pages that the log held.
pub async fn empty_log(pool: &AnyPool) -> Result<()> {
    let is_blocked: i64 = sqlx::query_scalar("PRAGMA wal_checkpoint(TRUNCATE)").fetch_one(pool).await?;
    ensure!(is_blocked == 0, "a long read, such as a backup, holds the database's log");
    Ok(())
}

/// As [`empty_log`], if no read holds the log for more than a moment. Other writers wait meanwhile.
pub async fn try_emptying_log(pool: &AnyPool) {
    if let Ok(mut connection) = pool.acquire().await {
        connection.close_on_drop();
        let _ = connection.execute("PRAGMA busy_timeout = 100; PRAGMA wal_checkpoint(TRUNCATE)").await;
    }
}

/// Copies the database as it stands now into a private, synced, temporary file in the folder of `file`.
pub async fn copy_beside(pool: &AnyPool, file: &Path) -> Result<TempPath> {
    let copy = temporary_beside(file)?;
    sqlx::query("VACUUM INTO $1").bind(copy.to_str().context("the folder's name is not UTF-8")?).execute(pool).await?;
    File::open(&copy)?.sync_all()?;
    Ok(copy)
}

/// An empty file that only this user can read, and that can be renamed to `file`.
pub fn temporary_beside(file: &Path) -> Result<TempPath> {
    Ok(tempfile::NamedTempFile::new_in(file.parent().context("it is not a file's path")?)?.into_temp_path())
}

fn log_owner(header: Option<Header>, stamp: Option<i32>) -> LogOwner {
    match header {
        None | Some(Header { uses_log: false, .. }) => LogOwner::AnotherFile,
        Some(header) if stamp.is_some_and(|stamp| stamp != header.stamp) => LogOwner::Unclear,
        Some(_) => LogOwner::ThisFile,
    }
}

/// The stamp's file goes first and comes back last, so that a crash in between cannot leave two stamps that differ.
async fn write_stamp(pool: &AnyPool, stamp_file: &Path) -> Result<()> {
    remove_durably(stamp_file)?;
    let stamp = i32::from_le_bytes(random());
    pool.execute(AssertSqlSafe(format!("PRAGMA user_version = {stamp}"))).await?;
    let (is_blocked, pages, copied): (i64, i64, i64) =
        sqlx::query_as("PRAGMA wal_checkpoint(PASSIVE)").fetch_one(pool).await?;
    ensure!(is_blocked == 0 && copied == pages, "another process is reading it");
    write_atomically(stamp_file, stamp.to_string().as_bytes(), 0o600)
}

fn remove_companions(file: &Path) -> Result<()> {
    companions(file).iter().try_for_each(|companion| remove_durably(companion))
}

pub fn beside(file: &Path, suffix: &str) -> PathBuf {
    let mut name = file.as_os_str().to_owned();
    name.push(format!("-{suffix}"));
    name.into()
}

impl Header {
    fn read(file: &Path) -> Option<Self> {
        let mut bytes = [0; 64];
        File::open(file).ok()?.read_exact(&mut bytes).ok()?;
        Some(Self { uses_log: bytes[18] == 2, stamp: i32::from_be_bytes(*bytes.last_chunk()?) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_belongs_only_to_the_file_that_has_its_stamp() {
        let file = |uses_log, stamp| Some(Header { uses_log, stamp });
        for (header, stamp, owner) in [
            (file(true, 7), Some(7), LogOwner::ThisFile),
            (file(true, 7), None, LogOwner::ThisFile),
            (file(true, 6), Some(7), LogOwner::Unclear),
            (file(false, 7), Some(7), LogOwner::AnotherFile),
            (None, Some(7), LogOwner::AnotherFile),
        ] {
            assert_eq!(log_owner(header, stamp), owner, "{header:?} {stamp:?}");
        }
    }
}
