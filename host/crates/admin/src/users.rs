//! Lists the users for whom the host holds something, and removes all that one has in a tenant.

use anyhow::{Result, ensure};
use home::Home;
use model::{Event, Name, Tenant, TenantId, UserId, printable};
use serde_json::json;
use store::{Actor, ApiKey, Connection, Store};

use crate::erase_removed;

/// The most keys that [`holdings`] gives.
pub const MAX_KEYS: usize = 200;

/// Which users to list.
pub struct UserQuery<'a> {
    pub tenant: Option<&'a TenantId>,
    /// A part of the id, in any letter case.
    pub search: &'a str,
    /// The tenant's name and the id of the user before the first. Both are empty for the first page.
    pub after: (&'a str, &'a str),
    /// How many users a page has.
    pub most: u32,
}

pub struct UserPage {
    pub users: Vec<ListedUser>,
    pub has_more: bool,
}

pub struct ListedUser {
    pub tenant: Name,
    pub id: UserId,
    /// Those of their active keys. A token brings its own, which are not stored.
    pub groups: Vec<String>,
    pub active_keys: i64,
    pub connections: i64,
}

/// What one user has in a tenant.
pub struct Holdings {
    /// Those that are not revoked come first.
    pub keys: Vec<ApiKey>,
    pub connections: Vec<Connection>,
}

/// The users who have a personal connection, or a key that is not revoked, by tenant and id.
pub async fn list(store: &Store, UserQuery { tenant, search, after, most }: UserQuery<'_>) -> Result<UserPage> {
    // No id has a control character, and PostgreSQL refuses a zero byte.
    let [search, tenant_before, user_before] = [search.trim(), after.0, after.1].map(printable);
    let (part, after) = (search.to_lowercase(), (&*tenant_before, &*user_before));
    let rows = store.connections.page_of_users(tenant, &part, after, most.saturating_add(1)).await?;
    let has_more = rows.len() > most as usize;
    let user =
        |(tenant, id, groups, active_keys, connections)| ListedUser { tenant, id, groups, active_keys, connections };
    Ok(UserPage { users: rows.into_iter().take(most as usize).map(user).collect(), has_more })
}

pub async fn holdings(store: &Store, tenant: &TenantId, user: &UserId) -> Result<Holdings> {
    let keys = store.keys.of_user(tenant, user, MAX_KEYS as u32).await?;
    Ok(Holdings { keys, connections: store.connections.read_held(tenant, Some(user)).await?.to_vec() })
}

/// Says what [`remove`] has done, and what it has left.
pub fn removal_in_words(tenant: &Name, user: &UserId) -> String {
    let tokens = match user.contains('#') {
        true => " Their tokens still let them in, until you remove them at the identity provider.",
        false => "",
    };
    format!(
        "Removed all that {tenant} held for {user}. Their audit rows, written files and earlier backups stay.{tokens}"
    )
}

/// Revokes the user's keys, and removes their connections, tokens, cached reports, stored values and storage. Each host
/// then ends their upstream sessions and children. Their audit rows and their files stay.
pub async fn remove(home: &Home, store: &Store, by: &Actor, tenant: &Tenant, user: &UserId) -> Result<()> {
    let mut change = store.begin_change(by).await?;
    let (connections, rows) = store.connections.remove_user(&mut change, &tenant.id, user).await?;
    let keys = store.connections.revoke_keys_of(&mut change, &tenant.id, user).await?;
    ensure!(
        rows > 0 || !keys.is_empty(),
        "{} holds nothing of the user {user}. See: mortise user list {0}",
        tenant.name
    );
    let connections = Vec::from_iter(connections.iter().map(crate::connections::described));
    let metadata = json!({ "user": user, "revokedKeys": keys, "removedConnections": connections });
    change.commit(Event::UserRemoved, Some(&tenant.id), metadata).await?;
    erase_removed(store).await;
    let (home, tenant, mark) = (home.clone(), tenant.id.clone(), model::Owner::folder_mark(user));
    tokio::task::spawn_blocking(move || {
        let mut own = home.users_storage(&tenant).into_iter().filter(|(other, _)| *other == mark);
        own.try_for_each(|(_, folder)| home::remove_folder(&folder))
    })
    .await?
}
