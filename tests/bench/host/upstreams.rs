//! Other MCP servers behind the host: calls through it, beside FastMCP's proxy, and its start while they are down.

use std::process::Stdio;

use mortise_tests::{Home, Server, node, root};
use serde_json::json;
use tokio::process::Command;

use crate::cases::{CONNECTIONS, Running, native, take_turns};
use crate::figures::{Figures, MEDIAN};
use crate::load::Work;
use crate::{homes, start};

pub const PROXIED: &str = "an rmcp server, through Mortise";
pub const FASTMCP: &str = "an rmcp server, through FastMCP";
pub const NONE: &str = "no upstreams";
pub const SMALL: &str = "50 upstreams of 2 tools, all down";
pub const LARGE: &str = "50 upstreams of 14 tools, all down";
const ALONE: &str = "one client, an rmcp server";
const LONE_PING: &str = "one client, Mortise's own ping";
/// A tool that is not read-only has a second audit row, before it runs.
const ONE_CLIENT: [(&str, &str); 2] =
    [("one client, through Mortise", "up_ping"), ("one client, through Mortise, a tool that writes", "up_write")];
const START_ROUNDS: usize = 9;

pub async fn measure(figures: &mut Figures) {
    starting(figures).await;
    let server = Server::start(native("rmcp")).await;
    let (home, url) = (homes::with_defaults(Home::with_only(&["ping"]).await), format!("{}/mcp", server.origin));
    home.run(&["upstream", "add", "up", &url, "--yes"]).await;
    let mut fastmcp = Command::new(root().join(".tools/peers/bin/python"));
    fastmcp.arg(root().join("tests/bench/servers/proxy.py")).arg(&url);
    fastmcp.envs([("FASTMCP_CHECK_FOR_UPDATES", "off"), ("FASTMCP_LOG_LEVEL", "ERROR"), ("no_proxy", "*")]);
    fastmcp.stderr(Stdio::piped()).kill_on_drop(true);

    let (mortise, call) = (Running::mortise(home).await, |tool: &str| Work::new(tool, json!({}), r#""ok":true"#));
    let mut cases = vec![
        mortise.case(PROXIED, &call("up_ping"), CONNECTIONS),
        Running::other(fastmcp).await.case(FASTMCP, &call("ping"), CONNECTIONS),
        Running::other(native("rmcp")).await.case(ALONE, &Work { is_current: true, ..call("ping") }, 1),
        mortise.case(LONE_PING, &call("ping"), 1),
    ];
    cases.extend(ONE_CLIENT.map(|(name, tool)| mortise.case(name, &call(tool), 1)));
    take_turns(figures, &cases).await;

    let median = |case| figures.median(case, MEDIAN).unwrap();
    println!("\n| case | added ms | over a lone ping |\n|---|---:|---:|");
    for (case, _) in ONE_CLIENT {
        let added = median(case) - median(ALONE);
        println!("| {case} | {added:.2} | {:.2} |", added / median(LONE_PING));
    }
}

/// Each home has the stock plugins too.
async fn starting(figures: &mut Figures) {
    let none = homes::with_defaults(Home::new().await);
    let server = Server::start(native("rmcp")).await;
    let small = with_fifty(&[&format!("{}/mcp", server.origin)]).await;
    server.kill().await;
    let files = root().join("tests/servers/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
    let large = with_fifty(&["--", node().to_str().unwrap(), files.to_str().unwrap(), "."]).await;
    let mut cases = Vec::new();
    for (name, home, more) in [(NONE, none, 0), (SMALL, small, 2), (LARGE, large, 14)] {
        let key = home.key("default").await;
        let listed = home.serve().await.client(&key).tools().await.len();
        assert!(listed > 50 * more);
        cases.push((name, home, key, listed));
    }
    for (name, home, key, listed) in (0..START_ROUNDS).flat_map(|_| &cases) {
        start::start_once(figures, name, home.command(&["serve", "--listen", "127.0.0.1:0"]), key, *listed).await;
    }
}

async fn with_fifty(target: &[&str]) -> Home {
    let home = homes::with_defaults(Home::new().await);
    home.run(&[&["upstream", "add", "up0", "--yes"], target].concat()).await;
    for (number, ending) in (1..50).flat_map(|number| [(number, "mcp.json"), (number, "toml")]) {
        std::fs::copy(
            home.plugins().join(format!("up0.{ending}")),
            home.plugins().join(format!("up{number}.{ending}")),
        )
        .unwrap();
    }
    home
}
