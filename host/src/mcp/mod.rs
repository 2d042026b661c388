//! MCP over HTTP and stdio, in every revision, onto the one pipeline.

mod conversation;
mod guard;
mod handler;
mod http;
mod listener;
mod replies;
mod sessions;
mod stdio;
mod subscriptions;

pub use self::guard::Guard;
pub use self::http::router;
pub use self::listener::{Listener, Peer, Tls, serve_connections};
pub use self::stdio::serve_stdio;
