//! Finds, adds, changes and removes tenants.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use home::Home;
use model::{Event, Name, Tenant, TenantId};
use runtime::catalog::Snapshot;
use serde_json::json;
use store::{Actor, Store, Tenants};

use crate::{AdminError, erase_removed};

/// Fails if there is none.
pub async fn find(tenants: &Tenants, name: &Name) -> Result<Arc<Tenant>> {
    Ok(tenants.find(name).await?.ok_or_else(|| AdminError::NoTenant(name.clone()))?)
}

pub async fn add(home: &Home, store: &Store, by: &Actor, name: &Name, workspace: Option<&Path>) -> Result<Arc<Tenant>> {
    let workspace = workspace.map(|folder| home.mountable(folder)).transpose()?;
    let mut change = store.begin_change(by).await?;
    let tenant = store.tenants.add(&mut change, name, workspace.as_deref()).await?;
    let tenant = tenant.ok_or_else(|| AdminError::TenantExists(name.clone()))?;
    change.commit(Event::TenantAdded, Some(&tenant.id), json!({ "workspace": workspace })).await?;
    Ok(Arc::new(tenant))
}

pub async fn set_workspace(
    home: &Home,
    store: &Store,
    by: &Actor,
    id: &TenantId,
    workspace: Option<&Path>,
) -> Result<()> {
    let workspace = workspace.map(|folder| home.mountable(folder)).transpose()?;
    let mut change = store.begin_change(by).await?;
    store.tenants.set_workspace(&mut change, id, workspace.as_deref()).await?;
    change.commit(Event::TenantChanged, Some(id), json!({ "workspace": workspace })).await
}

/// Removes the tenant's keys, connections, stored values, storage and cached reports. Its audit rows and its files stay.
pub async fn remove(home: &Home, store: &Store, by: &Actor, id: &TenantId) -> Result<()> {
    let mut change = store.begin_change(by).await?;
    store.tenants.remove(&mut change, id).await?;
    change.commit(Event::TenantRemoved, Some(id), json!({})).await?;
    erase_removed(store).await;
    runtime::drift::forget(home, |drift| drift.tenant == *id)?;
    let storage = home.storage_of(id);
    tokio::task::spawn_blocking(move || home::remove_folder(&storage)).await?
}

/// The folders in which plugins have written files for this tenant.
pub fn written_folders(plugins: &Snapshot, id: &TenantId) -> Vec<PathBuf> {
    let mut folders = Vec::from_iter(plugins.split_folders.iter().map(|split| runtime::tenant_folder(split, id)));
    folders.sort();
    folders.dedup();
    folders.retain(|folder| folder.exists());
    folders
}
