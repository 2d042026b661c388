//! The client that the suite's OAuth scenarios start: an operator who adds the server with `--browser`, calls its tool,
//! and does what the host's errors say. The suite's own checks judge each step, so a refusal here is no failure.

use mortise_tests::{Browser, Home, SigningIn};
use serde_json::{Value, json};

/// The id that one scenario expects. Another would fetch it, so it is set only for that one.
const METADATA_URL: &str = "https://conformance-test.local/client-metadata.json";

pub async fn run(url: &str, scenario: &str) {
    let home = Home::with_only(&[]).await;
    if scenario == "basic-cimd" {
        home.set("MORTISE_UPSTREAMS_CLIENT_METADATA_URL", METADATA_URL);
    }
    let context = std::env::var("MCP_CONFORMANCE_CONTEXT").unwrap_or_default();
    let context = serde_json::from_str::<Value>(&context).unwrap_or_default();
    let client = json!({ "client_id": context["client_id"], "client_secret": context["client_secret"] }).to_string();
    let sign_in = async |arguments: &[&str]| {
        let (succeeded, said) = SigningIn::start(&home, arguments, &client).await.finish(&mut Browser::of("ada")).await;
        eprintln!("{said}");
        (succeeded, said)
    };

    let add = ["upstream", "add", "up", url, "--yes"];
    let (mut is_added, said) = sign_in(&add).await;
    if said.contains("refused the connection's secret") {
        (is_added, _) = sign_in(&add).await;
    }
    if !is_added {
        return;
    }
    let call = async || home.call("up_test-tool", json!({}), &[]).await;
    let mut result = call().await;
    if result["error"] == "reconnect" {
        let scope = result["scope"].as_str().unwrap_or_default();
        sign_in(&["connect", "default", "up", "--scope", scope]).await;
        result = call().await;
    }
    assert!(result.get("error").is_none(), "{result}");
}
