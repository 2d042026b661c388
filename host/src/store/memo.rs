use std::sync::Arc;

use quick_cache::sync::Cache;
use quick_cache::{OptionsBuilder, Weighter};

use super::{ApiKey, Cached, Connection, Login, Tenant};
use crate::config::{Name, Settings, TenantId};

/// Room for every tenant of a large host. Past it, the least used are read again when needed.
const ENTRIES: usize = 100_000;
/// A report is held as its data, and twice more in the reply to a hit, once with escapes.
const COPIES: u64 = 4;

/// What calls would otherwise read from the database each time. It is replaced whole at each revision. A reader takes
/// it before it queries, so that a row read before a change cannot land in the memo made after it.
pub(super) struct Memo {
    pub keys: Cache<Vec<u8>, Arc<ApiKey>>,
    pub tenants: Cache<Name, Arc<Tenant>>,
    pub connections: Cache<TenantId, Arc<[Connection]>>,
    pub logins: Cache<String, Arc<Login>>,
    pub reports: Cache<String, Arc<Cached>, BySize>,
}

#[derive(Clone)]
pub(super) struct BySize;

impl Weighter<String, Arc<Cached>> for BySize {
    fn weight(&self, key: &String, report: &Arc<Cached>) -> u64 {
        (key.len() + report.data.len()) as u64 * COPIES
    }
}

impl Memo {
    pub fn new(settings: &Settings) -> Self {
        let bytes = settings.cache.memory.0;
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
