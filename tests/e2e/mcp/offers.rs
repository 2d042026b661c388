//! Prompts, resources, completions and logs.

use mortise_tests::{Stdio, messages};
use serde_json::json;

use super::{current, home};

#[tokio::test]
async fn scopes_and_the_audit_log_cover_prompts_resources_and_completions() {
    let home = home().await;
    let server = home.serve().await;
    let client = server.client(&home.run(&["key", "create", "default", "--tools", "*_with_arguments,data"]).await);
    for (method, list, count) in [
        ("prompts/list", "prompts", 1),
        ("resources/list", "resources", 0),
        ("resources/templates/list", "resourceTemplates", 1),
    ] {
        assert_eq!(client.request(method, json!({})).await["result"][list].as_array().unwrap().len(), count);
    }
    let complete =
        |name| json!({ "ref": { "type": "ref/prompt", "name": name }, "argument": { "name": "arg1", "value": "par" } });
    let cases = [
        (
            "prompts/get",
            json!({ "name": "test_prompt_with_arguments", "arguments": { "arg1": "a", "arg2": "b" } }),
            "arg2='b'",
            "mcp.prompt_called",
        ),
        (
            "prompts/get",
            json!({ "name": "test_prompt_with_arguments" }),
            "needs the argument `arg1`",
            "mcp.prompt_failed",
        ),
        ("prompts/get", json!({ "name": "test_simple_prompt" }), "-32602", "mcp.prompt_failed"),
        ("resources/read", json!({ "uri": "test://template/a%20b/data" }), "ID: a b", "mcp.resource_read"),
        ("resources/read", json!({ "uri": "test://static-text" }), "-32002", "mcp.resource_failed"),
        ("completion/complete", complete("test_prompt_with_arguments"), r#"["paris","park"]"#, "mcp.completion_called"),
        ("completion/complete", complete("test_simple_prompt"), "-32602", "mcp.completion_failed"),
    ];
    for (method, params, expected, _) in &cases {
        mortise_tests::assert_contains!(client.request(method, params.clone()).await, expected);
    }
    assert_eq!(Vec::from_iter(home.audit().await.iter().map(|row| row["event"].clone())), cases.map(|case| case.3));
}

#[tokio::test]
async fn logs_reach_a_client_from_the_level_that_it_asked_for() {
    let home = home().await;
    let (server, key, mut stdio) = (home.serve().await, home.key("default").await, home.stdio(&[]).await);
    for (level, count) in [("debug", 2), ("warning", 1), ("emergency", 0)] {
        let params = json!({ "name": "test_logging_tool", "_meta": { "io.modelcontextprotocol/logLevel": level } });
        assert_eq!(
            messages(current(&server.client(&key), "tools/call", params).send().await.unwrap()).await.len(),
            count + 1
        );
        stdio.request("logging/setLevel", json!({ "level": level })).await;
        stdio.call("test_logging_tool", json!({})).await.value();
        assert_eq!(std::mem::take(&mut stdio.others).len(), count);
    }
}

#[tokio::test]
async fn each_revision_is_spoken_and_gets_only_content_that_it_knows() {
    let home = home().await;
    for (revision, audio, link) in
        [("2024-11-05", "text", "text"), ("2025-03-26", "audio", "text"), ("2025-06-18", "audio", "resource_link")]
    {
        let mut stdio = Stdio::start(home.command(&["stdio"]));
        let hello = json!({ "protocolVersion": revision, "capabilities": {}, "clientInfo": { "name": "tests", "version": "1" } });
        assert_eq!(stdio.request("initialize", hello).await["result"]["protocolVersion"], revision);
        assert_eq!(stdio.call("test_audio_content", json!({})).await.result()["content"][0]["type"], audio);
        assert_eq!(stdio.call("link", json!({})).await.result()["content"][0]["type"], link);
    }
}
