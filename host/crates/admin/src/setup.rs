//! Makes what a home lacks: its database, its settings file, the stock plugins and a first tenant.

use std::sync::Arc;

use anyhow::Result;
use home::{Home, write_atomically};
use runtime::Loaders;
use store::{Actor, Migrating, Store};

use crate::plugins::{Stock, install_stock, upgrade_stock};
use crate::{AdminError, backups, tenants};

pub const DEFAULT_TENANT: &str = "default";

const SETTINGS: &str = "\
# Every setting is optional. docs/settings.md lists them, with their defaults and their MORTISE_* variables.

# [server]
# listen = \"127.0.0.1:3001\"
";

/// How much to make.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Preparation {
    /// A plugins directory of the operator's own is left as it is.
    AsNeeded,
    /// The stock plugins go into any plugins directory.
    Whole,
    /// As `Whole`, and with the plugins that only the demo has.
    Demo,
}

/// Gives the store, and whether the home is new. It is safe to run in several processes at once.
pub async fn prepare_home(
    home: &Home,
    stock: &dyn Stock,
    loaders: &Loaders,
    preparation: Preparation,
    migrating: Migrating,
) -> Result<(Arc<Store>, bool)> {
    let store = Store::open(home, migrating).await?;
    let _setting_up = home.lock()?;
    backups::unpack_copied_backup(home, &store, loaders).await?;
    let is_new = store.tenants.are_unused().await?;
    let is_ours = !home.plugins.exists() || is_new && home.plugins.starts_with(&home.root);
    if is_ours || preparation != Preparation::AsNeeded {
        install_stock(home, stock, &*loaders.components, preparation == Preparation::Demo)?;
    } else if let Err(cause) = upgrade_stock(home, stock, &*loaders.components) {
        tracing::warn!("The stock plugins were not upgraded: {cause:#}");
    }
    if is_new {
        if !home.settings_file().exists() {
            write_atomically(&home.settings_file(), SETTINGS.as_bytes(), 0o600)?;
        }
        match tenants::add(home, &store, &Actor::CommandLine, &DEFAULT_TENANT.parse()?, None).await {
            // Another replica may have just added it.
            Err(cause) if !matches!(AdminError::of(&cause), Some(AdminError::TenantExists(_))) => return Err(cause),
            _ => {}
        }
    }
    Ok((store, is_new))
}
