//! The client that the suite's client scenarios start: a host with the scenario's server as an upstream, and a caller.

use mortise_tests::{Home, Stdio};
use serde_json::{Value, json};

/// Each list, the method that uses one of its entries, and the key that names the entry.
const LISTS: [(&str, &str, &str); 3] =
    [("tools", "tools/call", "name"), ("prompts", "prompts/get", "name"), ("resources", "resources/read", "uri")];

/// Makes the calls that the scenario names, or else uses all that is listed.
pub async fn run(url: &str) {
    let home = Home::with_only(&[]).await;
    home.run(&["upstream", "add", "up", url, "--yes"]).await;
    let mut host = Stdio::start(home.command(&["stdio"]));
    host.initialize(json!({ "elicitation": {} })).await;

    let context = std::env::var("MCP_CONFORMANCE_CONTEXT").unwrap_or_default();
    let named_calls = serde_json::from_str::<Value>(&context).unwrap_or_default()["toolCalls"].as_array().cloned();
    let mut requests = Vec::new();
    for call in named_calls.iter().flatten() {
        let name = format!("up_{}", call["name"].as_str().unwrap());
        requests.push(("tools/call", json!({ "name": name, "arguments": call["arguments"] })));
    }
    for (list, method, key) in LISTS.into_iter().filter(|_| named_calls.is_none()) {
        for entry in host.request(&format!("{list}/list"), json!({})).await["result"][list].as_array().unwrap() {
            requests.push((method, json!({ key: entry[key], "arguments": required_values(&entry["inputSchema"]) })));
        }
    }
    for (method, params) in requests {
        let id = host.send(method, params).await;
        loop {
            let message = host.receive().await;
            match message["method"].as_str() {
                Some("elicitation/create") => {
                    let result = json!({ "action": "accept", "content": required_values(&message["params"]["requestedSchema"]) });
                    host.write_line(&json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }).to_string())
                        .await;
                }
                None if message["id"] == id => break println!("{message}"),
                _ => {}
            }
        }
    }
    assert!(host.close().await.success());
}

/// A value of the right type for each property that a schema requires.
fn required_values(schema: &Value) -> Value {
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let example = |name: &str| match schema["properties"][name]["type"].as_str() {
        Some("number" | "integer") => json!(1),
        Some("boolean") => json!(true),
        _ => json!("text"),
    };
    required.map(|name| (name, example(name))).collect()
}
