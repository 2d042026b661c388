//! Removes all that one user has in a tenant.

use anyhow::{Result, ensure};
use home::Home;
use model::{Event, Tenant, UserId};
use serde_json::json;
use store::{Actor, Store};

use crate::erase_removed;

/// Revokes the user's keys, and removes their connections, tokens, cached reports, stored values and storage. Each host
/// then ends their upstream sessions and children. Their audit rows and their files stay.
pub async fn remove(home: &Home, store: &Store, by: &Actor, tenant: &Tenant, user: &UserId) -> Result<()> {
    let mut change = store.begin_change(by).await?;
    let rows = store.connections.remove_user(&mut change, &tenant.id, user).await?;
    let keys = store.connections.revoke_keys_of(&mut change, &tenant.id, user).await?;
    ensure!(
        rows > 0 || !keys.is_empty(),
        "{} holds nothing of the user {user}. See: mortise connection list {0}",
        tenant.name
    );
    change.commit(Event::UserRemoved, Some(&tenant.id), json!({ "user": user, "revokedKeys": keys })).await?;
    erase_removed(store).await;
    let (home, tenant, mark) = (home.clone(), tenant.id.clone(), model::Owner::folder_mark(user));
    tokio::task::spawn_blocking(move || {
        let mut own = home.users_storage(&tenant).into_iter().filter(|(other, _)| *other == mark);
        own.try_for_each(|(_, folder)| home::remove_folder(&folder))
    })
    .await?
}
