//! Everything that lasts: tenants, keys, connections, the cache, `kv` and the audit log, in SQLite or PostgreSQL.

mod audit;
mod cache;
mod connections;
mod database;
mod keyring;
mod keys;
mod kv;
mod leases;
mod memo;
mod tenants;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use arc_swap::ArcSwap;
use jiff::Timestamp;
use serde_json::Value;
use sqlx::{Any, AnyPool, Transaction};
use tokio::sync::watch;

pub use self::audit::{AuditEntry, AuditFault, AuditFilter, AuditRow, Checkpoint, Verification};
pub use self::cache::Cached;
pub use self::connections::{AccessToken, Connection, Login, NewConnection};
pub use self::keyring::Keyring;
pub use self::keys::{ApiKey, NewKey};
pub use self::leases::Lease;
use self::memo::Memo;
pub use self::tenants::Tenant;
use crate::config::{Home, Settings, TenantId};

/// How soon a change that another process made takes effect here.
const REVISION_POLL: Duration = Duration::from_millis(250);

pub struct Store {
    pool: AnyPool,
    kind: database::Kind,
    keyring: Arc<Keyring>,
    audit: audit::Writer,
    settings: Settings,
    memo: ArcSwap<Memo>,
    /// None while the database does not answer.
    revision: watch::Sender<Option<i64>>,
}

/// Who makes a change, for the audit log.
#[derive(Debug, Clone, PartialEq)]
pub enum Actor {
    CommandLine,
    Key(String),
}

impl Store {
    /// Makes the database and the master key if there are none, and migrates an older database.
    pub async fn open(home: &Home) -> Result<Arc<Self>> {
        let _setting_up = home.lock()?;
        let pool = database::open(home).await?;
        let keyring = Arc::new(Keyring::open(home, &pool).await?);
        let store = Arc::new(Self {
            audit: audit::Writer::start(pool.clone(), keyring.clone(), database::Kind::of(home)),
            memo: ArcSwap::from_pointee(Memo::new(&home.settings)),
            revision: watch::Sender::new(Some(read_revision(&pool).await?)),
            settings: home.settings.clone(),
            kind: database::Kind::of(home),
            pool,
            keyring,
        });
        let weak = Arc::downgrade(&store);
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(REVISION_POLL).await;
                let Some(store) = weak.upgrade() else { return };
                store.follow_revision().await;
            }
        });
        Ok(store)
    }

    pub fn keyring(&self) -> &Keyring {
        &self.keyring
    }

    /// Changes when a tenant, a key or a connection does, and holds none while the database does not answer.
    pub fn revisions(&self) -> watch::Receiver<Option<i64>> {
        self.revision.subscribe()
    }

    pub fn is_ready(&self) -> bool {
        self.revision.borrow().is_some()
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }

    /// Records a change to tenants, keys, connections, plugins or grants.
    pub async fn record_change(
        &self,
        by: &Actor,
        event: &str,
        tenant: Option<&TenantId>,
        metadata: Value,
    ) -> Result<()> {
        let key_id = match by {
            Actor::CommandLine => None,
            Actor::Key(id) => Some(id.clone()),
        };
        let tenant = tenant.map(TenantId::to_string);
        self.record(AuditEntry { event: event.to_owned(), tenant, key_id, metadata, ..AuditEntry::default() }).await
    }

    /// Reads the database as it stands now, whatever is written meanwhile.
    async fn snapshot(&self) -> Result<Transaction<'static, Any>> {
        let begin = match self.kind {
            database::Kind::Sqlite => "BEGIN",
            database::Kind::Postgres => "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY",
        };
        Ok(self.pool.begin_with(begin).await?)
    }

    /// Raising the revision first also makes changes take turns, on both databases.
    async fn begin_change(&self) -> Result<Transaction<'static, Any>> {
        let mut change = self.pool.begin().await?;
        sqlx::query("UPDATE revision SET value = value + 1").execute(&mut *change).await?;
        Ok(change)
    }

    async fn commit_change(&self, change: Transaction<'static, Any>) -> Result<()> {
        change.commit().await?;
        self.follow_revision().await;
        Ok(())
    }

    async fn follow_revision(&self) {
        // Unanswered, a revocation could be missed, so nothing remembered is trusted.
        let revision = tokio::time::timeout(Duration::from_millis(1500), read_revision(&self.pool)).await;
        let revision = revision.ok().and_then(Result::ok);
        if revision.is_none() || revision != *self.revision.borrow() {
            self.memo.store(Arc::new(Memo::new(&self.settings)));
        }
        self.revision.send_if_modified(|known| std::mem::replace(known, revision) != revision);
    }
}

async fn read_revision(pool: &AnyPool) -> Result<i64> {
    Ok(sqlx::query_scalar("SELECT value FROM revision").fetch_one(pool).await?)
}

fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

fn time(milliseconds: i64) -> Result<Timestamp> {
    Ok(Timestamp::from_millisecond(milliseconds)?)
}

fn new_id() -> String {
    uuid::Uuid::now_v7().to_string()
}
