//! Claude Code, Codex and Gemini CLI, each set up from `client-config`, on both transports. `make agents` installs them
//! and runs this where there is no network but loopback.
//!
//! None needs an account: each is pointed at a stand-in for its model's API, which notes the tools that it is offered.

use std::process::Stdio;

use axum::Router;
use axum::http::StatusCode;
use mortise_tests::{Home, PATIENCE, root, write};
use serde_json::json;
use tokio::process::Command;
use tokio::sync::mpsc;

use crate::production::platform::serve;

/// A part of the description of `ping`, which only a list of tools has.
const PING: &str = "says which tenant you are";

/// Writes a client's configuration into `folder`, and gives the command that sends one prompt to the model at `api`.
fn agent(name: &str, entry: &str, folder: &std::path::Path, api: &str) -> Command {
    let (program, arguments, variables): (_, &[&str], Vec<(&str, &str)>) = match name {
        "claude-code" => {
            write(folder.join("mcp.json"), entry);
            let variables = [
                ("ANTHROPIC_BASE_URL", api),
                ("ANTHROPIC_API_KEY", "none"),
                ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
                ("DISABLE_AUTOUPDATER", "1"),
                ("ENABLE_TOOL_SEARCH", "false"),
            ];
            ("claude", &["--mcp-config", "mcp.json", "--print", "Hello"], variables.into())
        }
        "codex" => {
            let own = format!(
                "model = 'local'\nmodel_provider = 'local'\ncheck_for_update_on_startup = false\nanalytics.enabled = false\n\
                 features.plugins = false\nmodel_providers.local = {{ name = 'local', base_url = '{api}', wire_api = 'responses' }}\n"
            );
            write(folder.join(".codex/config.toml"), own + entry + "\nrequired = true\nstartup_timeout_sec = 120\n");
            ("codex", &["exec", "--skip-git-repo-check", "Hello"], Vec::new())
        }
        _ => {
            let mut settings: serde_json::Value = entry.parse().unwrap();
            settings["security"] =
                json!({ "auth": { "selectedType": "gemini-api-key" }, "folderTrust": { "enabled": false } });
            settings["privacy"] = json!({ "usageStatisticsEnabled": false });
            settings["general"] = json!({ "enableAutoUpdate": false, "enableAutoUpdateNotification": false });
            write(folder.join(".gemini/settings.json"), settings.to_string());
            (
                "gemini",
                &["--model", "gemini-2.5-flash", "--yolo", "--prompt", "Hello"],
                vec![("GOOGLE_GEMINI_BASE_URL", api), ("GEMINI_API_KEY", "none")],
            )
        }
    };
    let mut command = Command::new(root().join(".tools/agents/node_modules/.bin").join(program));
    command.args(arguments).env_clear().envs(variables).env("PATH", std::env::var("PATH").unwrap()).env("HOME", folder);
    command.current_dir(folder).stdin(Stdio::null()).kill_on_drop(true);
    command
}

#[tokio::test]
#[ignore = "make agents"]
async fn each_agent_offers_its_model_the_tools_over_both_transports() {
    let home = Home::new().await;
    let (server, key) = (home.serve().await, home.key("default").await);
    let (url, mut missing) = (format!("{}/mcp", server.origin), Vec::new());
    for name in ["claude-code", "codex", "gemini-cli"] {
        for (transport, flags) in [("stdio", &[][..]), ("http", &["--url", &url])] {
            let (seen, mut bodies) = mpsc::unbounded_channel();
            let api =
                serve(Router::new().fallback(async move |body: String| (seen.send(body), StatusCode::BAD_REQUEST).1))
                    .await;
            let entry = home.run(&[&["client-config", name], flags].concat()).await;
            let mut agent = agent(name, &entry, &home.beside(&format!("{name}-{transport}")), &api);
            let output =
                tokio::time::timeout(PATIENCE, agent.env("MORTISE_API_KEY", &key).output()).await.unwrap().unwrap();
            if !std::iter::from_fn(|| bodies.try_recv().ok())
                .any(|body| body.contains(PING) && body.contains("get_weekly_anomaly"))
            {
                missing.push(format!("{name} over {transport}: {output:?}"));
            }
        }
    }
    assert!(missing.is_empty(), "{}", missing.join("\n"));
}
