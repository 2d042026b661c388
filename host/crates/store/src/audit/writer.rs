//! Commits audit rows in groups: those that wait together share one commit, and one sync of the disk.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use model::Durability;
use sqlx::AnyPool;
use tokio::sync::{mpsc, oneshot};

use super::health::Health;
use super::insert::insert_rows;
use super::row::{AuditRow, Chain, StoredEntry};
use super::sqlite::SqliteLog;
use crate::Keyring;
use crate::database::Database;
use crate::pool::{self, Location};

/// On PostgreSQL each size of group is a prepared statement, and a connection keeps 100 of those.
const MAX_GROUP: usize = 64;
/// How often a group yields to wait for more rows, while more keep coming.
const MAX_YIELDS: usize = 4;
/// A connection to a database that has vanished can otherwise hang for a quarter of an hour.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Writer {
    queue: mpsc::Sender<PendingRow>,
    backend: Backend,
    pub health: Arc<Health>,
}

struct PendingRow {
    entry: StoredEntry,
    durability: Durability,
    committed: oneshot::Sender<Result<(), String>>,
}

#[derive(Clone)]
enum Backend {
    Sqlite(Arc<SqliteLog>),
    /// A connection of its own, so that a row never waits behind other queries.
    Postgres(AnyPool),
}

impl Writer {
    pub fn start(database: &Database) -> Self {
        let backend = match &database.location {
            Location::Sqlite(file) => Backend::Sqlite(SqliteLog::new(file.clone(), database.pool.clone())),
            Location::Postgres(_) => Backend::Postgres(pool::separate_unsynced(&database.pool)),
        };
        let (queue, received) = mpsc::channel(4096);
        let health = Health::new(database.disk_reserve.clone());
        tokio::spawn(commit_groups(received, backend.clone(), database.keyring.clone(), health.clone()));
        Self { queue, backend, health }
    }

    pub async fn append(&self, entry: StoredEntry, durability: Durability) -> Result<()> {
        let (committed, outcome) = oneshot::channel();
        self.queue.send(PendingRow { entry, durability, committed }).await.ok().context("the audit log is closed")?;
        outcome.await?.map_err(|cause| anyhow!("cannot write to the audit log: {cause}"))
    }

    pub async fn close(&self) {
        match &self.backend {
            Backend::Sqlite(log) => log.close(),
            Backend::Postgres(pool) => pool.close().await,
        }
    }
}

async fn commit_groups(
    mut queue: mpsc::Receiver<PendingRow>,
    backend: Backend,
    keyring: Arc<Keyring>,
    health: Arc<Health>,
) {
    let (mut chain, mut group) = (Chain::new(), Vec::new());
    while queue.recv_many(&mut group, MAX_GROUP).await > 0 {
        // The calls that are ready to run go first, so that their rows join this group.
        for _ in 0..MAX_YIELDS {
            tokio::task::yield_now().await;
            let room = MAX_GROUP - group.len();
            if room == 0 || queue.is_empty() {
                break;
            }
            queue.recv_many(&mut group, room).await;
        }
        let must_sync = group.iter().any(|row| row.durability == Durability::Power);
        let (rows, waiting): (Vec<_>, Vec<_>) =
            group.drain(..).map(|row| (chain.link(row.entry, &keyring), row.committed)).unzip();
        let commit = async {
            health.ensure_room()?;
            backend.append(rows, must_sync).await
        };
        let outcome = tokio::time::timeout(COMMIT_TIMEOUT, commit).await;
        let outcome = outcome.context("the database does not answer").flatten().map_err(|error| error.to_string());
        health.note(&outcome);
        if outcome.is_err() {
            // The group may or may not have been committed, so nothing can safely follow it.
            chain = Chain::new();
        }
        waiting.into_iter().for_each(|committed| _ = committed.send(outcome.clone()));
    }
}

impl Backend {
    async fn append(&self, rows: Vec<AuditRow>, must_sync: bool) -> Result<()> {
        match self {
            Self::Sqlite(log) => log.append(rows, must_sync).await,
            Self::Postgres(pool) => {
                let ending = if must_sync { format!("RETURNING {}", pool::postgres_sync(true)) } else { String::new() };
                insert_rows(&mut *pool.acquire().await?, &rows, &ending).await
            }
        }
    }
}
