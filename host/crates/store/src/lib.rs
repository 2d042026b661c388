//! Everything that lasts, in SQLite or PostgreSQL: tenants, keys, connections, cached reports, `kv` and the audit log.
//!
//! This is the only crate that holds SQL. [`Store`] is a set of small parts, so that other code can take just the one
//! that it uses. Whatever an operator changes goes through a [`Change`], which commits it together with its audit row.

mod audit;
mod backup;
mod change;
mod connections;
mod copy;
mod database;
mod disk_reserve;
mod keyring;
mod keys;
mod kv;
mod leases;
mod master_key;
mod migrations;
mod personal;
mod pool;
mod postgres_tls;
mod read_cache;
mod reports;
mod revision;
mod served_plugins;
mod session_notes;
mod sign_ins;
mod sqlite_file;
mod tenants;

use std::sync::Arc;

use anyhow::Result;
use home::Home;
use jiff::Timestamp;

pub use self::audit::{
    AuditEntry, AuditFault, AuditFilter, AuditFollower, AuditLog, AuditRow, Checkpoint, Ranked, Ranking, RowPlace,
    Tally, TenantNames, UNKNOWN_TOOL, Usage, UsageAnswer, UsageQuery, Verification, WriteObstacle,
};
pub use self::backup::{Backup, BackupFile};
pub use self::change::{Actor, Change};
pub use self::connections::{AccessToken, Connection, Connections, DatabaseLogin, Login, SignedIn};
pub use self::copy::CopyTarget;
use self::database::Database;
pub use self::keyring::Keyring;
pub use self::keys::{ApiKey, KeyChanges, KeyState, Keys, NewKey};
pub use self::kv::{KvError, KvTransaction, StoredValues};
pub use self::leases::{Lease, Leases};
pub use self::master_key::{MasterKey, MasterKeys};
pub use self::migrations::Migrating;
pub use self::reports::{CachedReport, Reports};
pub use self::revision::Revisions;
pub use self::served_plugins::ServedPlugins;
pub use self::session_notes::{SessionNote, SessionNotes};
pub use self::sign_ins::{ClientKey, OAuthClient, SignIns};
pub use self::sqlite_file::UseLock;
pub use self::tenants::Tenants;

/// The parts of one open database. Each part is cheap to clone.
pub struct Store {
    pub audit: AuditLog,
    pub connections: Connections,
    pub keyring: Arc<Keyring>,
    pub keys: Keys,
    pub kv: StoredValues,
    pub leases: Leases,
    pub master_keys: MasterKeys,
    pub reports: Reports,
    pub revisions: Revisions,
    pub served_plugins: ServedPlugins,
    pub session_notes: SessionNotes,
    pub sign_ins: SignIns,
    pub tenants: Tenants,
    database: Arc<Database>,
}

impl Store {
    /// Opens a home's database. It makes the database and the master key if there are none.
    pub async fn open(home: &Home, migrating: Migrating) -> Result<Arc<Self>> {
        let _setting_up = home.lock()?;
        Ok(Self::of(Database::open(home, migrating).await?))
    }

    fn of(database: Arc<Database>) -> Arc<Self> {
        let (audit, leases) = (AuditLog::start(database.clone()), Leases(database.pool.clone()));
        Arc::new(Self {
            connections: Connections(database.clone()),
            keyring: database.keyring.clone(),
            keys: Keys(database.clone()),
            kv: StoredValues::new(database.pool.clone(), database.settings.tenant.kv),
            master_keys: MasterKeys(database.clone()),
            reports: Reports(database.clone()),
            revisions: database.revisions.clone(),
            served_plugins: ServedPlugins { pool: database.pool.clone(), audit: audit.clone(), leases: leases.clone() },
            session_notes: SessionNotes::new(database.clone()),
            sign_ins: SignIns(database.clone()),
            tenants: Tenants(database.clone()),
            audit,
            leases,
            database,
        })
    }

    /// Starts a change to tenants, keys, connections or the cache. Changes take turns, across processes too.
    pub async fn begin_change<'a>(&'a self, by: &'a Actor) -> Result<Change<'a>> {
        Change::begin(&self.database, by).await
    }

    /// Sets aside as much of the disk as it takes to prune the log of a busy server.
    pub fn enlarge_disk_reserve(&self) {
        self.database.disk_reserve.iter().for_each(|reserve| reserve.enlarge_for_server());
    }

    /// Lets a command write to SQLite though the disk is full, until the result is dropped.
    pub fn release_disk_reserve(&self) -> impl Sized {
        self.database.release_disk_reserve()
    }

    pub fn is_postgres(&self) -> bool {
        self.database.location.is_postgres()
    }

    /// Overwrites what removed rows have left in SQLite's files. On PostgreSQL that is up to the server's vacuum.
    pub async fn erase_removed(&self) -> Result<()> {
        if self.is_postgres() { Ok(()) } else { sqlite_file::empty_log(&self.database.pool).await }
    }

    pub async fn close(&self) {
        self.audit.close().await;
        self.revisions.close().await;
        self.database.pool.close().await;
    }
}

/// Now, as the database holds times: in milliseconds since the Unix epoch.
fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

fn time(milliseconds: i64) -> Result<Timestamp> {
    Ok(Timestamp::from_millisecond(milliseconds)?)
}

/// An id that sorts after those made before it.
pub fn new_id() -> String {
    uuid::Uuid::now_v7().to_string()
}
