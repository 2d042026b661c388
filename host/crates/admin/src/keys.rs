//! Makes and revokes API keys.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use model::{Event, Scope};
use runtime::catalog::Snapshot;
use serde_json::json;
use store::{Actor, ApiKey, NewKey, Store};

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

/// Gives the key's id, and the key itself, of which only a hash is kept.
pub async fn create(store: &Store, by: &Actor, new: NewKey) -> Result<(String, String)> {
    ensure!(new.expires_at.is_none_or(|end| end > Timestamp::now()), "the expiry is in the past");
    ensure!(
        new.label.iter().all(|label| label.chars().count() <= MAX_LABEL),
        "the label is over {MAX_LABEL} characters"
    );
    let mut change = store.begin_change(by).await?;
    let (id, key) = store.keys.add(&mut change, &new).await?;
    let metadata = json!({ "key": id, "admin": new.tenant.is_none(), "tools": new.scope, "expiresAt": new.expires_at });
    change.commit(Event::KeyCreated, new.tenant.as_ref(), metadata).await?;
    Ok((id, key))
}

/// Takes a key's id, or the whole key. Gives the key's record from before.
pub async fn revoke(store: &Store, by: &Actor, id: &str) -> Result<ApiKey> {
    let id = id.trim().trim_start_matches(ApiKey::PREFIX).split('_').next().unwrap_or_default().to_lowercase();
    let key = store.keys.by_id(&id).await?.ok_or_else(|| AdminError::NoKey(id.clone()))?;
    let mut change = store.begin_change(by).await?;
    store.keys.revoke(&mut change, &id).await?;
    change.commit(Event::KeyRevoked, key.tenant.as_ref().map(|tenant| &tenant.id), json!({ "key": id })).await?;
    Ok(key)
}
