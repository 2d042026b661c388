//! Removes cached reports.

use anyhow::Result;
use model::{Event, TenantId};
use serde_json::json;
use store::{Actor, Store};

use crate::erase_removed;

/// Removes one tenant's reports, or with none all. Gives their number.
pub async fn clear(store: &Store, by: &Actor, tenant: Option<&TenantId>) -> Result<u64> {
    let mut change = store.begin_change(by).await?;
    let removed = store.reports.clear(&mut change, tenant).await?;
    change.commit(Event::CacheCleared, tenant, json!({ "entries": removed })).await?;
    erase_removed(store).await;
    Ok(removed)
}
