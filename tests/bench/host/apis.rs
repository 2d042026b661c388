//! Tools from OpenAPI documents: adding a large one, calling one, and searching among thousands.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Instant;

use mortise_tests::{Home, Server, binary, python, root, write};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::cases::{CONNECTIONS, Running, native, take_turns};
use crate::figures::Figures;
use crate::load::Work;
use crate::{homes, start};

pub const SMALL: &str = "an API of 10 operations, Mortise";
pub const LARGE: &str = "an API of 1,000 operations, Mortise";
pub const FASTMCP: &str = "an API of 10 operations, FastMCP";
const ROUNDS: usize = 5;
/// Runs a command, and prints the most memory that it had, in KiB.
const PEAK: &str = "import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)";

pub async fn measure(figures: &mut Figures) {
    adding_and_starting(figures).await;
    let api = Server::start(native("axum")).await;
    let call = |tool: &str| Work::new(tool, json!({ "id": 7, "fields": ["a", "b"] }), "tenantId");
    let mut cases = Vec::new();
    for (name, count) in [(SMALL, 10), (LARGE, 1000)] {
        let home = homes::with_defaults(Home::with_only(&["openapi"]).await);
        home.run(&[
            "plugin",
            "add",
            document(count).to_str().unwrap(),
            "--name",
            "api",
            "--base-url",
            &api.origin,
            "--yes",
        ])
        .await;
        cases.push(Running::mortise(home).await.case(name, &call("api_get3"), CONNECTIONS));
    }
    let mut fastmcp = Command::new(root().join(".tools/peers/bin/python"));
    fastmcp.arg(root().join("tests/bench/servers/openapi.py")).arg(document(10)).arg(&api.origin);
    fastmcp.envs([("FASTMCP_CHECK_FOR_UPDATES", "off"), ("FASTMCP_LOG_LEVEL", "ERROR"), ("no_proxy", "*")]);
    fastmcp.stderr(Stdio::piped()).kill_on_drop(true);
    cases.push(Running::other(fastmcp).await.case(FASTMCP, &call("get3"), CONNECTIONS));

    // Five copies of GitHub's document are over 6,000 tools.
    let home = homes::with_defaults(Home::with_only(&["openapi"]).await);
    for copy in 1..=5 {
        std::fs::copy(github(), home.plugins().join(format!("github{copy}.openapi.json"))).unwrap();
    }
    let keys = vec![home.run(&["key", "create", "default", "--search"]).await];
    let searching = Running::with_keys(home, keys).await;
    let search = Work::new("search_tools", json!({ "query": "list the open pull requests of a repository" }), "/pulls");
    cases.push(searching.case("a search among five copies of GitHub's tools, one client", &search, 1));
    take_turns(figures, &cases).await;
}

/// Adds GitHub's document to a home with nothing compiled, and starts a host with it and without it.
async fn adding_and_starting(figures: &mut Figures) {
    let (without, with) = (Home::new().await, Home::new().await);
    for round in 0..ROUNDS {
        with.pipe(&["plugin", "remove", "github"], "").await;
        with.set("MORTISE_CACHE_DIR", with.beside(&format!("cache{round}")).to_str().unwrap());
        let mut add = Command::new(python());
        add.args(["-c", PEAK]).arg(binary()).args(["plugin", "add", "--name", "github", "--auth", "bearer", "--yes"]);
        let started = Instant::now();
        let output = add.arg(github()).envs(with.variables()).output().await.unwrap();
        let peak: f64 = String::from_utf8_lossy(&output.stdout).trim().parse().unwrap_or_else(|_| panic!("{output:?}"));
        figures.add("adding GitHub's document", "seconds", started.elapsed().as_secs_f64());
        figures.add("adding GitHub's document", "peak MiB", peak / 1024.0);
    }
    figures.print_table(&["seconds", "peak MiB"]);

    let paths = serde_json::from_slice::<Value>(&std::fs::read(github()).unwrap()).unwrap()["paths"].take();
    let operations = paths.as_object().unwrap().values().flat_map(|item| item.as_object().unwrap().values());
    let operations = operations.filter(|operation| operation.get("operationId").is_some()).count();
    let listed = with.stdio(&["--tools", "github_*"]).await.tools().await.len();
    println!("\n{listed} of GitHub's {operations} operations are listed.");
    for _ in 0..ROUNDS {
        for (name, home) in [("the stock plugins", &without), ("the stock plugins and GitHub's document", &with)] {
            let key = home.run(&["key", "create", "default", "--search"]).await;
            start::start_once(figures, name, home.command(&["serve", "--listen", "127.0.0.1:0"]), &key, 3).await;
        }
    }
}

fn github() -> PathBuf {
    root().join(".tools/peers/github.json")
}

fn document(operations: usize) -> PathBuf {
    let parameters = json!([
        { "name": "id", "in": "path", "required": true, "schema": { "type": "integer" } },
        { "name": "fields", "in": "query", "schema": { "type": "array", "items": { "type": "string" } } },
    ]);
    let path = |number| {
        let responses = json!({ "200": { "description": "The thing" } });
        let get = json!({ "operationId": format!("get{number}"), "parameters": parameters, "responses": responses });
        (format!("/things/{number}/{{id}}"), json!({ "get": get }))
    };
    let paths = Value::from_iter((0..operations).map(path));
    let file = root().join(format!("target/bench/api-{operations}.json"));
    write(
        &file,
        json!({ "openapi": "3.0.3", "info": { "title": "Things", "version": "1" }, "paths": paths }).to_string(),
    );
    file
}
