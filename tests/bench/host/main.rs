//! Mortise beside other servers, in one run. Arguments pick groups. `MORTISE_BIN` names the host. Linux only.

mod apis;
mod cases;
mod databases;
mod figures;
mod homes;
mod load;
mod native;
mod sessions;
mod start;
mod stdio;
mod upstreams;
mod users;

use std::time::Duration;

use mortise_tests::{root, write};

use crate::figures::{Figures, IDLE, MEDIAN, P99, RATE, START};

/// The host's, so that the native servers have it too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Many and short, so that a slow spell of the machine falls on every case alike.
const ROUNDS: usize = 11;
const WARM_UP: Duration = Duration::from_secs(2);
const LENGTH: Duration = Duration::from_secs(1);
const GROUPS: &[&str] =
    &["sessions", "others", "stdio", "start", "scale", "paths", "apis", "upstreams", "databases", "users"];

const PINGS: [&str; 6] = [
    "ping, Mortise",
    "ping, TypeScript SDK 1.x",
    "ping, TypeScript SDK 2.x",
    "ping, Python SDK",
    "ping, rmcp with a native tool",
    "ping, axum alone",
];

/// A case and its unit, over another.
const RATIOS: &[(&str, &str, &str, &str)] = &[
    (sessions::IN_SESSION, RATE, sessions::LONE, RATE),
    (sessions::IN_SESSION, RATE, sessions::TYPESCRIPT, RATE),
    (sessions::BY_DEFAULT, RATE, sessions::IN_SESSION, RATE),
    (sessions::ONE_IN_SESSION, MEDIAN, sessions::ONE_LONE, MEDIAN),
    (sessions::LIST, RATE, sessions::IN_SESSION, RATE),
    (sessions::REVOKING, RATE, sessions::QUIET, RATE),
    ("a Python plugin", RATE, PINGS[3], RATE),
    ("a JavaScript plugin", RATE, PINGS[1], RATE),
    ("ping on PostgreSQL", RATE, "ping on SQLite", RATE),
    (PINGS[0], RATE, "ping, Mortise unsynced", RATE),
    ("ping, Mortise unsynced", RATE, PINGS[4], RATE),
    (PINGS[0], RATE, PINGS[1], RATE),
    (PINGS[0], RATE, PINGS[4], RATE),
    ("2026-07-28 ping, Mortise", RATE, "2026-07-28 ping, rmcp with a native tool", RATE),
    ("cached report, Mortise", RATE, "cached report, TypeScript SDK 1.x", RATE),
    ("one client, Mortise", MEDIAN, "one client, TypeScript SDK 1.x", MEDIAN),
    (PINGS[0], P99, PINGS[0], MEDIAN),
    (stdio::MORTISE, RATE, stdio::HYPER_MCP, RATE),
    ("Mortise", START, "TypeScript SDK 1.x", START),
    ("Mortise, nothing compiled", START, "TypeScript SDK 1.x", START),
    ("Mortise", IDLE, "TypeScript SDK 1.x", IDLE),
    ("Mortise, nothing compiled", IDLE, "TypeScript SDK 1.x", IDLE),
    ("1,000 plugins", RATE, "10 plugins", RATE),
    ("a million audit rows, 10,000 tenants", RATE, "an empty home", RATE),
    (users::TOKENS, RATE, users::KEYS, RATE),
    (apis::SMALL, RATE, apis::FASTMCP, RATE),
    (apis::LARGE, RATE, apis::SMALL, RATE),
    (upstreams::PROXIED, RATE, upstreams::FASTMCP, RATE),
    (upstreams::SMALL, START, upstreams::NONE, START),
    (upstreams::LARGE, START, upstreams::NONE, START),
    (databases::MORTISE, RATE, databases::TOOLBOX, RATE),
    (databases::MORTISE, RATE, databases::DBHUB, RATE),
];

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    match Vec::from_iter(arguments.iter().map(String::as_str)).as_slice() {
        ["--serve", kind] => tokio::runtime::Runtime::new().unwrap().block_on(native::serve(kind)),
        [] => measure(GROUPS),
        groups => measure(groups),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn measure(groups: &[&str]) {
    let mut figures = Figures::default();
    for group in groups {
        match *group {
            "others" => {
                cases::against_others(&mut figures).await;
                write(
                    root().join("target/bench/performance.svg"),
                    figures.chart("ping over HTTP, calls a second", &PINGS),
                );
            }
            "sessions" => sessions::measure(&mut figures).await,
            "stdio" => stdio::measure(&mut figures).await,
            "start" => start::measure(&mut figures).await,
            "scale" => {
                cases::at_scale(&mut figures).await;
                sessions::with_revocations(&mut figures).await;
            }
            "paths" => cases::other_paths(&mut figures).await,
            "upstreams" => upstreams::measure(&mut figures).await,
            "apis" => apis::measure(&mut figures).await,
            "databases" => databases::measure(&mut figures).await,
            "users" => users::measure(&mut figures).await,
            other => panic!("there is no group {other}; the groups are {GROUPS:?}"),
        }
    }
    figures.print_table(&[RATE, MEDIAN, P99]);
    figures.print_table(&[START, IDLE]);
    println!("\n| this | over | ratio |\n|---|---|---:|");
    for (case, unit, other, other_unit) in RATIOS {
        if let (Some(above), Some(below)) = (figures.median(case, unit), figures.median(other, other_unit)) {
            println!("| {case}: {unit} | {other}: {other_unit} | {:.2} |", above / below);
        }
    }
}

/// Waits until a process has finished what it does in the background, such as compiling.
async fn settle(pid: u32) {
    let ticks = || {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
        stat.rsplit(") ")
            .next()
            .unwrap()
            .split(' ')
            .skip(11)
            .take(2)
            .map(|ticks| ticks.parse::<u64>().unwrap())
            .sum::<u64>()
    };
    loop {
        let before = ticks();
        tokio::time::sleep(Duration::from_millis(500)).await;
        if ticks() - before <= 3 {
            return;
        }
    }
}
