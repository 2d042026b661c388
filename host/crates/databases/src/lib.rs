//! Runs plugins' statements on tenants' databases: PostgreSQL, MySQL and MariaDB, and SQLite files.
//!
//! Libraries encode the servers' messages and do the cryptography of logging in, but the sockets are this crate's own.
//! That is how an address is checked where it is dialled, a row's size is known before it is held, and a statement that
//! nobody waits for is stopped on its server.

mod error;
mod exact_json;
mod login;
mod mysql;
mod pool;
mod postgres;
mod rows;
mod server;
mod sql_text;
mod sqlite;
mod statement;
mod tls;
mod wire;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use home::Home;
use model::{AddressRange, Code, Failure, Limits, Owner, Policy};
use parking_lot::Mutex;
use store::{Connection, Connections};
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use self::login::Target;
pub use self::login::accept_login;
use self::pool::{Pool, Shared};
use self::statement::Bounds;
pub use self::statement::Statement;

/// On whose behalf a statement runs. The caller has checked the plugin's permission.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub connection: &'a Connection,
    pub policy: &'a Policy,
    pub limits: &'a Limits,
    pub deadline: Instant,
}

pub struct Databases {
    home: Arc<Home>,
    connections: Connections,
    pools: Mutex<HashMap<PoolKey, Arc<Pool>>>,
    shared: Arc<Shared>,
    /// Started with the first pool.
    idle_closer: OnceLock<AbortOnDropHandle<()>>,
}

#[derive(PartialEq, Eq, Hash)]
struct PoolKey {
    owner: Owner,
    /// Each `connect` makes a new login, so no session outlives the credentials that opened it.
    login_id: String,
    /// A session that is used again skips the address check, so a change to the grant needs new ones.
    granted_addresses: Vec<AddressRange>,
}

impl Databases {
    /// A statement whose call has ended is stopped by a task of `work`, which the host waits for before it ends.
    pub fn new(home: Arc<Home>, connections: Connections, work: TaskTracker) -> Arc<Self> {
        let idle_places = Arc::new(Semaphore::new(home.settings.sql.idle_sessions.min(Semaphore::MAX_PERMITS)));
        let shared = Arc::new(Shared { idle_places, work, runtime: tokio::runtime::Handle::current() });
        Arc::new(Self { home, connections, pools: Mutex::default(), shared, idle_closer: OnceLock::new() })
    }

    /// Gives the result as JSON. Dropping the future stops the statement.
    pub async fn run(self: &Arc<Self>, caller: Caller<'_>, statement: Statement) -> Result<String, Failure> {
        let pool = self.pool_of(caller).await?;
        sql_text::check_kind(&statement.text, pool.dialect(), statement.writes)?;
        let bounds = Bounds::of(&statement, caller.limits, caller.deadline);
        pool.run(statement, bounds).await.map_err(|error| error.explain(caller.policy))
    }

    pub async fn dialect(self: &Arc<Self>, caller: Caller<'_>) -> Result<&'static str, Failure> {
        Ok(self.pool_of(caller).await?.dialect().name())
    }

    async fn pool_of(self: &Arc<Self>, Caller { connection, policy, .. }: Caller<'_>) -> Result<Arc<Pool>, Failure> {
        let (login_id, granted_addresses) = (connection.login_id.clone(), policy.addresses().to_vec());
        let key = PoolKey { owner: connection.owner(), login_id, granted_addresses };
        if let Some(pool) = self.pools.lock().get(&key) {
            return Ok(pool.clone());
        }
        let login = self.connections.login(&key.login_id).await;
        let login = login
            .map_err(|cause| Failure::internal(Code::Unavailable, "The connection's login could not be read", cause))?;
        let target = Target::of(&self.home, &login, policy.addresses());
        let target =
            target.map_err(|cause| Failure::new(Code::Reconnect, format!("The connection is of no use: {cause}.")))?;
        let pool = Pool::new(target, self.home.settings.sql.sessions.get(), self.shared.clone());
        self.idle_closer.get_or_init(|| {
            let closing = close_idle_sessions(Arc::downgrade(self), self.home.settings.sql.idle_timeout);
            AbortOnDropHandle::new(self.shared.runtime.spawn(closing))
        });
        Ok(self.pools.lock().entry(key).or_insert_with(|| Arc::new(pool)).clone())
    }
}

/// Also forgets each pool that is empty and unused, such as that of a removed connection.
async fn close_idle_sessions(databases: Weak<Databases>, idle_timeout: Duration) {
    loop {
        tokio::time::sleep((idle_timeout / 4).max(Duration::from_millis(100))).await;
        let Some(databases) = databases.upgrade() else { return };
        databases.pools.lock().retain(|_, pool| pool.close_idle(idle_timeout) > 0 || Arc::strong_count(pool) > 1);
    }
}
