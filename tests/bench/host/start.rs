//! The time from starting a server to its whole `tools/list`, and the memory that it then rests at.

use std::time::Instant;

use mortise_tests::{Home, Server, http, messages};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::cases::script;
use crate::figures::{Figures, IDLE, START};
use crate::{homes, settle};

/// Fewer than elsewhere, since each compiles the stock plugins.
const ROUNDS: usize = 3;

pub async fn measure(figures: &mut Figures) {
    let (warm, cold) = (homes::with_defaults(Home::new().await), homes::with_defaults(Home::new().await));
    let mut homes = vec![("Mortise", warm, 10), ("Mortise, nothing compiled", cold, 10)];
    for (name, count) in [("10 plugins", 10), ("100 plugins", 100), ("1,000 plugins", 1000)] {
        homes.push((name, homes::with_plugins(count).await, count));
    }
    let filling_the_cache: Server = homes[0].1.serve().await;
    settle(filling_the_cache.pid()).await;
    drop(filling_the_cache);
    for round in 0..ROUNDS {
        homes[1].1.set("MORTISE_CACHE_DIR", homes[1].1.beside(&format!("cache{round}")).to_str().unwrap());
        for (name, home, tools) in &homes {
            start_once(
                figures,
                name,
                home.command(&["serve", "--listen", "127.0.0.1:0"]),
                &home.key("default").await,
                *tools,
            )
            .await;
        }
        start_once(figures, "TypeScript SDK 1.x", script("typescript-1.mjs"), "none", 8).await;
    }
}

pub async fn start_once(figures: &mut Figures, name: &str, mut command: Command, key: &str, tools: usize) {
    let (client, start) = (http(), Instant::now());
    let mut server = command.spawn().unwrap();
    let mut log = BufReader::new(server.stderr.take().unwrap()).lines();
    let url = loop {
        if let Some((_, url)) = log.next_line().await.unwrap().unwrap().split_once("Serving MCP at ") {
            break url.to_owned();
        }
    };
    let request = client.post(url).header("x-api-key", key).header("accept", "application/json, text/event-stream");
    let list = request.json(&json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" })).send().await.unwrap();
    assert_eq!(messages(list).await[0]["result"]["tools"].as_array().unwrap().len(), tools);
    figures.add(name, START, start.elapsed().as_secs_f64() * 1000.0);

    let pid = server.id().unwrap();
    settle(pid).await;
    figures.add(name, IDLE, resident_mib(pid));
    server.kill().await.unwrap();
}

pub fn resident_mib(pid: u32) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.split_whitespace().skip_while(|word| *word != "VmRSS:").nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
}
