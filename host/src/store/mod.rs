//! Everything that lasts: tenants, keys, connections, the cache, `kv` and the audit log, in SQLite or PostgreSQL.

mod audit;
mod cache;
mod connections;
mod copy;
mod database;
mod keyring;
mod keys;
mod kv;
mod leases;
mod master_key;
mod memo;
mod plugins;
mod revision;
mod tenants;
mod usage;

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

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
pub use self::master_key::Rotation;
use self::memo::Memo;
pub use self::tenants::Tenant;
pub use self::usage::{Tally, Usage, UsageQuery};
use crate::config::{Home, Settings, TenantId};

pub struct Store {
    pool: AnyPool,
    /// One connection that only reads the revision, so that a busy pool is not taken for a lost database.
    sentry: AnyPool,
    /// Readings of the revision that have failed in a row.
    misses: AtomicU32,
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
        let place = database::Place::of(home);
        let pool = database::open(&place, home.settings.audit.durability).await?;
        let keyring = Arc::new(Keyring::new(&master_key::unlock(home, &pool).await?.data_key));
        let store = Arc::new(Self {
            audit: audit::Writer::start(&place, &pool, home.settings.audit.durability, keyring.clone()),
            memo: ArcSwap::from_pointee(Memo::new(&home.settings)),
            revision: watch::Sender::new(Some(revision::read(&pool).await?)),
            settings: home.settings.clone(),
            sentry: pool.options().clone().max_connections(1).connect_lazy_with((*pool.connect_options()).clone()),
            misses: AtomicU32::new(0),
            kind: place.kind(),
            pool,
            keyring,
        });
        tokio::spawn(revision::follow(Arc::downgrade(&store)));
        Ok(store)
    }

    pub fn keyring(&self) -> &Keyring {
        &self.keyring
    }

    pub async fn close(&self) {
        self.audit.close();
        self.sentry.close().await;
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
