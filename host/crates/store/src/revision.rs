//! How one process learns of another's changes, and whether the database answers at all.
//!
//! Every [`crate::Change`] raises one number, the revision. Each process polls it, and between changes answers from
//! its [`ReadCache`].

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use arc_swap::ArcSwap;
use model::{Settings, Size, TenantId};
use sqlx::{AnyConnection, AnyPool};
use tokio::sync::watch;

use crate::pool;
use crate::read_cache::ReadCache;

/// Together these two bound how long a revoked key can still work.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
const POLL_TIMEOUT: Duration = Duration::from_millis(1500);
/// After this many failed polls the database counts as lost, and callers are refused at once, without a wait each.
const MISSES_TOLERATED: u32 = 2;

/// How many revisions' tenants the database keeps. A process that is further behind forgets everything.
const CHANGES_KEPT: i64 = 100;

/// The only tenants that have changed since a revision.
pub(crate) struct Changed {
    since: i64,
    tenants: Vec<TenantId>,
}

#[derive(Clone)]
pub struct Revisions(Arc<Poller>);

struct Poller {
    /// A connection of its own, so that a busy pool is not taken for a lost database.
    connection: AnyPool,
    /// Polls that have failed in a row.
    misses: AtomicU32,
    /// None while the database does not answer.
    revision: watch::Sender<Option<i64>>,
    read_cache: ArcSwap<ReadCache>,
    report_memory: Size,
}

impl Revisions {
    /// Reads the revision, and keeps polling it in the background.
    pub(crate) async fn follow(pool: &AnyPool, settings: &Settings) -> Result<Self> {
        let poller = Arc::new(Poller {
            revision: watch::Sender::new(Some(read(pool).await?)),
            connection: pool::separate(pool),
            misses: AtomicU32::new(0),
            read_cache: ArcSwap::from_pointee(ReadCache::new(settings.cache.memory)),
            report_memory: settings.cache.memory,
        });
        tokio::spawn(poll(Arc::downgrade(&poller)));
        Ok(Self(poller))
    }

    /// Changes when a tenant, a key or a connection does, and holds none while the database does not answer.
    pub fn subscribe(&self) -> watch::Receiver<Option<i64>> {
        self.0.revision.subscribe()
    }

    /// None while the database does not answer.
    pub fn current(&self) -> Option<i64> {
        *self.0.revision.borrow()
    }

    pub fn is_database_up(&self) -> bool {
        self.0.revision.borrow().is_some()
    }

    /// Take it before a query, so that a row read before a change cannot land in the cache that was made after it.
    pub(crate) fn read_cache(&self) -> Arc<ReadCache> {
        self.0.read_cache.load_full()
    }

    pub(crate) fn ensure_reachable(&self) -> Result<()> {
        ensure!(self.0.misses.load(Ordering::Relaxed) <= MISSES_TOLERATED, "the database does not answer");
        Ok(())
    }

    pub(crate) fn note(&self, revision: Option<i64>, changed: Option<Changed>) {
        self.0.revision.send_if_modified(|known| {
            // While the database does not answer, a revocation could be missed, so nothing remembered is trusted.
            if revision.is_none() || revision != *known {
                self.0.read_cache.store(Arc::new(match changed.filter(|changed| Some(changed.since) == *known) {
                    Some(changed) => self.0.read_cache.load().without(&changed.tenants),
                    None => ReadCache::new(self.0.report_memory),
                }));
            }
            std::mem::replace(known, revision) != revision
        });
    }

    pub(crate) async fn close(&self) {
        self.0.connection.close().await;
    }
}

impl Changed {
    /// Notes the tenant that a change is about. None for a change that is about no one tenant.
    pub(crate) async fn record(
        into: &mut AnyConnection,
        revision: i64,
        tenant: Option<&TenantId>,
    ) -> Result<Option<Self>> {
        let Some(tenant) = tenant else { return Ok(None) };
        let insert = sqlx::query("INSERT INTO changed_tenants (revision, tenant_id) VALUES ($1, $2)");
        insert.bind(revision).bind(&**tenant).execute(&mut *into).await?;
        sqlx::query("DELETE FROM changed_tenants WHERE revision <= $1")
            .bind(revision - CHANGES_KEPT)
            .execute(into)
            .await?;
        Ok(Some(Self { since: revision - 1, tenants: vec![tenant.clone()] }))
    }

    /// None unless each of these revisions was about one tenant.
    async fn read(pool: &AnyPool, since: i64, until: i64) -> Result<Option<Self>> {
        let select = sqlx::query_scalar::<_, String>(
            "SELECT tenant_id FROM changed_tenants WHERE revision > $1 AND revision <= $2",
        );
        let tenants = select.bind(since).bind(until).fetch_all(pool).await?;
        let tenants = tenants.iter().map(|id| id.parse()).collect::<Result<Vec<_>>>()?;
        Ok((tenants.len() as i64 == until - since).then_some(Self { since, tenants }))
    }
}

async fn poll(poller: Weak<Poller>) {
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let Some(poller) = poller.upgrade().filter(|poller| !poller.connection.is_closed()) else { return };
        let (known, mut changed) = (*poller.revision.borrow(), None);
        let reading = async {
            let revision = read(&poller.connection).await?;
            if let Some(known) = known.filter(|known| *known < revision) {
                changed = Changed::read(&poller.connection, known, revision).await?;
            }
            anyhow::Ok(revision)
        };
        let revision = tokio::time::timeout(POLL_TIMEOUT, reading).await.map_err(Into::into).flatten();
        let before = poller.misses.load(Ordering::Relaxed);
        let misses = if revision.is_ok() { 0 } else { before.saturating_add(1) };
        poller.misses.store(misses, Ordering::Relaxed);
        Revisions(poller).note(revision.as_ref().ok().copied(), changed);
        match revision {
            Err(cause) if before == MISSES_TOLERATED => {
                tracing::error!("The database does not answer. Calls are refused until it does. The cause: {cause:#}");
            }
            Ok(_) if before > MISSES_TOLERATED => tracing::info!("The database answers again."),
            _ => {}
        }
    }
}

async fn read(pool: &AnyPool) -> Result<i64> {
    match sqlx::query_as::<_, (i64, Option<String>)>("SELECT value, moved_to FROM revision").fetch_one(pool).await? {
        (revision, None) => Ok(revision),
        (_, Some(server)) => bail!(
            "this home's database was moved to {server}, so no host would see a change made here. Set database_url \
             to the new one. To go back to a SQLite file as it was before the move: mortise db restore FILE"
        ),
    }
}
