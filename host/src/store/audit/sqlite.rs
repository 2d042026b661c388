//! Appends audit rows to SQLite. Most commits only copy some pages to the kernel, which takes less time than waking a
//! thread, so they run in place. Whatever may wait for a lock or for the disk gets a thread.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};
use sqlx::AnyPool;

use super::{AuditEntry, AuditRow};
use crate::config::Durability;
use crate::store::database::{SQLITE_LOCK_WAIT, sqlite_settings};

/// A commit adds 12 to 50 KiB to the write-ahead log.
const COMMITS_PER_CHECKPOINT: u32 = 1000;
/// For processes that end before that many commits, while another keeps the log open.
const MAX_LOG_PAGES: u32 = 20_000;
const CHECKPOINT: &str = "PRAGMA wal_checkpoint(PASSIVE)";

pub struct SqliteLog {
    file: PathBuf,
    pool: AnyPool,
    durability: Durability,
    /// Opened for the first row. It waits for no lock unless told to.
    connection: Mutex<Option<Connection>>,
    commits: AtomicU32,
    /// Whether a checkpoint has just copied all but the last few commits into the database.
    is_nearly_copied: AtomicBool,
}

impl SqliteLog {
    pub fn new(file: PathBuf, pool: AnyPool, durability: Durability) -> Arc<Self> {
        let (connection, commits, is_nearly_copied) = Default::default();
        Arc::new(Self { file, pool, durability, connection, commits, is_nearly_copied })
    }

    pub async fn append(self: &Arc<Self>, rows: Vec<AuditRow>) -> Result<()> {
        if (self.commits.fetch_add(1, Ordering::Relaxed) + 1).is_multiple_of(COMMITS_PER_CHECKPOINT) {
            tokio::spawn(self.clone().copy_most());
        }
        let needs_checkpoint = self.is_nearly_copied.swap(false, Ordering::Relaxed);
        if !needs_checkpoint
            && self.durability == Durability::Process
            && let Some(Some(connection)) = self.connection.try_lock().as_deref_mut()
        {
            match insert(connection, &rows) {
                Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => {}
                outcome => return Ok(outcome?),
            }
        }
        let log = self.clone();
        Ok(tokio::task::spawn_blocking(move || log.append_patiently(&rows, needs_checkpoint)).await??)
    }

    pub fn close(&self) {
        self.connection.lock().take();
    }

    /// The log starts over only after a checkpoint with no commit beside it. This one leaves that little to do.
    async fn copy_most(self: Arc<Self>) {
        // The second takes what was committed during the first. If they fail, so will the last, which says so.
        for _ in 0..2 {
            let _ = sqlx::query(CHECKPOINT).execute(&self.pool).await;
        }
        self.is_nearly_copied.store(true, Ordering::Relaxed);
    }

    fn append_patiently(&self, rows: &[AuditRow], needs_checkpoint: bool) -> rusqlite::Result<()> {
        let mut connection = self.connection.lock();
        let connection = match &mut *connection {
            Some(connection) => connection,
            none => none.insert(self.open()?),
        };
        // It goes first, since the commit after a checkpoint waits for the disk too. If it fails, the log only grows.
        if needs_checkpoint && let Err(cause) = connection.execute_batch(CHECKPOINT) {
            tracing::warn!("SQLite's write-ahead log could not be emptied: {cause}");
        }
        connection.busy_timeout(SQLITE_LOCK_WAIT)?;
        let outcome = insert(connection, rows);
        connection.busy_timeout(Duration::ZERO).and(outcome)
    }

    fn open(&self) -> rusqlite::Result<Connection> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&self.file, flags)?;
        connection.execute_batch(&sqlite_settings(self.durability))?;
        connection.pragma_update(None, "wal_autocheckpoint", MAX_LOG_PAGES)?;
        Ok(connection)
    }
}

fn insert(connection: &mut Connection, rows: &[AuditRow]) -> rusqlite::Result<()> {
    let group = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let mut insert = group.prepare_cached("INSERT INTO audit VALUES (?,?,?,?,?,?,?,?,?,?,?,?)")?;
    for AuditRow { writer, seq, time, entry, mac } in rows {
        let AuditEntry { event, tenant, tool, request_id, key_id, plugin_digest, duration_us, metadata } = entry;
        insert.execute((
            writer,
            seq,
            time,
            event,
            tenant,
            tool,
            request_id,
            key_id,
            plugin_digest,
            duration_us,
            metadata,
            mac,
        ))?;
    }
    drop(insert);
    group.commit()
}
