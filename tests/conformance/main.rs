//! Runs the official conformance suite against the host. A warning fails a scenario too.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use mortise_tests::{Home, node, root};
use serde_json::Value;
use tokio::process::Command;

const REVISIONS: [&str; 2] = ["2025-11-25", "2026-07-28"];
/// No revision requires these, so the runner's exit code leaves them out.
const BY_NAME: [&str; 3] = ["json-schema-2020-12", "http-header-validation", "http-custom-header-server-validation"];

#[tokio::main]
async fn main() -> ExitCode {
    let home = Home::with_only(&["ping"]).await;
    home.install("conformance");
    home.set("MORTISE_SERVER_ANONYMOUS_TENANT", "default");
    let server = home.serve().await;
    server.client(&home.key("default").await).tools().await;

    let by_revision = REVISIONS.map(|revision| ("--requirements", revision, required_by(revision)));
    let (mut passed, mut failed, mut all_exits_clean) = (0, 0, true);
    for (flag, value, scenarios) in
        by_revision.into_iter().chain(BY_NAME.map(|name| ("--scenario", name, vec![name.to_owned()])))
    {
        let results = home.beside(value);
        let mut runner = Command::new(node());
        runner.arg(suite().join("dist/index.js")).args([
            "server",
            "--url",
            &format!("{}/mcp", server.origin),
            flag,
            value,
        ]);
        let output = runner.arg("--output-dir").arg(&results).output().await.unwrap();
        println!("{flag} {value}: {}", output.status);
        all_exits_clean &= output.status.success();
        for scenario in scenarios {
            let faults = faults(&results, &scenario);
            println!("  {} {scenario}", if faults.is_empty() { "ok    " } else { "FAILED" });
            faults.iter().for_each(|fault| println!("           {fault}"));
            *if faults.is_empty() { &mut passed } else { &mut failed } += 1;
        }
    }
    println!("{passed} passed, {failed} failed");
    if failed == 0 && all_exits_clean { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn suite() -> PathBuf {
    root().join("tests/clients/node_modules/@modelcontextprotocol/conformance")
}

fn required_by(revision: &str) -> Vec<String> {
    let text = std::fs::read_to_string(suite().join(format!("requirements/{revision}.yaml"))).unwrap();
    let list = text.lines().skip_while(|line| *line != "server:").take_while(|line| *line != "client:");
    list.filter_map(|line| line.strip_prefix("  - ")).map(str::to_owned).collect()
}

fn faults(results: &Path, scenario: &str) -> Vec<String> {
    // A folder's name ends in the time of the run.
    let is_its =
        |folder: &PathBuf| folder.file_name().unwrap().to_string_lossy().starts_with(&format!("server-{scenario}-20"));
    let folder = results.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()).find(is_its);
    let checks = folder.and_then(|folder| std::fs::read(folder.join("checks.json")).ok());
    let checks: Vec<Value> = checks.map(|json| serde_json::from_slice(&json).unwrap()).unwrap_or_default();
    let bad = checks.iter().filter(|check| check["status"] == "FAILURE" || check["status"] == "WARNING");
    let faults = bad.map(|check| format!("{} {}: {}", check["status"], check["id"], check["errorMessage"]));
    faults
        .chain(checks.iter().all(|check| check["status"] != "SUCCESS").then(|| "no check succeeded".to_owned()))
        .collect()
}
