//! Serves other MCP servers as plugins. `NAME.mcp.json` says how to reach one, and holds the definitions that the
//! operator approved.
//!
//! ```text
//! loader.rs -> call.rs -> pool.rs -> session.rs -> client.rs -> transport/ -> child/, or egress
//! ```
//!
//! A [session](session::Session) belongs to one owner. It compares the server's lists with the file, and stays open
//! between calls. rmcp's client does the handshakes, request ids, cancelling and resuming. All that a server sends
//! passes through `router.rs` first, which blanks secrets and finds the call that a message belongs to.

mod call;
mod child;
mod client;
mod definitions;
mod fault;
mod field_changes;
mod file;
mod follow;
mod last_calls;
mod loader;
mod pool;
mod questions;
mod recipient;
mod router;
mod session;
mod transport;
mod turns;
mod views;

pub use self::child::{is_confined, supervise_if_asked};
pub use self::client::Reach;
pub use self::definitions::Definitions;
pub use self::file::{FILE_SUFFIX, Handshake, Server, UpstreamFile, placeholder};
pub use self::last_calls::LastCall;
pub use self::loader::{UpstreamLoader, last_calls};
