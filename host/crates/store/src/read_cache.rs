//! What calls would otherwise read from the database each time.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Instant;

use model::{Name, Size, Tenant, TenantId, UserId};
use parking_lot::RwLock;
use quick_cache::sync::Cache;
use quick_cache::{OptionsBuilder, Weighter};

use crate::{ApiKey, CachedReport, Connection, Login};

/// Room for every tenant of a large host. Past it, the least used are read again when needed.
const ENTRIES: usize = 100_000;
/// A report is held as its data, and twice more in the reply to a hit, once with escapes.
const COPIES: u64 = 4;

/// The cache as of one revision. The next revision's has the same tables, less the tenants that have changed.
pub struct ReadCache {
    tables: Arc<Tables>,
    is_current: RwLock<bool>,
}

type Holder = (TenantId, Option<UserId>);

pub struct Tables {
    pub keys: Cache<Vec<u8>, Arc<ApiKey>>,
    pub tenants: Cache<Name, Arc<Tenant>>,
    /// A tenant's own or one user's, with the time at which their reading began.
    pub connections: Cache<Holder, (Instant, Arc<[Connection]>)>,
    pub logins: Cache<String, (TenantId, Arc<Login>)>,
    pub reports: Cache<String, (TenantId, Arc<CachedReport>), BySize>,
}

#[derive(Clone)]
pub struct BySize;

impl Weighter<String, (TenantId, Arc<CachedReport>)> for BySize {
    fn weight(&self, key: &String, (_, report): &(TenantId, Arc<CachedReport>)) -> u64 {
        (key.len() + report.data.len()) as u64 * COPIES
    }
}

impl ReadCache {
    pub fn new(report_memory: Size) -> Self {
        let bytes = report_memory.0;
        let options = OptionsBuilder::new().shards(4).estimated_items_capacity(1000).weight_capacity(bytes).build();
        let options = options.expect("both capacities are set");
        let tables = Tables {
            keys: Cache::new(ENTRIES),
            tenants: Cache::new(ENTRIES),
            connections: Cache::new(ENTRIES),
            logins: Cache::new(ENTRIES),
            reports: Cache::with_options(options, BySize, Default::default(), Default::default()),
        };
        Self { tables: Arc::new(tables), is_current: RwLock::new(true) }
    }

    /// Inserts what was read, unless a change has come since this cache was taken: the reading may be from before it.
    pub fn keep(&self, insert: impl FnOnce(&Tables)) {
        let is_current = self.is_current.read();
        if *is_current {
            insert(&self.tables);
        }
    }

    /// The cache for the next revision, in which these tenants have changed.
    pub fn without(&self, changed: &[TenantId]) -> Self {
        *self.is_current.write() = false;
        let stays = |tenant: &TenantId| !changed.contains(tenant);
        self.keys.retain(|_, key| key.tenant.as_ref().is_none_or(|tenant| stays(&tenant.id)));
        self.tenants.retain(|_, tenant| stays(&tenant.id));
        self.connections.retain(|(tenant, _), _| stays(tenant));
        self.logins.retain(|_, (tenant, _)| stays(tenant));
        self.reports.retain(|_, (tenant, _)| stays(tenant));
        Self { tables: self.tables.clone(), is_current: RwLock::new(true) }
    }
}

impl Deref for ReadCache {
    type Target = Tables;

    fn deref(&self) -> &Tables {
        &self.tables
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_takes_out_only_its_tenant_and_no_reading_from_before_it_comes_in() {
        let [changed, other] = ["acme", "globex"].map(|id| id.parse::<TenantId>().unwrap());
        let insert = |cache: &ReadCache, tenant: &TenantId| {
            cache.keep(|tables| tables.connections.insert((tenant.clone(), None), (Instant::now(), [].into())))
        };
        let before = ReadCache::new(Size::mib(1));
        [&changed, &other].into_iter().for_each(|tenant| insert(&before, tenant));
        let after = before.without(std::slice::from_ref(&changed));
        insert(&before, &changed);
        assert_eq!(
            [&changed, &other].map(|tenant| after.connections.get(&(tenant.clone(), None)).is_some()),
            [false, true]
        );
        insert(&after, &changed);
        assert!(after.connections.get(&(changed, None)).is_some());
    }
}
