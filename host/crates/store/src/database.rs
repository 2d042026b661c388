//! One open database, as the store's parts share it.

use std::sync::Arc;

use anyhow::{Context, Result};
use home::Home;
use model::Settings;
use sqlx::{Any, AnyPool, Transaction};
use tokio::sync::Mutex;

use crate::audit::Chain;
use crate::disk_reserve::{DiskReserve, Released};
use crate::pool::{self, Location};
use crate::{Keyring, Migrating, Revisions, UseLock, master_key, migrations, sqlite_file};

pub struct Database {
    pub pool: AnyPool,
    pub location: Location,
    pub keyring: Arc<Keyring>,
    pub settings: Settings,
    pub revisions: Revisions,
    /// The end of the audit chain that changes are recorded on. None before the first change, and after a failed one.
    pub change_chain: Mutex<Option<Chain>>,
    /// Held for as long as a home's SQLite file is open.
    pub use_lock: Option<UseLock>,
    /// Only a home's SQLite file has one.
    pub disk_reserve: Option<Arc<DiskReserve>>,
}

impl Database {
    /// The caller holds the home's lock, so that two first starts make one database and one master key.
    pub async fn open(home: &Home, migrating: Migrating) -> Result<Arc<Self>> {
        let location = Location::of(home);
        let open = async {
            let (pool, use_lock) = match &location {
                Location::Postgres(_) => (pool::connect(&location).await?, None),
                Location::Sqlite(file) => {
                    let use_lock = UseLock::shared(home)?;
                    if !sqlite_file::beside(file, "shm").metadata().is_ok_and(|index| index.len() >= 32 << 10) {
                        disk_reserve_of(home).make_room_to_open();
                    }
                    let pool =
                        sqlite_file::open(file, async |pool| migrations::keep_copy_if_outdated(pool, file).await)
                            .await?;
                    (pool, Some(use_lock))
                }
            };
            migrations::migrate(&pool, &location, migrating).await?;
            anyhow::Ok((pool, use_lock))
        };
        let (pool, use_lock) = open.await.with_context(|| format!("cannot open {location}"))?;
        Self::unlock(home, location, pool, use_lock).await
    }

    /// Opens a database of the current schema with the home's master key.
    pub async fn unlock(
        home: &Home,
        location: Location,
        pool: AnyPool,
        use_lock: Option<UseLock>,
    ) -> Result<Arc<Self>> {
        let revisions = Revisions::follow(&pool, &home.settings).await?;
        let keyring = Arc::new(Keyring::new(&master_key::unlock(home, &pool).await?));
        let (settings, change_chain) = (home.settings.clone(), Mutex::default());
        let disk_reserve = use_lock.is_some().then(|| Arc::new(disk_reserve_of(home)));
        disk_reserve.iter().for_each(|reserve| _ = reserve.refill());
        Ok(Arc::new(Self { pool, location, keyring, settings, revisions, change_chain, use_lock, disk_reserve }))
    }

    pub fn release_disk_reserve(&self) -> Option<Released<'_>> {
        self.disk_reserve.as_ref()?.release()
    }

    /// Reads the database as it stands now, whatever is written meanwhile.
    pub async fn snapshot(&self) -> Result<Transaction<'static, Any>> {
        let begin = match self.location {
            Location::Sqlite(_) => "BEGIN",
            Location::Postgres(_) => "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY",
        };
        Ok(self.pool.begin_with(begin).await?)
    }
}

fn disk_reserve_of(home: &Home) -> DiskReserve {
    DiskReserve::new(sqlite_file::beside(&home.database_file(), "reserve"))
}
