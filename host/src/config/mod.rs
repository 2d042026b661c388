//! Settings, the home directory, and the small checked types that every module shares.

mod failure;
mod files;
mod home;
mod json;
mod limits;
mod moment;
mod names;
mod network;
mod overlay;
mod settings;
mod size;

pub use failure::Failure;
pub use files::{create_private_dir, read_text, without_bom, write_atomically};
pub use home::Home;
pub use json::{JsonText, MAX_REQUEST_VALUES, MAX_RESULT_VALUES, is_wider_than};
pub use limits::{LimitOverrides, Limits};
pub use moment::Moment;
pub use names::{Digest, Name, Scope, TenantId};
pub use network::{install_tls_provider, is_loopback, is_private_channel};
pub use settings::*;
pub use size::Size;
