//! Appends the rows of calls to SQLite, through a second driver that needs no thread of its own.
//!
//! A commit that is not synced only copies some pages to the kernel, which takes less time than waking a thread, so it
//! runs on the calling thread. Whatever may wait for a lock or for the disk runs on a blocking thread.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use parking_lot::Mutex;
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior, params_from_iter};
use sqlx::AnyPool;

use super::row::{AuditRow, Cell, insert_statement};
use crate::pool::{SQLITE_LOCK_WAIT, sqlite_settings};

/// A commit adds 12 to 50 KiB to the write-ahead log.
const COMMITS_PER_CHECKPOINT: u32 = 1000;
/// For processes that end before that many commits, while another keeps the log open.
const MAX_LOG_PAGES: u32 = 20_000;
const CHECKPOINT: &str = "PRAGMA wal_checkpoint(PASSIVE)";
/// The log starts over only at a moment when nobody reads it, which under a steady reader may never come by itself. So the
/// last checkpoint waits for the reads that are under way, if they are short.
const LAST_CHECKPOINT: &str = "PRAGMA busy_timeout = 50; PRAGMA wal_checkpoint(RESTART)";

pub struct SqliteLog {
    file: PathBuf,
    pool: AnyPool,
    /// Opened for the first row.
    writer: Mutex<Option<LogWriter>>,
    commits: AtomicU32,
    /// Whether a checkpoint has just copied all but the last few commits into the database.
    is_nearly_copied: AtomicBool,
}

struct LogWriter {
    connection: Connection,
    /// None until it is first set.
    mode: Option<CommitMode>,
}

#[derive(Clone, Copy, PartialEq)]
enum CommitMode {
    /// Waits for nothing: it fails if the database is locked, and never syncs or checkpoints.
    Immediate,
    Waiting {
        must_sync: bool,
    },
}

impl SqliteLog {
    pub fn new(file: PathBuf, pool: AnyPool) -> Arc<Self> {
        let (writer, commits, is_nearly_copied) = Default::default();
        Arc::new(Self { file, pool, writer, commits, is_nearly_copied })
    }

    pub async fn append(self: &Arc<Self>, rows: Vec<AuditRow>, must_sync: bool) -> Result<()> {
        if (self.commits.fetch_add(1, Ordering::Relaxed) + 1).is_multiple_of(COMMITS_PER_CHECKPOINT) {
            tokio::spawn(self.clone().checkpoint_in_background());
        }
        let needs_checkpoint = self.is_nearly_copied.swap(false, Ordering::Relaxed);
        if !needs_checkpoint
            && !must_sync
            && let Some(Some(writer)) = self.writer.try_lock().as_deref_mut()
        {
            match writer.insert(&rows, CommitMode::Immediate) {
                Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => {}
                outcome => return Ok(outcome?),
            }
        }
        let log = self.clone();
        Ok(tokio::task::spawn_blocking(move || log.append_blocking(&rows, must_sync, needs_checkpoint)).await??)
    }

    pub fn close(&self) {
        self.writer.lock().take();
    }

    /// SQLite starts its log over only after a checkpoint with no commit beside it. This does most of that checkpoint's
    /// work while commits go on, so that the next commit has little left to wait for.
    async fn checkpoint_in_background(self: Arc<Self>) {
        // The second pass takes what was committed during the first. If these fail, so will the last, which is logged.
        for _ in 0..2 {
            let _ = sqlx::query(CHECKPOINT).execute(&self.pool).await;
        }
        self.is_nearly_copied.store(true, Ordering::Relaxed);
    }

    fn append_blocking(&self, rows: &[AuditRow], must_sync: bool, needs_checkpoint: bool) -> rusqlite::Result<()> {
        let mut writer = self.writer.lock();
        let writer = match &mut *writer {
            Some(writer) => writer,
            none => none.insert(LogWriter::open(&self.file)?),
        };
        // The checkpoint goes first, since the commit after one waits for the disk too. If it fails, the log only grows.
        if needs_checkpoint && let Err(cause) = writer.restart_log() {
            tracing::warn!("SQLite's write-ahead log could not be emptied: {cause}");
        }
        writer.insert(rows, CommitMode::Waiting { must_sync })
    }
}

impl LogWriter {
    fn open(file: &std::path::Path) -> rusqlite::Result<Self> {
        let connection =
            Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        connection.execute_batch(&sqlite_settings())?;
        Ok(Self { connection, mode: None })
    }

    fn restart_log(&mut self) -> rusqlite::Result<()> {
        self.set_mode(CommitMode::Waiting { must_sync: false })?;
        self.mode = None;
        self.connection.execute_batch(LAST_CHECKPOINT)
    }

    fn insert(&mut self, rows: &[AuditRow], mode: CommitMode) -> rusqlite::Result<()> {
        static INSERT: LazyLock<String> = LazyLock::new(|| insert_statement(1));
        self.set_mode(mode)?;
        let group = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut insert = group.prepare_cached(&INSERT)?;
        for row in rows {
            let values = row.cells().into_iter().map(|cell| match cell {
                Cell::Text(text) => text.map_or(ValueRef::Null, ValueRef::from),
                Cell::Number(number) => number.map_or(ValueRef::Null, ValueRef::Integer),
            });
            insert.execute(params_from_iter(values.chain([ValueRef::Blob(&row.mac)]).map(ToSqlOutput::Borrowed)))?;
        }
        drop(insert);
        group.commit()
    }

    fn set_mode(&mut self, mode: CommitMode) -> rusqlite::Result<()> {
        if self.mode.take() != Some(mode) {
            let (wait, must_sync, log_pages) = match mode {
                CommitMode::Immediate => (0, false, 0),
                CommitMode::Waiting { must_sync } => (SQLITE_LOCK_WAIT.as_millis(), must_sync, MAX_LOG_PAGES),
            };
            let sync = if must_sync { "FULL" } else { "NORMAL" };
            self.connection.execute_batch(&format!(
                "PRAGMA busy_timeout = {wait}; PRAGMA synchronous = {sync}; PRAGMA wal_autocheckpoint = {log_pages}"
            ))?;
        }
        self.mode = Some(mode);
        Ok(())
    }
}
