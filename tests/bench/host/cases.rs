//! What is measured under load over HTTP. A group's servers are started once, and take turns in each round.

use std::process::Stdio;
use std::sync::Arc;

use mortise_tests::{Home, Postgres, Server, node, python, root, write};
use serde_json::json;
use tokio::process::Command;

use crate::figures::Figures;
use crate::load::{self, Work};
use crate::{LENGTH, ROUNDS, WARM_UP, homes, settle};

pub const CONNECTIONS: usize = 64;

pub struct Running {
    server: Server,
    keys: Vec<String>,
    _home: Option<Home>,
}

pub struct Case {
    name: &'static str,
    running: Arc<Running>,
    work: Work,
    connections: usize,
}

impl Running {
    pub async fn mortise(home: Home) -> Arc<Self> {
        let keys = vec![home.key("default").await];
        Self::with_keys(home, keys).await
    }

    pub async fn with_keys(home: Home, keys: Vec<String>) -> Arc<Self> {
        Arc::new(Self { server: home.serve().await, keys, _home: Some(home) })
    }

    pub async fn other(command: Command) -> Arc<Self> {
        Arc::new(Self { server: Server::start(command).await, keys: vec!["none".to_owned()], _home: None })
    }

    pub fn origin(&self) -> &str {
        &self.server.origin
    }

    pub fn pid(&self) -> u32 {
        self.server.pid()
    }

    pub fn case(self: &Arc<Self>, name: &'static str, work: &Work, connections: usize) -> Case {
        Case { name, running: self.clone(), work: work.clone(), connections }
    }
}

pub fn script(file: &str) -> Command {
    let report = root().join("target/bench/report.json");
    if !report.exists() {
        write(&report, "{}");
    }
    let mut command = Command::new(if file.ends_with(".py") { python() } else { node() });
    command.arg(root().join("tests/bench/servers").join(file)).env("REPORT", report).env("NODE_ENV", "production");
    command.stderr(Stdio::piped()).kill_on_drop(true);
    command
}

pub fn native(kind: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--serve", kind]).stderr(Stdio::piped()).kill_on_drop(true);
    command
}

pub async fn take_turns(figures: &mut Figures, cases: &[Case]) {
    let run = async |case: &Case, length| {
        load::over_http(&case.running.server.origin, &case.running.keys, &case.work, case.connections, length).await
    };
    for case in cases {
        settle(case.running.server.pid()).await;
        run(case, WARM_UP).await;
    }
    for case in (0..ROUNDS).flat_map(|_| cases) {
        figures.add_sample(case.name, &run(case, LENGTH).await);
    }
}

pub async fn against_others(figures: &mut Figures) {
    let (home, report, text) = homes::with_cached_report().await;
    println!("The cached report is {}, of {} bytes.", report.tool, text.len());
    write(root().join("target/bench/report.json"), text);
    let (mortise, rmcp) = (Running::mortise(home).await, Running::other(native("rmcp")).await);
    let axum = Running::other(native("axum")).await;
    let unsynced = Running::mortise(homes::unsynced(homes::with_cached_report().await.0)).await;
    let (first, second) =
        (Running::other(script("typescript-1.mjs")).await, Running::other(script("typescript-2.mjs")).await);
    let (ping, current) = (Work::ping(), Work { is_current: true, ..Work::ping() });
    let cases = [
        mortise.case("ping, Mortise", &ping, CONNECTIONS),
        unsynced.case("ping, Mortise unsynced", &ping, CONNECTIONS),
        first.case("ping, TypeScript SDK 1.x", &ping, CONNECTIONS),
        second.case("ping, TypeScript SDK 2.x", &ping, CONNECTIONS),
        Running::other(script("python.py")).await.case("ping, Python SDK", &ping, CONNECTIONS),
        rmcp.case("ping, rmcp with a native tool", &ping, CONNECTIONS),
        axum.case("ping, axum alone", &ping, CONNECTIONS),
        mortise.case("2026-07-28 ping, Mortise", &current, CONNECTIONS),
        second.case("2026-07-28 ping, TypeScript SDK 2.x", &current, CONNECTIONS),
        rmcp.case("2026-07-28 ping, rmcp with a native tool", &current, CONNECTIONS),
        mortise.case("cached report, Mortise", &report, CONNECTIONS),
        unsynced.case("cached report, Mortise unsynced", &report, CONNECTIONS),
        first.case("cached report, TypeScript SDK 1.x", &report, CONNECTIONS),
        mortise.case("one client, Mortise", &ping, 1),
        unsynced.case("one client, Mortise unsynced", &ping, 1),
        first.case("one client, TypeScript SDK 1.x", &ping, 1),
        rmcp.case("one client, rmcp with a native tool", &ping, 1),
        axum.case("one client, axum alone", &ping, 1),
    ];
    take_turns(figures, &cases).await;
}

pub async fn at_scale(figures: &mut Figures) {
    let ((home, keys), ping) = (homes::crowded().await, Work::ping());
    let crowded = Running::with_keys(home, keys).await;
    let cases = [
        Running::mortise(homes::with_plugins(10).await).await.case("10 plugins", &ping, CONNECTIONS),
        Running::mortise(homes::with_plugins(1000).await).await.case("1,000 plugins", &ping, CONNECTIONS),
        Running::mortise(homes::with_defaults(Home::new().await)).await.case("an empty home", &ping, CONNECTIONS),
        crowded.case("a million audit rows, 10,000 tenants", &ping, CONNECTIONS),
    ];
    take_turns(figures, &cases).await;
}

pub async fn other_paths(figures: &mut Figures) {
    let (postgres, on_postgres) = (Postgres::new().await, homes::with_defaults(Home::absent()));
    on_postgres.set("MORTISE_DATABASE_URL", &postgres.url());
    let on_postgres = Running::mortise(on_postgres).await;
    let python = Running::mortise(homes::with_template("python", (".venv", ".tools/python")).await).await;
    let javascript = Running::mortise(homes::with_template("ts", ("node_modules", "sdk/js/node_modules")).await).await;
    let greet = Work::new("greet", json!({ "name": "you" }), "Hello, you");
    let miss = Work::new(
        "get_account_health",
        json!({ "platform": "sample", "dateRange": "last_30_days" }),
        r#""cache":"miss""#,
    );
    let cases = [
        python.case("a Python plugin", &greet, CONNECTIONS),
        python.case("a Python plugin, one client", &greet, 1),
        javascript.case("a JavaScript plugin", &greet, CONNECTIONS),
        javascript.case("a JavaScript plugin, one client", &greet, 1),
        Running::mortise(homes::with_defaults(Home::new().await)).await.case(
            "ping on SQLite",
            &Work::ping(),
            CONNECTIONS,
        ),
        on_postgres.case("ping on PostgreSQL", &Work::ping(), CONNECTIONS),
        on_postgres.case("ping on PostgreSQL, one client", &Work::ping(), 1),
        // Concurrent misses would share one fetch.
        Running::mortise(homes::uncached(&miss.tool).await).await.case(
            "a miss through an adapter, one client",
            &miss,
            1,
        ),
    ];
    take_turns(figures, &cases).await;
}
