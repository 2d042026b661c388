//! Makes, changes and revokes API keys.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use model::{Event, GroupSettings, Scope, Settings, TenantId};
use runtime::catalog::Snapshot;
use serde_json::json;
use store::{Actor, ApiKey, KeyChanges, NewKey, Store};

use crate::AdminError;

const MAX_LABEL: usize = 200;

/// Fails for a glob that matches nothing which is installed. It is most likely misspelt, and would leave a key that
/// cannot call what it was made for.
pub fn check_scope(scope: &Scope, plugins: &Snapshot) -> Result<()> {
    match scope.unmatched(&plugins.names()).into_iter().find(|glob| glob != "*") {
        Some(glob) => Err(AdminError::UnmatchedGlob(glob).into()),
        None => Ok(()),
    }
}

/// The same for a glob that matches the name of none of the tenant's connections.
pub async fn check_accounts(accounts: &Scope, store: &Store, tenant: &TenantId) -> Result<()> {
    if *accounts == Scope::everything() {
        return Ok(());
    }
    let connections = store.connections.read_of_tenant(tenant).await?;
    let names = Vec::from_iter(connections.iter().map(|connection| connection.name.to_string()));
    match accounts.unmatched(&names).into_iter().find(|glob| glob != "*") {
        Some(glob) => Err(AdminError::UnmatchedAccount(glob).into()),
        None => Ok(()),
    }
}

/// The same for a group that the settings do not have for this tenant.
pub fn check_groups(groups: &[String], settings: &Settings, tenant: &TenantId) -> Result<()> {
    let name = tenant.split('.').next();
    let fits = |group: &GroupSettings| group.tenant.is_none() || group.tenant.as_deref() == name;
    match groups.iter().find(|group| !settings.groups.get(*group).is_some_and(fits)) {
        Some(group) => Err(AdminError::UnknownGroup(group.clone()).into()),
        None => Ok(()),
    }
}

/// Gives the key's id, and the key itself, of which only a hash is kept.
pub async fn create(store: &Store, by: &Actor, new: NewKey) -> Result<(String, String)> {
    ensure!(new.expires_at.is_none_or(|end| end > Timestamp::now()), "the expiry is in the past");
    ensure!(
        new.label.iter().all(|label| label.chars().count() <= MAX_LABEL),
        "the label is over {MAX_LABEL} characters"
    );
    let mut change = store.begin_change(by).await?;
    let (id, key) = store.keys.add(&mut change, &new).await?;
    let mut metadata =
        json!({ "key": id, "admin": new.tenant.is_none(), "tools": new.scope, "expiresAt": new.expires_at });
    if let Some(user) = &new.user {
        (metadata["user"], metadata["groups"]) = (json!(user.id()), json!(user.groups));
    }
    match new.tenant {
        Some(_) => metadata["accounts"] = json!(new.accounts),
        None => metadata["role"] = json!(new.role),
    }
    change.commit(Event::KeyCreated, new.tenant.as_ref(), metadata).await?;
    Ok((id, key))
}

/// Takes a key's id, or the whole key.
pub async fn find(store: &Store, id: &str) -> Result<ApiKey> {
    let id = id.trim().trim_start_matches(ApiKey::PREFIX).split('_').next().unwrap_or_default().to_lowercase();
    store.keys.by_id(&id).await?.ok_or_else(|| AdminError::NoKey(id).into())
}

/// Changes what a key allows. The key itself stays the same, so its clients need no change.
pub async fn set(store: &Store, by: &Actor, key: &ApiKey, changes: &KeyChanges) -> Result<()> {
    let KeyChanges { scope, accounts, groups, role, expires_at } = changes;
    let is_about_calls = scope.is_some() || accounts.is_some() || groups.is_some();
    ensure!(
        key.tenant.is_some() || !is_about_calls,
        "an admin key calls no tools, so it has only a role and an expiry"
    );
    ensure!(key.tenant.is_none() || role.is_none(), "only an admin key has a role");
    ensure!(key.user.is_some() || groups.is_none(), "only a key that was made for a user can be in groups");
    ensure!(expires_at.flatten().is_none_or(|end| end > Timestamp::now()), "the expiry is in the past");
    let mut change = store.begin_change(by).await?;
    ensure!(store.keys.update(&mut change, &key.id, changes).await?, "the key is revoked, which cannot be undone");
    let mut metadata = json!({ "key": key.id, "tools": scope, "accounts": accounts, "groups": groups, "role": role });
    if let Some(given) = metadata.as_object_mut() {
        given.retain(|_, value| !value.is_null());
        given.extend(expires_at.map(|end| ("expiresAt".to_owned(), json!(end))));
    }
    change.commit(Event::KeyChanged, key.tenant.as_ref().map(|tenant| &tenant.id), metadata).await
}

/// Takes a key's id, or the whole key. Gives the key's record from before.
pub async fn revoke(store: &Store, by: &Actor, id: &str) -> Result<ApiKey> {
    let key = find(store, id).await?;
    let id = key.id.clone();
    let mut change = store.begin_change(by).await?;
    store.keys.revoke(&mut change, &id).await?;
    change.commit(Event::KeyRevoked, key.tenant.as_ref().map(|tenant| &tenant.id), json!({ "key": id })).await?;
    Ok(key)
}
