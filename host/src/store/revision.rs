//! How one process learns of another's changes, and whether the database answers at all.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Result, ensure};
use sqlx::{Any, AnyPool, Transaction};
use tokio::sync::watch;

use super::Store;
use super::memo::Memo;

/// Together these two bound how long a revoked key can still work.
const POLL: Duration = Duration::from_millis(250);
const PATIENCE: Duration = Duration::from_millis(1500);
/// After this many the database counts as lost, and callers are refused at once, without a wait each.
const MISSES_TOLERATED: u32 = 2;

impl Store {
    /// Changes when a tenant, a key or a connection does, and holds none while the database does not answer.
    pub fn revisions(&self) -> watch::Receiver<Option<i64>> {
        self.revision.subscribe()
    }

    pub fn is_ready(&self) -> bool {
        self.revision.borrow().is_some()
    }

    pub(super) fn ensure_reachable(&self) -> Result<()> {
        ensure!(self.misses.load(Ordering::Relaxed) <= MISSES_TOLERATED, "the database does not answer");
        Ok(())
    }

    /// Raising the revision first also makes changes take turns, on both databases.
    pub(super) async fn begin_change(&self) -> Result<Transaction<'static, Any>> {
        let mut change = self.pool.begin().await?;
        sqlx::query("UPDATE revision SET value = value + 1").execute(&mut *change).await?;
        Ok(change)
    }

    pub(super) async fn commit_change(&self, mut change: Transaction<'static, Any>) -> Result<()> {
        let revision = sqlx::query_scalar("SELECT value FROM revision").fetch_one(&mut *change).await?;
        change.commit().await?;
        self.note_revision(Some(revision));
        Ok(())
    }

    fn note_revision(&self, revision: Option<i64>) {
        // Unanswered, a revocation could be missed, so nothing remembered is trusted.
        if revision.is_none() || revision != *self.revision.borrow() {
            self.memo.store(Arc::new(Memo::new(&self.settings)));
        }
        self.revision.send_if_modified(|known| std::mem::replace(known, revision) != revision);
    }
}

pub(super) async fn follow(store: Weak<Store>) {
    loop {
        tokio::time::sleep(POLL).await;
        let Some(store) = store.upgrade().filter(|store| !store.sentry.is_closed()) else { return };
        let revision = tokio::time::timeout(PATIENCE, read(&store.sentry)).await.ok().and_then(Result::ok);
        let before = store.misses.load(Ordering::Relaxed);
        let misses = if revision.is_some() { 0 } else { before.saturating_add(1) };
        store.misses.store(misses, Ordering::Relaxed);
        store.note_revision(revision);
        match (before > MISSES_TOLERATED, misses > MISSES_TOLERATED) {
            (false, true) => tracing::error!("The database does not answer. Calls are refused until it does."),
            (true, false) => tracing::info!("The database answers again."),
            _ => {}
        }
    }
}

pub(super) async fn read(pool: &AnyPool) -> Result<i64> {
    Ok(sqlx::query_scalar("SELECT value FROM revision").fetch_one(pool).await?)
}
