//! Makes what a home lacks: its database, its settings file, the stock plugins and a first tenant.

use std::sync::Arc;

use anyhow::Result;

use super::stock;
use crate::config::{Home, write_atomically};
use crate::store::{Actor, Store};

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
    /// And those that only the demo has.
    Demo,
}

/// Gives the store, and whether the home is new. Safe to run in several processes at once.
pub async fn prepare_home(home: &Home, preparation: Preparation) -> Result<(Arc<Store>, bool)> {
    let store = Store::open(home).await?;
    let _setting_up = home.lock()?;
    let is_new = !store.has_had_tenants().await?;
    let is_ours = !home.plugins.exists() || is_new && home.plugins.starts_with(&home.root);
    if is_ours || preparation != Preparation::AsNeeded {
        stock::install(home, preparation == Preparation::Demo)?;
    } else if let Err(cause) = stock::upgrade(home) {
        tracing::warn!("The stock plugins were not upgraded: {cause:#}");
    }
    if is_new {
        if !home.settings_file().exists() {
            write_atomically(&home.settings_file(), SETTINGS.as_bytes(), 0o600)?;
        }
        let name = DEFAULT_TENANT.parse()?;
        // Another replica may have just added it.
        if let Err(cause) = store.add_tenant(&Actor::CommandLine, &name, None).await {
            store.find_tenant(&name).await?.ok_or(cause)?;
        }
    }
    Ok((store, is_new))
}
