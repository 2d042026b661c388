//! What a plugin's imports do during a call. `kv` is in `kv_session.rs`, since the others commit it before an effect.

mod commands;
mod context;
mod http;
mod platform;
mod proxy;
mod sql;
mod storage;

pub use self::commands::CommandsImport;
pub use self::context::ContextImport;
pub use self::http::HttpImport;
pub use self::platform::PlatformImport;
pub use self::proxy::ProxyImport;
pub use self::sql::SqlImport;
pub use self::storage::{StorageFolder, StorageImport};
