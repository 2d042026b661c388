//! Deletes what plugins stored for tenants and users that are gone.
//!
//! `tenant remove` deletes the tenant's folder, but only in the home that it runs in, and only what is there by then.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use home::Home;
use model::Owner;
use store::Store;
use tokio_util::sync::CancellationToken;

/// Sweeps a serving host's home when it starts, and after each change to the tenants by any process.
pub async fn keep_sweeping(home: Arc<Home>, store: Arc<Store>, draining: CancellationToken) {
    let mut revisions = store.revisions.subscribe();
    loop {
        if store.revisions.is_database_up()
            && let Some(Err(cause)) = draining.run_until_cancelled(sweep(&home, &store)).await
        {
            tracing::warn!("A removed tenant may still have a folder under `storage` in the home: {cause:#}");
        }
        if !matches!(draining.run_until_cancelled(revisions.changed()).await, Some(Ok(()))) {
            return;
        }
    }
}

async fn sweep(home: &Arc<Home>, store: &Store) -> Result<()> {
    // The folders are listed first, so that a tenant or a user who is added meanwhile is not taken for a removed one.
    let listed = home.clone();
    let with_users =
        move || Vec::from_iter(listed.tenants_with_storage().into_iter().map(|id| (listed.users_storage(&id), id)));
    let owners = tokio::task::spawn_blocking(with_users).await?;
    if owners.is_empty() {
        return Ok(());
    }
    let (present, mut folders) = (store.tenants.ids().await?, Vec::new());
    for (of_users, id) in owners {
        if !present.contains(&*id) {
            folders.push(home.storage_of(&id));
        } else if !of_users.is_empty() {
            let marks =
                HashSet::<String>::from_iter(store.connections.users(&id).await?.iter().map(Owner::folder_mark));
            folders.extend(of_users.into_iter().filter(|(mark, _)| !marks.contains(mark)).map(|(_, folder)| folder));
        }
    }
    tokio::task::spawn_blocking(move || folders.iter().try_for_each(|folder| home::remove_folder(folder))).await?
}
