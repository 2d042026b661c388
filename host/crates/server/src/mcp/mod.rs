//! Serves MCP over HTTP and stdio, in every revision, and passes each request to the one pipeline.
//!
//! A transport reads a [`message`], finds its [`session`] if it has one, and hands it to [`methods`]. That gives a
//! stream of all that the client is to be sent for it, which ends in the reply. So both transports, with a session or
//! without, answer a request with the same code.

mod conversation;
mod http;
mod listener;
mod message;
mod methods;
mod origin_check;
mod replies;
mod session;
mod stdio;
mod subscriptions;
mod terms;

pub use self::http::router;
pub use self::listener::{Listener, Peer, Tls, serve_connections};
pub use self::origin_check::{OriginCheck, requested_host};
pub use self::stdio::serve_stdio;
