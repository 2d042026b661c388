//! Gets a plugin's file from a path, a URL or a registry, and checks its signature. It also pushes to a registry.

mod download;
mod registry;
mod repository;
mod session;
mod signatures;
mod source;

pub use self::registry::Artifact;
pub use self::signatures::TrustedKeys;
pub use self::source::{Fetched, PluginSource};
