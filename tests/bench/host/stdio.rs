//! Mortise on stdio, beside hyper-mcp if that is on the `PATH`.

use std::io::ErrorKind;
use std::process::Stdio;

use mortise_tests::{Home, guest, write};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use crate::figures::Figures;
use crate::load::{Work, over_stdio};
use crate::{LENGTH, ROUNDS, WARM_UP, homes, settle};

pub const MORTISE: &str = "stdio, 32 in flight, Mortise";
pub const HYPER_MCP: &str = "stdio, 32 in flight, hyper-mcp";
const IN_FLIGHT: usize = 32;

pub async fn measure(figures: &mut Figures) {
    let home = homes::with_defaults(Home::new().await);
    let mut cases = vec![(MORTISE, initialized(home.command(&["stdio"])).await.unwrap(), Work::ping())];
    match initialized(hyper_mcp(&home)).await {
        Ok(server) => cases.push((HYPER_MCP, server, Work { tool: "bench-ping".to_owned(), ..Work::ping() })),
        Err(error) if error.kind() == ErrorKind::NotFound => println!("hyper-mcp is not installed, so it is left out."),
        Err(error) => panic!("hyper-mcp does not start: {error}"),
    }
    for (_, server, work) in &mut cases {
        over_stdio(server, work, IN_FLIGHT, WARM_UP).await;
    }
    for _ in 0..ROUNDS {
        for (name, server, work) in &mut cases {
            figures.add_sample(name, &over_stdio(server, work, IN_FLIGHT, LENGTH).await);
        }
    }
}

/// At its best: by default it would log every request.
fn hyper_mcp(home: &Home) -> Command {
    let (folder, plugin) = (home.beside("hyper-mcp"), format!("file://{}", guest("extism-ping").display()));
    let config = folder.join("config.json");
    write(&config, json!({ "plugins": { "bench": { "url": plugin } } }).to_string());
    let mut command = Command::new("hyper-mcp");
    command.arg("--config-file").arg(config).env("RUST_LOG", "error").env_remove("RUST_BACKTRACE");
    command.envs(["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"].map(|name| (name, &folder)));
    command
}

async fn initialized(mut command: Command) -> std::io::Result<Child> {
    let mut server =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true).spawn()?;
    let params = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "bench", "version": "1" } });
    let hello = json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params });
    let input = server.stdin.as_mut().unwrap();
    input.write_all(format!("{hello}\n").as_bytes()).await?;
    BufReader::new(server.stdout.as_mut().unwrap()).read_line(&mut String::new()).await?;
    input.write_all(b"{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n").await?;
    settle(server.id().unwrap()).await;
    Ok(server)
}
