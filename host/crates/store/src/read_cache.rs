//! What calls would otherwise read from the database each time.

use std::sync::Arc;

use model::{Name, Size, Tenant, TenantId};
use quick_cache::sync::Cache;
use quick_cache::{OptionsBuilder, Weighter};

use crate::{ApiKey, CachedReport, Connection, Login};

/// Room for every tenant of a large host. Past it, the least used are read again when needed.
const ENTRIES: usize = 100_000;
/// A report is held as its data, and twice more in the reply to a hit, once with escapes.
const COPIES: u64 = 4;

/// It is replaced whole at each revision.
pub struct ReadCache {
    pub keys: Cache<Vec<u8>, Arc<ApiKey>>,
    pub tenants: Cache<Name, Arc<Tenant>>,
    pub connections: Cache<TenantId, Arc<[Connection]>>,
    pub logins: Cache<String, Arc<Login>>,
    pub reports: Cache<String, Arc<CachedReport>, BySize>,
}

#[derive(Clone)]
pub struct BySize;

impl Weighter<String, Arc<CachedReport>> for BySize {
    fn weight(&self, key: &String, report: &Arc<CachedReport>) -> u64 {
        (key.len() + report.data.len()) as u64 * COPIES
    }
}

impl ReadCache {
    pub fn new(report_memory: Size) -> Self {
        let bytes = report_memory.0;
        let options = OptionsBuilder::new().shards(4).estimated_items_capacity(1000).weight_capacity(bytes).build();
        let options = options.expect("both capacities are set");
        Self {
            keys: Cache::new(ENTRIES),
            tenants: Cache::new(ENTRIES),
            connections: Cache::new(ENTRIES),
            logins: Cache::new(ENTRIES),
            reports: Cache::with_options(options, BySize, Default::default(), Default::default()),
        }
    }
}
