//! The official clients, on both transports and in both eras.

use std::path::PathBuf;

use mortise_tests::{Home, assert_contains, binary, node, python, root};
use serde_json::{Value, json};
use tokio::process::Command;

pub async fn run(home: &Home, program: PathBuf, arguments: &[&str]) -> Value {
    let mut command = Command::new(program);
    command
        .args(arguments)
        .envs(home.variables())
        .env("HOME", home.beside(""))
        .current_dir(root().join("tests/clients"));
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

async fn use_both_transports(program: PathBuf, script: &str, flavours: &[&str]) {
    let home = Home::new().await;
    home.install("conformance");
    let server = home.serve().await;
    let over_http = json!({ "url": format!("{}/mcp", server.origin), "key": home.key("default").await });
    for target in [over_http, json!({ "command": binary(), "args": ["stdio"] })] {
        for flavour in flavours {
            let seen = run(&home, program.clone(), &[script, flavour, &target.to_string()]).await;
            assert_contains!(seen["tools"], "ping", "get_weekly_anomaly");
            assert_eq!(
                [&seen["pong"]["tenantId"], &seen["greeting"]],
                ["default", "Hello, tester!"],
                "{flavour} {target}"
            );
            assert_eq!(seen["isError"], true);
            assert_contains!(seen, "a simple prompt", "Data for ID: 7");
        }
    }
}

#[tokio::test]
async fn the_typescript_clients_list_call_and_answer() {
    use_both_transports(node(), "typescript.mjs", &["1.x", "2.x-legacy", "2.x"]).await;
}

#[tokio::test]
async fn the_python_client_lists_calls_and_answers() {
    use_both_transports(python(), "python.py", &["legacy", "auto"]).await;
}

#[tokio::test]
async fn the_inspector_takes_the_stock_schemas_and_the_entry_from_client_config() {
    let home = Home::new().await;
    let (server, config) = (home.serve().await, home.beside("config.json"));
    let mut entry = home.json(&["client-config", "claude-desktop"]).await;
    entry["mcpServers"]["mortise"]["env"] = json!(home.variables());
    std::fs::write(&config, entry.to_string()).unwrap();
    let (url, header) = (format!("{}/mcp", server.origin), format!("X-Api-Key: {}", home.key("default").await));
    for (target, count) in [
        ([&*url, "--header", &header].as_slice(), 10),
        (&["--config", config.to_str().unwrap(), "--server", "mortise"], 20),
    ] {
        let inspect = async |request: &[&str]| {
            run(&home, node(), &[&["node_modules/.bin/mcp-inspector", "--cli"], target, request].concat()).await
        };
        assert_eq!(inspect(&["--method", "tools/list", "--strict"]).await["tools"].as_array().unwrap().len(), count);
        assert_eq!(inspect(&["--method", "tools/call", "--tool-name", "ping"]).await["structuredContent"]["ok"], true);
    }
}

#[tokio::test]
async fn each_clients_entry_has_that_clients_shape_and_no_key() {
    let (home, url) = (Home::absent(), "https://mcp.example/mcp");
    let remote = [
        (
            "claude-code",
            "/mcpServers/mortise",
            json!({ "type": "http", "url": url, "headers": { "Authorization": "Bearer ${MORTISE_API_KEY}" } }),
        ),
        (
            "cursor",
            "/mcpServers/mortise",
            json!({ "url": url, "headers": { "Authorization": "Bearer ${env:MORTISE_API_KEY}" } }),
        ),
        (
            "vscode",
            "/servers/mortise",
            json!({ "type": "http", "url": url, "headers": { "Authorization": "Bearer ${input:mortise-key}" } }),
        ),
        ("codex", "/mcp_servers/mortise", json!({ "url": url, "bearer_token_env_var": "MORTISE_API_KEY" })),
        (
            "gemini-cli",
            "/mcpServers/mortise",
            json!({ "httpUrl": url, "headers": { "Authorization": "Bearer ${MORTISE_API_KEY}" } }),
        ),
    ];
    for (client, place, entry) in remote {
        assert_eq!(home.json(&["client-config", client, "--url", url, "--json"]).await.pointer(place), Some(&entry));
        let local = home.json(&["client-config", client, "--json"]).await.pointer(place).unwrap().clone();
        assert_eq!(
            [&local["command"], &local["args"][0], &local["args"][2]],
            [&json!(binary()), &json!("stdio"), &json!(home.path())]
        );
    }
    assert!(home.run(&["client-config", "codex"]).await.starts_with("[mcp_servers.mortise]\ncommand = "));
    assert_contains!(home.fail(&["client-config", "claude-desktop", "--url", url]).await, "Connectors");
}
