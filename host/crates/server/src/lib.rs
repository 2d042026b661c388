//! Everything that listens: authentication, MCP over HTTP and stdio, and the operator's console.
//!
//! This is the only crate that uses axum. It turns a request into a [`Principal`](model::Principal) and a
//! [`Request`](runtime::Request) for the runtime, or into a call of the admin crate.

pub mod auth;
pub mod console;
mod loopback_callback;
pub mod mcp;
mod personal;

pub use self::loopback_callback::wait_for_callback;
