//! Fetches and verifies plugins, puts them and their grants into the plugins directory, and sets up a new home.

mod changes;
mod download;
mod grants;
mod location;
mod placing;
mod registry;
mod repository;
mod setup;
mod signatures;
mod stock;

pub use self::changes::Changes;
pub use self::grants::{edit_grant, read_grant};
pub use self::location::{Fetched, Location};
pub use self::placing::{Granting, Installation, remove_plugin};
pub use self::registry::Artifact;
pub use self::setup::{DEFAULT_TENANT, Preparation, prepare_home};
pub use self::signatures::TrustedKeys;
