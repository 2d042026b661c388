//! Commits rows in groups: those that arrive during one commit share the next.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use sqlx::{AnyPool, AssertSqlSafe};
use tokio::sync::{mpsc, oneshot};

use super::{AuditEntry, AuditRow};
use crate::store::database::Kind;
use crate::store::keyring::random;
use crate::store::{Keyring, now};

/// Each size of group is a prepared statement, and a connection keeps 100 of those.
const MAX_GROUP: usize = 64;
const COLUMNS: usize = 12;
/// A connection to a database that has vanished can otherwise hang for a quarter of an hour.
const PATIENCE: Duration = Duration::from_secs(20);

type Request = (AuditEntry<String>, oneshot::Sender<Result<(), String>>);

pub struct Writer(mpsc::Sender<Request>);

/// The end of this writer's chain.
struct Chain {
    writer: i64,
    seq: i64,
    time: i64,
    mac: Vec<u8>,
}

impl Writer {
    pub fn start(pool: AnyPool, keyring: Arc<Keyring>, kind: Kind) -> Self {
        let (sender, mut requests) = mpsc::channel::<Request>(4096);
        tokio::spawn(async move {
            let (mut chain, mut group) = (Chain::new(), Vec::new());
            while requests.recv_many(&mut group, MAX_GROUP).await > 0 {
                let (rows, waiting): (Vec<_>, Vec<_>) =
                    group.drain(..).map(|(entry, done)| (chain.link(entry, &keyring), done)).unzip();
                let outcome = tokio::time::timeout(PATIENCE, insert(&pool, kind, rows)).await;
                let outcome = outcome.unwrap_or(Err(sqlx::Error::PoolTimedOut)).map_err(|error| error.to_string());
                if outcome.is_err() {
                    // The group may or may not have been committed, so nothing can safely follow it.
                    chain = Chain::new();
                }
                waiting.into_iter().for_each(|done| _ = done.send(outcome.clone()));
            }
        });
        Self(sender)
    }

    pub async fn append(&self, entry: AuditEntry<String>) -> Result<()> {
        let (done, outcome) = oneshot::channel();
        self.0.send((entry, done)).await.ok().context("the audit log is closed")?;
        outcome.await?.map_err(|cause| anyhow!("cannot write to the audit log: {cause}"))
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

async fn insert(pool: &AnyPool, kind: Kind, rows: Vec<AuditRow>) -> sqlx::Result<()> {
    // SQLite finds a numbered parameter by a linear search.
    let values = |row: usize| match kind {
        Kind::Sqlite => "(?,?,?,?,?,?,?,?,?,?,?,?)".to_owned(),
        Kind::Postgres => {
            format!(
                "({})",
                Vec::from_iter((1..=COLUMNS).map(|column| format!("${}", row * COLUMNS + column))).join(",")
            )
        }
    };
    let statement = format!("INSERT INTO audit VALUES {}", Vec::from_iter((0..rows.len()).map(values)).join(","));
    let insert = rows.into_iter().fold(sqlx::query(AssertSqlSafe(statement)), |insert, row| {
        let AuditEntry { event, tenant, tool, request_id, key_id, plugin_digest, duration_us, metadata } = row.entry;
        let insert = insert.bind(row.writer).bind(row.seq).bind(row.time).bind(event).bind(tenant).bind(tool);
        insert.bind(request_id).bind(key_id).bind(plugin_digest).bind(duration_us).bind(metadata).bind(row.mac)
    });
    insert.execute(pool).await.map(drop)
}
