//! Serves MCP over HTTP and stdio, in every revision, and passes each request to the one pipeline.

mod conversation;
mod handler;
mod http;
mod listener;
mod origin_check;
mod replies;
mod sessions;
mod stdio;
mod subscriptions;

pub use self::http::router;
pub use self::listener::{Listener, Peer, Tls, serve_connections};
pub use self::origin_check::OriginCheck;
pub use self::stdio::serve_stdio;
