//! Runs the official conformance suite. A warning fails a scenario too. Arguments pick from these parts:
//!
//! - `host`: the server scenarios, on a host with the conformance plugin.
//! - `proxy`: the same, on a second host that has the first as an upstream.
//! - `client`: the client scenarios, on a host's way to an upstream.

mod client;
mod sign_in;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use futures::{StreamExt, stream};
use mortise_tests::{Home, Server, binary, node, root};
use serde_json::{Value, json};
use tokio::process::Command;

const PARTS: [&str; 3] = ["host", "proxy", "client"];
const REVISIONS: [&str; 2] = ["2025-11-25", "2026-07-28"];
/// No revision requires these, so the runner's exit code leaves them out.
const BY_NAME: [&str; 3] = ["json-schema-2020-12", "http-header-validation", "http-custom-header-server-validation"];

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
    has_bad_exit: bool,
}

#[tokio::main]
async fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let parts = match Vec::from_iter(arguments.iter().map(String::as_str)).as_slice() {
        ["--client", url] => {
            match std::env::var("MCP_CONFORMANCE_SCENARIO").unwrap_or_default().strip_prefix("auth/") {
                Some(scenario) => sign_in::run(url, scenario).await,
                None => client::run(url).await,
            }
            return ExitCode::SUCCESS;
        }
        [] => PARTS.to_vec(),
        parts => parts.to_vec(),
    };
    let home = Home::with_only(&["ping"]).await;
    home.install("conformance");
    let (server, mut tally) = (serve_anybody(&home).await, Tally::default());
    for part in parts {
        println!("{part}");
        match part {
            "host" => tally.server_scenarios(&home, &server).await,
            "proxy" => {
                let proxy = proxy_of(&home, &server).await;
                tally.server_scenarios(&proxy, &serve_anybody(&proxy).await).await;
            }
            "client" => tally.client_scenarios(&home).await,
            other => panic!("there is no part {other}; the parts are {PARTS:?}"),
        }
    }
    println!("{} passed, {} failed", tally.passed, tally.failed);
    if tally.failed == 0 && !tally.has_bad_exit { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

async fn serve_anybody(home: &Home) -> Server {
    home.set("MORTISE_SERVER_ANONYMOUS_TENANT", "default");
    let server = home.serve().await;
    server.client(&home.key("default").await).tools().await;
    server
}

/// The suite fixes the names, and compares schemas as they are written.
async fn proxy_of(home: &Home, server: &Server) -> Home {
    let (proxy, client) = (Home::with_only(&[]).await, server.client(&home.key("default").await));
    let mut command = format!("upstream add up {} --yes --sampling --roots --verbatim-schemas", client.url);
    for list in ["tools", "prompts"] {
        let listed = client.request(&format!("{list}/list"), json!({})).await;
        let names = listed["result"][list].as_array().unwrap().iter().map(|entry| entry["name"].as_str().unwrap());
        command.extend(names.map(|name| format!(" --alias {name}={name}")));
    }
    proxy.run(&Vec::from_iter(command.split(' '))).await;
    proxy
}

impl Tally {
    async fn server_scenarios(&mut self, home: &Home, server: &Server) {
        let by_revision = REVISIONS.map(|revision| ("--requirements", revision, required_by(revision, "server:")));
        let by_name = BY_NAME.map(|name| ("--scenario", name, vec![name.to_owned()]));
        for (flag, value, scenarios) in by_revision.into_iter().chain(by_name) {
            let (results, url) = (home.beside(value), format!("{}/mcp", server.origin));
            self.has_bad_exit |= !run(&["server", "--url", &url, flag, value], &results).await;
            scenarios
                .iter()
                .for_each(|scenario| self.count(scenario, &faults(&results, &format!("server-{scenario}"))));
        }
    }

    async fn client_scenarios(&mut self, home: &Home) {
        let command = format!("{} --client", std::env::current_exe().unwrap().display());
        for revision in REVISIONS {
            let (results, scenarios) = (home.beside(&format!("client-{revision}")), required_by(revision, "client:"));
            let runs = scenarios.iter().map(async |scenario| {
                let arguments = ["client", "--command", &command, "--scenario", scenario, "--spec-version", revision];
                (scenario, run(&arguments, &results).await)
            });
            // The scenarios for signing in measure no times, so two can run at once.
            let (timed, others): (Vec<_>, Vec<_>) =
                runs.zip(&scenarios).partition(|(_, name)| !name.starts_with("auth/"));
            for (runs, at_once) in [(timed, 1), (others, 2)] {
                let mut ended = stream::iter(runs).map(|(run, _)| run).buffered(at_once);
                while let Some((scenario, succeeded)) = ended.next().await {
                    self.has_bad_exit |= !succeeded;
                    self.count(scenario, &faults(&results, scenario));
                }
            }
        }
    }

    fn count(&mut self, scenario: &str, faults: &[String]) {
        println!("  {} {scenario}", if faults.is_empty() { "ok    " } else { "FAILED" });
        faults.iter().for_each(|fault| println!("           {fault}"));
        *if faults.is_empty() { &mut self.passed } else { &mut self.failed } += 1;
    }
}

/// Says whether the suite ended well. Its own servers would listen on every interface without the preload.
async fn run(arguments: &[&str], results: &Path) -> bool {
    let mut runner = Command::new(node());
    runner.arg("--import").arg(root().join("tests/servers/loopback.mjs")).arg(suite().join("dist/index.js"));
    let output = runner.args(arguments).arg("--output-dir").arg(results).env("MORTISE_BIN", binary()).output();
    let output = output.await.unwrap();
    println!("{}: {}", arguments[3..].join(" "), output.status);
    if !output.status.success() && arguments[0] == "client" {
        println!("{}", String::from_utf8_lossy(&output.stderr));
    }
    output.status.success()
}

fn suite() -> PathBuf {
    root().join("tests/clients/node_modules/@modelcontextprotocol/conformance")
}

fn required_by(revision: &str, heading: &str) -> Vec<String> {
    let text = std::fs::read_to_string(suite().join(format!("requirements/{revision}.yaml"))).unwrap();
    let list = text.lines().skip_while(|line| *line != heading).skip(1);
    let list = list.take_while(|line| !line.starts_with(|first: char| first.is_ascii_alphabetic()));
    list.filter_map(|line| line.strip_prefix("  - ")).map(str::to_owned).collect()
}

fn faults(results: &Path, name: &str) -> Vec<String> {
    // A name with a slash has a subfolder.
    let (results, name) =
        name.split_once('/').map_or((results.to_owned(), name), |(top, rest)| (results.join(top), rest));
    // A folder's name ends in the time of the run.
    let is_its = |folder: &PathBuf| folder.file_name().unwrap().to_string_lossy().starts_with(&format!("{name}-20"));
    let folder = results.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()).find(is_its);
    let checks = folder.and_then(|folder| std::fs::read(folder.join("checks.json")).ok());
    let checks: Vec<Value> = checks.map(|json| serde_json::from_slice(&json).unwrap()).unwrap_or_default();
    let bad = checks.iter().filter(|check| check["status"] == "FAILURE" || check["status"] == "WARNING");
    let faults = bad.map(|check| format!("{} {}: {}", check["status"], check["id"], check["errorMessage"]));
    faults
        .chain(checks.iter().all(|check| check["status"] != "SUCCESS").then(|| "no check succeeded".to_owned()))
        .collect()
}
