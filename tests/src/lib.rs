//! The harness of the end-to-end tests: a home, the real binary over it, and small MCP clients.

mod browser;
mod client;
pub mod fakes;
mod files;
mod home;
mod identity_provider;
mod mariadb;
mod postgres;
mod reply;
mod server;
mod sqlite;
mod stdio;
mod terminal;

use std::time::{Duration, Instant};

pub use browser::{Browser, Page, SigningIn};
pub use client::Client;
pub use files::{binary, guest, make_certificate, node, python, root, with_manifest, write};
pub use home::{Home, Output};
pub use identity_provider::IdentityProvider;
pub use mariadb::Mariadb;
pub use postgres::Postgres;
pub use reply::Reply;
pub use server::{Server, free_port, http, messages};
pub use sqlite::{query_sqlite, run_sqlite_script};
pub use stdio::Stdio;
pub use terminal::Terminal;

/// Only ends a test that hangs. A busy machine may compile a large component meanwhile.
pub const PATIENCE: Duration = Duration::from_secs(300);

/// Waits until `holds` is true.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    while !holds().await {
        assert!(start.elapsed() < PATIENCE, "never happened: {what}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// Asserts that `text` holds each of the parts.
#[macro_export]
macro_rules! assert_contains {
    ($text:expr, $($part:expr),+ $(,)?) => {{
        let text = $text.to_string();
        $(assert!(text.contains(&$part.to_string()), "expected {:?} in:\n{text}", $part.to_string());)+
    }};
}
