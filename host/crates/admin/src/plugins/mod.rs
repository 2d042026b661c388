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

pub use self::changes::Changes;
pub(crate) use self::grant_file::read_grant;
pub use self::grants::{Granting, grant, revoke, set_personal, unpinned_changes};
pub use self::install::{DOCUMENT_URL, InstallOptions, Installation, remove};
pub use self::previous::roll_back;
pub(crate) use self::stock::{STOCK_RECORD, install_stock, upgrade_stock};
pub use self::stock::{Stock, StockPlugin};
use crate::AdminError;

/// What became of the file of this name, whether it serves or not.
pub fn find(home: &Home, plugins: &Snapshot, name: &Name) -> Result<Status> {
    let absent = || AdminError::NoPluginFile { name: name.clone(), folder: home.plugins.clone() };
    Ok(plugins.status(name).ok_or_else(absent)?.clone())
}
