//! Whether rows can be written, and if not, why. A host that cannot write them fails every call, so it is not ready.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use parking_lot::Mutex;

use super::AuditLog;
use crate::disk_reserve::DiskReserve;

/// Anybody can ask whether the host is ready, so the database is asked at most this often.
const LOOK_INTERVAL: Duration = Duration::from_millis(500);
const LOOK_TIMEOUT: Duration = Duration::from_secs(1);
/// The size of a trial write, which is about that of a full group of rows.
const TRIAL_BYTES: usize = 64 << 10;

/// Why rows cannot be written. It is shown to anybody, so it holds none of the database's own words.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum WriteObstacle {
    #[error("the database's disk is full")]
    DiskFull,
    #[error("the database is read-only")]
    ReadOnly,
    #[error("the audit log cannot be written; the host's log has the cause")]
    Other,
}

pub struct Health {
    /// For a home's SQLite file.
    reserve: Option<Arc<DiskReserve>>,
    /// Why the last write failed, if it did.
    failure: Mutex<Option<WriteObstacle>>,
    last_look: tokio::sync::Mutex<Option<(Instant, Option<WriteObstacle>)>>,
}

impl WriteObstacle {
    fn of(message: &str) -> Self {
        let says = |words: [&str; 2]| words.iter().any(|words| message.contains(words));
        match (says(["disk is full", "No space left"]), says(["read-only", "readonly"])) {
            (true, _) => Self::DiskFull,
            (_, true) => Self::ReadOnly,
            _ => Self::Other,
        }
    }
}

impl Health {
    pub fn new(reserve: Option<Arc<DiskReserve>>) -> Arc<Self> {
        Arc::new(Self { reserve, failure: Mutex::default(), last_look: Default::default() })
    }

    pub fn note(&self, outcome: &Result<(), String>) {
        *self.failure.lock() = outcome.as_ref().err().map(|message| WriteObstacle::of(message));
    }

    /// Once the disk has been full, this fails until there is room beyond the reserve. Calls would otherwise use up the
    /// reserve as soon as a command gives it up.
    pub fn ensure_room(&self) -> Result<()> {
        let was_full = self.failure() == Some(WriteObstacle::DiskFull);
        ensure!(
            !was_full || self.reserve.as_ref().is_none_or(|reserve| reserve.refill()),
            "the disk is full. Make room, for example with: mortise audit prune --before 90d"
        );
        Ok(())
    }

    fn failure(&self) -> Option<WriteObstacle> {
        *self.failure.lock()
    }
}

impl AuditLog {
    /// What would keep a row from being written now. After a failure this tries a write of its own, since a host that is
    /// not ready is sent no calls by which it could find that all is well again.
    pub async fn obstacle(&self) -> Option<WriteObstacle> {
        let health = &self.writer.health;
        let mut last_look = health.last_look.lock().await;
        let known = match *last_look {
            Some((time, found)) if time.elapsed() < LOOK_INTERVAL => return health.failure().or(found),
            earlier => earlier.and_then(|(_, found)| found),
        };
        // A database that is only busy is no reason to change the answer.
        let found = tokio::time::timeout(LOOK_TIMEOUT, self.look()).await.unwrap_or(known);
        *last_look = Some((Instant::now(), found));
        found.or(health.failure())
    }

    async fn look(&self) -> Option<WriteObstacle> {
        let (health, pool) = (&self.writer.health, &self.database.pool);
        if health.reserve.as_ref().is_some_and(|reserve| reserve.is_disk_full()) {
            return Some(WriteObstacle::DiskFull);
        }
        if self.database.location.is_postgres() {
            let setting = sqlx::query_scalar::<_, String>("SELECT current_setting('transaction_read_only')");
            if setting.fetch_one(pool).await.is_ok_and(|setting| setting == "on") {
                return Some(WriteObstacle::ReadOnly);
            }
        }
        if health.failure().is_some() {
            health.note(&self.try_writing().await.map_err(|cause| format!("{cause:#}")));
        }
        health.failure()
    }

    /// Writes a lease that has lapsed already, and removes it.
    async fn try_writing(&self) -> Result<()> {
        self.writer.health.ensure_room()?;
        let (name, pool) = (format!("trial {}", crate::new_id()), &self.database.pool);
        let insert = sqlx::query("INSERT INTO leases (name, holder, expires_at) VALUES ($1, $2, 0)");
        insert.bind(&name).bind("x".repeat(TRIAL_BYTES)).execute(pool).await?;
        sqlx::query("DELETE FROM leases WHERE name LIKE 'trial %'").execute(pool).await?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_is_told_from_either_databases_words() {
        for (message, obstacle) in [
            ("database or disk is full", WriteObstacle::DiskFull),
            ("could not extend file \"base/5/16384\": No space left on device", WriteObstacle::DiskFull),
            ("attempt to write a readonly database", WriteObstacle::ReadOnly),
            ("cannot execute INSERT in a read-only transaction", WriteObstacle::ReadOnly),
            ("disk I/O error", WriteObstacle::Other),
        ] {
            assert_eq!(WriteObstacle::of(message), obstacle, "{message}");
        }
    }
}
