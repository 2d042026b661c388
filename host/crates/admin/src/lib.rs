//! Every change that an operator makes: to tenants, keys, connections, plugins, grants and the database.
//!
//! The command line and the console parse their input, call a function here, and print. Each change takes the
//! [`Actor`](store::Actor) who makes it. A change to the database commits together with its audit row. A change to a
//! file takes a lock, checks, writes the row, and then renames the file into place.
//!
//! The stock plugins are the exception: Mortise itself places and upgrades them, and a host audits them as it loads them.

pub mod audit;
pub mod backups;
pub mod cache;
pub mod command_line;
pub mod connections;
mod error;
pub mod fetch;
pub mod groups;
pub mod keys;
pub mod master_key;
pub mod plugins;
pub mod setup;
pub mod tenants;
pub mod upstreams;
pub mod users;

use store::Store;

pub use self::error::{AdminError, Remedy};

/// Overwrites what a committed removal left in SQLite's files. If a long read prevents that, a later checkpoint does it.
async fn erase_removed(store: &Store) {
    if let Err(cause) = store.erase_removed().await {
        tracing::warn!("What was removed stays in the database's files for now: {cause:#}");
    }
}
