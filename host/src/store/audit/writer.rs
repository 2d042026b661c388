//! Commits rows in groups: those that wait together share a commit.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use sqlx::AnyPool;
use tokio::sync::{mpsc, oneshot};

use super::sqlite::SqliteLog;
use super::{AuditEntry, AuditRow, postgres};
use crate::config::Durability;
use crate::store::database::Place;
use crate::store::keyring::random;
use crate::store::{Keyring, now};

/// On PostgreSQL each size of group is a prepared statement, and a connection keeps 100 of those.
const MAX_GROUP: usize = 64;
/// How often a group waits for more rows, while more keep coming.
const GATHERINGS: usize = 4;
/// A connection to a database that has vanished can otherwise hang for a quarter of an hour.
const PATIENCE: Duration = Duration::from_secs(20);

type Request = (AuditEntry<String>, oneshot::Sender<Result<(), String>>);

pub struct Writer {
    requests: mpsc::Sender<Request>,
    log: Log,
}

#[derive(Clone)]
enum Log {
    Sqlite(Arc<SqliteLog>),
    Postgres(AnyPool),
}

/// The end of this writer's chain.
struct Chain {
    writer: i64,
    seq: i64,
    time: i64,
    mac: Vec<u8>,
}

impl Writer {
    pub fn start(place: &Place, pool: &AnyPool, durability: Durability, keyring: Arc<Keyring>) -> Self {
        let log = match place {
            Place::Sqlite(file) => Log::Sqlite(SqliteLog::new(file.clone(), pool.clone(), durability)),
            Place::Postgres(_) => Log::Postgres(pool.clone()),
        };
        let (requests, received) = mpsc::channel(4096);
        tokio::spawn(commit_groups(received, log.clone(), keyring));
        Self { requests, log }
    }

    pub async fn append(&self, entry: AuditEntry<String>) -> Result<()> {
        let (done, outcome) = oneshot::channel();
        self.requests.send((entry, done)).await.ok().context("the audit log is closed")?;
        outcome.await?.map_err(|cause| anyhow!("cannot write to the audit log: {cause}"))
    }

    pub fn close(&self) {
        if let Log::Sqlite(log) = &self.log {
            log.close();
        }
    }
}

async fn commit_groups(mut requests: mpsc::Receiver<Request>, log: Log, keyring: Arc<Keyring>) {
    let (mut chain, mut group) = (Chain::new(), Vec::new());
    while requests.recv_many(&mut group, MAX_GROUP).await > 0 {
        // The calls that are ready to run go first, so that their rows join this group.
        for _ in 0..GATHERINGS {
            tokio::task::yield_now().await;
            let room = MAX_GROUP - group.len();
            if room == 0 || requests.is_empty() {
                break;
            }
            requests.recv_many(&mut group, room).await;
        }
        let (rows, waiting): (Vec<_>, Vec<_>) =
            group.drain(..).map(|(entry, done)| (chain.link(entry, &keyring), done)).unzip();
        let outcome = tokio::time::timeout(PATIENCE, log.append(rows)).await.context("the database does not answer");
        let outcome = outcome.flatten().map_err(|error| error.to_string());
        if outcome.is_err() {
            // The group may or may not have been committed, so nothing can safely follow it.
            chain = Chain::new();
        }
        waiting.into_iter().for_each(|done| _ = done.send(outcome.clone()));
    }
}

impl Log {
    async fn append(&self, rows: Vec<AuditRow>) -> Result<()> {
        match self {
            Self::Sqlite(log) => log.append(rows).await,
            Self::Postgres(pool) => postgres::append(pool, rows).await,
        }
    }
}

impl Chain {
    fn new() -> Self {
        // The time, so that later writers sort later, and 20 random bits.
        let writer = now() << 20 | i64::from(u32::from_le_bytes(random()) >> 12);
        Self { writer, seq: 0, time: 0, mac: Vec::new() }
    }

    fn link(&mut self, entry: AuditEntry<String>, keyring: &Keyring) -> AuditRow {
        (self.seq, self.time) = (self.seq + 1, self.time.max(now()));
        let mut row = AuditRow { writer: self.writer, seq: self.seq, time: self.time, entry, mac: Vec::new() };
        row.mac = row.sign(&keyring.audit, &self.mac);
        self.mac.clone_from(&row.mac);
        row
    }
}
