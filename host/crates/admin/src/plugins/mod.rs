//! Installs and removes plugins, and changes their grants.

mod candidate;
mod changes;
mod grant_file;
mod grants;
mod install;
mod previous;
mod stock;
mod summary;

use anyhow::Result;
use home::Home;
use model::Name;
use runtime::catalog::{Snapshot, Status};
use store::Store;

pub use self::changes::Changes;
pub(crate) use self::grant_file::read_grant;
pub use self::grants::{Granting, grant, revoke, set_personal, unpinned_changes};
pub use self::install::{DOCUMENT_URL, InstallOptions, Installation, remove};
pub use self::previous::roll_back;
pub(crate) use self::stock::{STOCK_RECORD, install_stock, upgrade_stock};
pub use self::stock::{Stock, StockPlugin};
use crate::AdminError;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PluginKind<'a> {
    Component,
    Document { driver: &'a Name },
    Upstream,
}

/// One tenant's connections to a plugin.
pub struct ConnectedTenant {
    pub name: String,
    /// How many the tenant itself has.
    pub shared: i64,
    /// How many of its users have their own.
    pub users: i64,
}

impl<'a> PluginKind<'a> {
    pub fn of(status: &'a Status) -> Self {
        match &status.driver {
            Some(driver) => Self::Document { driver },
            None if status.file.to_string_lossy().to_lowercase().ends_with(upstream::FILE_SUFFIX) => Self::Upstream,
            None => Self::Component,
        }
    }
}

/// The first `limit` tenants that are connected to a plugin, by name.
pub async fn connected_tenants(store: &Store, plugin: &Name, limit: u32) -> Result<Vec<ConnectedTenant>> {
    let counts = store.connections.count_by_tenant(plugin, limit).await?;
    Ok(counts.into_iter().map(|(name, shared, users)| ConnectedTenant { name, shared, users }).collect())
}

/// What became of the file of this name, whether it serves or not.
pub fn find(home: &Home, plugins: &Snapshot, name: &Name) -> Result<Status> {
    let absent = || AdminError::NoPluginFile { name: name.clone(), folder: home.plugins.clone() };
    Ok(plugins.status(name).ok_or_else(absent)?.clone())
}
