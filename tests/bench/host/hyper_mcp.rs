//! hyper-mcp with an Extism plugin that does what `ping` does.

use mortise_tests::{Home, guest, write};
use serde_json::json;
use tokio::process::Command;

use crate::load::Work;

/// None unless it is on the PATH.
pub async fn prepare(home: &Home) -> Option<(Command, Work)> {
    Command::new("hyper-mcp").arg("--version").output().await.ok()?;
    let config = home.beside("hyper-mcp.json");
    write(
        &config,
        json!({ "plugins": { "bench": { "url": format!("file://{}", guest("extism-ping").display()) } } }).to_string(),
    );
    let mut command = Command::new("hyper-mcp");
    command.arg("--config-file").arg(config).env("HOME", home.beside("")).env("RUST_LOG", "error");
    Some((command, Work { tool: "bench-ping".to_owned(), ..Work::ping() }))
}
