//! `upstream add` and `upstream import`, and an upstream beside the host's other features.

use mortise_tests::Terminal;

use super::*;
use crate::code::person::{Pipe, allow};

#[tokio::test]
async fn nothing_is_added_without_a_yes_and_the_definitions_are_shown_whole_first() {
    let up = Scripted::not_added("stdio", &[]).await;
    up.put("changes.json", json!({ "echo": { "annotations": { "destructiveHint": true } } }));
    let refused = up.try_to_add("up", &[], "").await;
    assert_eq!(refused.code, 1);
    assert_contains!(
        refused.stderr,
        "+ tool echo",
        "The tool echo.",
        r#""required":["n"]"#,
        r#""destructiveHint":true"#
    );
    assert_contains!(refused.stderr, "outside the sandbox", "pass --yes");
    assert!(!up.home.run(&["plugin", "list"]).await.contains("up\t"));

    let mut terminal =
        Terminal::mortise(&up.home, 200, &[&["upstream", "add", "up"], &words(&up.target())[..]].concat());
    terminal.answer("Add up? [y/N]", "y").await;
    assert!(terminal.end().await.0);
    assert_contains!(
        up.home.run(&["plugin", "inspect", "up"]).await,
        "child process, outside the sandbox",
        "every caller\n"
    );
    assert_eq!(up.home.call("up_echo", json!({ "text": "hi" }), &[]).await, "hi");
    up.home.run(&["plugin", "remove", "up"]).await;
    assert_eq!(up.home.call("up_echo", json!({}), &[]).await["error"], "unknown_tool");
}

#[tokio::test]
async fn a_server_that_cannot_be_reached_is_not_added_and_the_cause_is_named() {
    let home = Home::with_only(&["ping"]).await;
    let closed = format!("http://127.0.0.1:{}/mcp", mortise_tests::free_port());
    for (target, cause) in [
        (&[&*closed][..], "Connection refused"),
        (&["mcp.example.com"], "https://mcp.example.com/mcp"),
        (&["--", "no-such-program"], "must be on the host's PATH"),
        (&["--", "sh", "-c", "echo no config >&2; exit 4"], "up: no config"),
    ] {
        assert_contains!(home.fail(&[&["upstream", "add", "up", "--yes"], target].concat()).await, cause);
    }
    assert!(!home.plugins().join("up.toml").exists());
}

#[tokio::test]
async fn every_page_is_listed_under_names_that_clients_take_and_two_servers_do_not_clash() {
    let up = Scripted::added("http", &[]).await;
    up.add("other", &["--only", "search", "--only", "echo", "--alias", "echo=say"], "").await;
    let (_server, client) = up.serve().await;
    let tools = client.tools().await;
    assert_eq!(tools.iter().filter(|name| name.starts_with("up_")).count(), 19, "{tools:?}");
    let others = Vec::from_iter(tools.iter().filter(|name| !name.starts_with("up_")));
    assert_eq!(others, ["other_search", "ping", "say"]);
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    assert!(tools.iter().all(|name| name.len() <= 64 && name.bytes().all(is_plain)), "{tools:?}");
    let long = tools.iter().find(|name| name.starts_with("up_long")).unwrap();
    for (tool, text) in
        [("up_search", "found"), ("other_search", "found"), ("up_files_read_all", "read"), (long, "long")]
    {
        assert_eq!(client.call(tool, json!({})).await.value(), text);
    }
}

#[tokio::test]
async fn keys_approvals_schemas_the_audit_log_and_backups_hold_for_an_upstream() {
    let up = Scripted::not_added("http", &[]).await;
    let schema = json!({ "type": "object", "properties": { "text": { "type": ["string", "null"] } } });
    up.put("changes.json", json!({ "echo": { "inputSchema": schema } }));
    up.add("up", &[], "").await;
    let home = &up.home;
    home.write_grant("up", &format!("needs_approval = ['up_search']\n{}", plugin_file(home, "up.toml")));
    let (pipe, key) = (Pipe::new(home), home.run(&["key", "create", "default", "--tools", "up_echo,up_search"]).await);
    let server = home.serve().await;
    let client = server.client(&key);

    assert_eq!(client.tools().await, ["up_echo", "up_search"]);
    assert_eq!(client.tool("up_echo").await["inputSchema"]["properties"]["text"]["type"], "string");
    assert_eq!(client.call("up_data", json!({})).await.0["error"]["data"]["error"], "unknown_tool");
    assert_eq!(client.call("up_echo", json!({ "text": [] })).await.error()["error"], "invalid_arguments");
    let (found, ()) = tokio::join!(client.call("up_search", json!({})), async {
        let request = pipe.take().await;
        assert_eq!(up.count("tools/call search"), 0);
        pipe.answer(&allow(&request["input"])).await;
    });
    assert_eq!((found.value(), up.count("tools/call data"), up.count("tools/call echo")), (json!("found"), 0, 0));
    let rows = home.audit().await;
    let events = Vec::from_iter(rows.iter().filter(|row| row["tool"] == "up_search").map(|row| &row["event"]));
    assert_eq!(events, ["mcp.tool_started", "mcp.tool_called"]);

    server.stop().await;
    home.run(&["db", "backup", "saved"]).await;
    home.run(&["plugin", "remove", "up"]).await;
    home.run(&["db", "restore", "saved"]).await;
    assert_eq!(home.call("up_echo", json!({ "text": "back" }), &[]).await, "back");
}

#[tokio::test]
async fn a_request_goes_only_where_the_grant_allows() {
    let up = Scripted::added("http", &[]).await;
    up.home.run(&["plugin", "revoke", "up", "--address", "127.0.0.1"]).await;
    let refused = up.home.call("up_search", json!({}), &[]).await;
    assert_eq!([&refused["error"], &refused["grant"]], ["denied", "mortise plugin grant up --address 127.0.0.1"]);
    up.home.run(&["plugin", "grant", "up", "--address", "127.0.0.1"]).await;
    assert_eq!(up.home.call("up_search", json!({}), &[]).await, "found");
}

#[tokio::test]
async fn import_moves_secrets_into_connections_and_leaves_the_clients_file_alone() {
    let up = Scripted::not_added("http", &["--token", "remote-secret"]).await;
    let (home, command) = (&up.home, up.command("stdio"));
    home.set("REMOTE_TOKEN", "remote-secret-1");
    let servers = json!({
        "My Child": { "command": command[0], "args": command[1..], "env": { "MODE": "a" }, "envFile": ".env", "excludeTools": ["exit"] },
        "remote": { "url": up.target()[0], "headers": { "Authorization": "Bearer ${env:REMOTE_TOKEN}" } },
        "broken": { "command": "no-such-program" },
        "off": { "command": "no-such-program", "disabled": true },
    });
    let file = home.workspace().join(".cursor/mcp.json");
    let text = format!("\u{feff}// Mine.\r\n{:#}", json!({ "mcpServers": servers }));
    write(&file, &text);
    write(home.workspace().join(".env"), "# Keys\r\nSERVER_TOKEN=\"child-secret-1\"\r\n");

    assert_contains!(home.fail(&["upstream", "import", ".cursor/mcp.json"]).await, "my-child: ", "pass --yes");
    assert_eq!(up.count("start"), 1, "no command runs before the yes");
    let output = home.pipe(&["upstream", "import", ".cursor/mcp.json", "--yes"], "").await;
    assert_eq!(output.code, 1);
    assert_contains!(output.stderr, "in place of My Child, remote", "keep their entries: broken");
    let entry: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!(entry["mcpServers"]["mortise"]["args"][0], "stdio");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), text);

    let stored = plugin_file(home, "my-child.mcp.json") + &plugin_file(home, "remote.mcp.json");
    let audit = json!(home.whole_audit().await).to_string();
    assert!([&stored, &output.stderr, &audit].iter().all(|text| !text.contains("-secret-1")));
    home.set("REMOTE_TOKEN", "");
    let env = home.call("my-child_whoami", json!({}), &[]).await["env"].take();
    assert_eq!([&env["SERVER_TOKEN"], &env["MODE"]], ["REDACTED", "a"]);
    assert_eq!(home.call("remote_search", json!({}), &[]).await, "found");
    assert_eq!(home.call("my-child_exit", json!({}), &[]).await["error"], "unknown_tool");
}
