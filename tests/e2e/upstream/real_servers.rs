//! The official servers, one on the Python SDK, and Mortise itself.

use mortise_tests::{Reply, binary, python};

use super::*;
use crate::mcp::{current, reply};

fn official(name: &str) -> String {
    text_of(server_file(&format!("node_modules/@modelcontextprotocol/server-{name}/dist/index.js")))
}

/// The preload keeps it on loopback.
async fn everything_over(transport: &str, port: u16) -> Server {
    let mut command = Command::new(node());
    command.arg("--import").arg(server_file("loopback.mjs")).args([&official("everything"), transport]);
    command.env("PORT", port.to_string()).env("SAY_ADDRESS", "1");
    command.stdout(Piped::null()).stderr(Piped::piped()).kill_on_drop(true);
    Server::start(command).await
}

async fn use_everything(home: &Home) -> Stdio {
    let mut stdio = older_client(home, json!({ "elicitation": {} })).await;
    assert!(!stdio.tools().await.contains(&"all_trigger-sampling-request".to_owned()));
    assert_eq!(stdio.call("all_echo", json!({ "message": "5 €" })).await.text(), "Echo: 5 €");
    let weather = stdio.call("all_get-structured-content", json!({ "location": "Chicago" })).await;
    assert!(weather.result()["structuredContent"]["temperature"].is_number());
    assert_eq!(stdio.call("all_get-tiny-image", json!({})).await.result()["content"][1]["type"], "image");

    let id = start_call(&mut stdio, "all_trigger-long-running-operation", json!({ "duration": 0.1, "steps": 2 })).await;
    stdio.reply_to(id).await;
    let progress = stdio.others.iter().filter(|message| message["params"]["progressToken"] == "own");
    assert_eq!(Vec::from_iter(progress.filter_map(|message| message["params"]["progress"].as_f64())), [1.0, 2.0]);

    let id = start_call(&mut stdio, "all_trigger-elicitation-request", json!({})).await;
    answer(&mut stdio, "elicitation/create", accept("Ada")).await;
    assert_contains!(stdio.reply_to(id).await["result"], "Name: Ada");

    let prompt =
        stdio.request("prompts/get", json!({ "name": "all_args-prompt", "arguments": { "city": "Oslo" } })).await;
    assert_contains!(prompt["result"]["messages"], "Oslo");
    let reference = json!({ "type": "ref/prompt", "name": "all_completable-prompt" });
    let params = json!({ "ref": reference, "argument": { "name": "department", "value": "E" } });
    assert_eq!(
        stdio.request("completion/complete", params).await["result"]["completion"]["values"],
        json!(["Engineering"])
    );
    let listed = stdio.request("resources/list", json!({})).await["result"]["resources"][0]["uri"].take();
    for uri in [listed.clone(), json!("demo://resource/dynamic/text/7")] {
        assert_eq!(stdio.request("resources/read", json!({ "uri": uri })).await["result"]["contents"][0]["uri"], uri);
    }
    stdio.request("resources/subscribe", json!({ "uri": listed })).await;
    stdio.call("all_toggle-subscriber-updates", json!({})).await.value();
    let is_update = |message: &Value| message["method"] == "notifications/resources/updated";
    stdio.wait_for(|message| is_update(message) && message["params"]["uri"] == listed).await;
    assert!(!stdio.log().contains("upstream refresh"), "{}", stdio.log());
    stdio
}

#[tokio::test]
async fn server_everything_on_stdio() {
    let home = Home::with_only(&[]).await;
    home.run(&["upstream", "add", "all", "--yes", "--", &text_of(node()), &official("everything"), "stdio"]).await;
    let variables = use_everything(&home).await.call("all_get-env", json!({})).await.value();
    assert!(variables["PATH"].is_string() && !variables.to_string().contains("\"MORTISE"), "{variables}");
    assert_contains!(home.run(&["plugin", "check", "all"]).await, "has no problems");
}

#[tokio::test]
async fn server_everything_over_both_kinds_of_http_and_after_a_restart() {
    for (transport, path) in [("streamableHttp", "mcp"), ("sse", "sse")] {
        let (home, port) = (Home::with_only(&[]).await, mortise_tests::free_port());
        let server = everything_over(transport, port).await;
        home.run(&["upstream", "add", "all", "--yes", &format!("{}/{path}", server.origin)]).await;
        let mut stdio = use_everything(&home).await;
        server.kill().await;
        let _server = everything_over(transport, port).await;
        assert_eq!(stdio.call("all_echo", json!({ "message": "again" })).await.text(), "Echo: again");
    }
}

#[tokio::test]
async fn server_filesystem_under_npx_writes_and_reads_and_leaves_no_process() {
    let (home, npx) = (Home::with_only(&[]).await, node().with_file_name("npx"));
    home.set("PATH", &format!("{}:{}", node().parent().unwrap().display(), std::env::var("PATH").unwrap()));
    let (folder, packages) = (text_of(home.workspace()), text_of(server_file("")));
    let options =
        ["--yes", "--cwd", &packages, "--env=npm_config_offline=true", "--env=npm_config_update_notifier=false"];
    let command = ["--", npx.to_str().unwrap(), "--no", "mcp-server-filesystem", &folder];
    home.run(&[&["upstream", "add", "files"][..], &options, &command].concat()).await;

    let mut stdio = older_client(&home, json!({ "roots": {} })).await;
    assert_eq!(stdio.tools().await.len(), 14);
    let path = format!("{folder}/note.txt");
    stdio.call("files_write_file", json!({ "path": path, "content": "Kept." })).await.value();
    assert_eq!(stdio.call("files_read_text_file", json!({ "path": path })).await.text(), "Kept.");
    let has_processes = || {
        let processes = std::fs::read_dir("/proc").unwrap().flatten();
        let mut command_lines = processes.filter_map(|entry| std::fs::read(entry.path().join("cmdline")).ok());
        command_lines.any(|line| String::from_utf8_lossy(&line).contains(&folder))
    };
    assert!(has_processes() && stdio.close().await.success());
    eventually("none is left", async || !has_processes()).await;
}

#[tokio::test]
async fn an_older_client_uses_a_current_server_on_the_python_sdk_and_its_questions() {
    let home = Home::with_only(&[]).await;
    home.run(&["upstream", "add", "notes", "--yes", "--", &text_of(python()), &text_of(server_file("notes.py"))]).await;
    assert_contains!(plugin_file(&home, "notes.mcp.json"), r#""handshake": "discover""#);
    let mut stdio = older_client(&home, json!({ "elicitation": {} })).await;
    let id = start_call(&mut stdio, "notes_add", json!({ "text": "First." })).await;
    assert_eq!(Reply(stdio.reply_to(id).await).value(), 1);
    stdio.wait_for(|message| message["params"]["message"] == "Halfway").await;
    let read = stdio.request("resources/read", json!({ "uri": "notes://0" })).await;
    assert_eq!(read["result"]["contents"][0]["text"], "First.");
    let id = start_call(&mut stdio, "notes_greet", json!({})).await;
    assert_eq!(answer(&mut stdio, "elicitation/create", accept("Ada")).await["params"]["message"], "Who are you?");
    assert_eq!(Reply(stdio.reply_to(id).await).value(), "Hello, Ada!");
}

#[tokio::test]
async fn mortise_behind_mortise_over_http_and_on_stdio() {
    let (inner, outer) = (Home::with_only(&["ping"]).await, Home::with_only(&[]).await);
    inner.install("conformance");
    let (key, behind) = (inner.tenant("acme").await, inner.serve().await);
    let added = outer.pipe(&["upstream", "add", "in", "--yes", &format!("{}/mcp", behind.origin)], &key).await;
    assert_eq!(added.code, 0, "{added:#?}");
    let server = outer.serve().await;
    let client = server.client(&outer.key("default").await);
    assert_eq!(client.call("in_ping", json!({})).await.value()["tenantId"], "acme");

    let mut params = json!({ "name": "in_test_input_required_result_multi_round" });
    for (id, content) in [("step1", json!({ "name": "Ada" })), ("step2", json!({ "color": "red" }))] {
        params["requestState"] =
            reply(current(&client, "tools/call", params.clone())).await["result"]["requestState"].take();
        params["inputResponses"] = json!({ id: { "action": "accept", "content": content } });
    }
    assert_eq!(Reply(reply(current(&client, "tools/call", params)).await).value(), "Ada likes red");
    let refused = client.call("in_test_missing_capability", json!({})).await.error();
    assert_eq!(refused["grant"], "mortise plugin grant in --sampling");

    // A server of 2026-07-28 tells of a change only on a subscription.
    inner.keep_only(&["ping"]);
    server.wait_for_log("mortise upstream refresh in").await;

    let (program, inner_home) = (text_of(binary()), text_of(inner.path()));
    let cache = format!("MORTISE_CACHE_DIR={}", inner.beside("cache").display());
    outer
        .run(&["upstream", "add", "child", "--yes", "--env", &cache, "--", &program, "stdio", "--home", &inner_home])
        .await;
    assert_eq!(outer.call("child_ping", json!({}), &[]).await["tenantId"], "default");
}
