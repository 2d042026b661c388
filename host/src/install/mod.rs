//! Puts plugins and their grants into the plugins directory, and sets up a new home.

mod grants;
mod setup;
mod stock;

pub use self::grants::{edit_grant, read_grant};
pub use self::setup::{DEFAULT_TENANT, Preparation, prepare_home};
