//! Deletes what plugins stored for tenants that are gone.
//!
//! `tenant remove` deletes the tenant's folder, but only in the home that it runs in, and only what is there by then.

use std::sync::Arc;

use anyhow::Result;
use home::Home;
use store::{Store, Tenants};
use tokio_util::sync::CancellationToken;

/// Sweeps a serving host's home when it starts, and after each change to the tenants by any process.
pub async fn keep_sweeping(home: Arc<Home>, store: Arc<Store>, draining: CancellationToken) {
    let mut revisions = store.revisions.subscribe();
    loop {
        if store.revisions.is_database_up()
            && let Some(Err(cause)) = draining.run_until_cancelled(sweep(&home, &store.tenants)).await
        {
            tracing::warn!("A removed tenant may still have a folder under `storage` in the home: {cause:#}");
        }
        if !matches!(draining.run_until_cancelled(revisions.changed()).await, Some(Ok(()))) {
            return;
        }
    }
}

async fn sweep(home: &Arc<Home>, tenants: &Tenants) -> Result<()> {
    // The folders are listed first, so that a tenant which is added meanwhile is not taken for a removed one.
    let listed = home.clone();
    let mut owners = tokio::task::spawn_blocking(move || listed.tenants_with_storage()).await?;
    if owners.is_empty() {
        return Ok(());
    }
    let present = tenants.ids().await?;
    owners.retain(|id| !present.contains(&**id));
    let folders = Vec::from_iter(owners.iter().map(|id| home.storage_of(id)));
    tokio::task::spawn_blocking(move || folders.iter().try_for_each(|folder| home::remove_folder(folder))).await?
}
