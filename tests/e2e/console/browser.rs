//! Sets the scene for each file of `tests/console`, and runs it.

use mortise_tests::{guest, node, root, with_manifest, write};

use super::*;

/// It would run a script in an element, in an attribute and in a text area, and reverse what follows.
const HOSTILE: &str = "\"'></textarea><img src=x onerror=alert(1)><script>alert(2)</script>\u{202e}";
const FORMULA: &str = "=HYPERLINK(\"x\",1+1)";

pub async fn run(file: &str, scene: Value) {
    let mut command = tokio::process::Command::new(node());
    command.arg(file).current_dir(root().join("tests/console")).env("SCENE", scene.to_string()).kill_on_drop(true);
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

/// The probe, with hostile text wherever a manifest holds any.
fn hostile_manifest() -> Value {
    let properties = json!({
        "text": { "type": "string", "description": HOSTILE, "default": HOSTILE },
        "n": { "type": "integer" },
        "tags": { "type": "array", "items": { "type": "string" } },
        HOSTILE: { "enum": [HOSTILE] },
    });
    let tool = |name: &str, properties: Value| {
        let schema = json!({ "type": "object", "properties": properties });
        json!({ "name": name, "title": HOSTILE, "description": HOSTILE, "inputSchema": schema })
    };
    let bare = |name| tool(name, json!({}));
    json!({
        "version": HOSTILE,
        "description": HOSTILE,
        "tools": [tool("echo", properties), bare("count"), bare("run"), bare(HOSTILE)],
        "resources": [{ "uri": "probe://formula", "name": FORMULA, "description": HOSTILE }],
        "optionalPermissions": { "commands": ["..."], "env": [HOSTILE] },
        "connection": {
            "fields": [
                { "name": "account", "description": HOSTILE, "pattern": "^\\D" },
                { "name": "token", "secret": true },
            ],
            "test": { "tool": "echo", "arguments": {} },
        },
    })
}

#[tokio::test]
async fn an_operator_works_among_hostile_text() {
    let home = Home::with_only(&["ping"]).await;
    write(home.plugins().join("probe.wasm"), with_manifest(&guest("probe"), &hostile_manifest()));
    write(home.plugins().join("<img src=x onerror=alert(3)>.wasm"), "no component");
    home.write_grant("probe", "needs_approval = ['count']");
    home.set("MORTISE_APPROVAL_TIMEOUT", "1h");
    home.run(&["tenant", "set", "default", "--workspace", home.workspace().to_str().unwrap()]).await;
    let Console { home, server, origin, key, .. } = Console::over(home).await;
    let client = server.client(&home.key("default").await);
    let (link, mcp) = (format!("{origin}/sign-in#key={key}"), &client.url);
    let scene = json!({ "link": link, "mcp": mcp, "tenantKey": client.key, "hostile": HOSTILE, "formula": FORMULA });
    run("operator.test.mjs", scene).await;

    let rows = home.whole_audit().await;
    let by_console = rows.iter().filter(|row| row["keyId"].as_str() == key.split('_').nth(1));
    let events = json!(Vec::from_iter(by_console.map(|row| &row["event"])));
    assert_contains!(events, "tenant.added", "key.created", "key.revoked", "connection.saved", "connection.removed");
    assert_contains!(events, "mcp.tool_called", "approval.answered", "audit.exported");
}

#[tokio::test]
async fn the_demos_link_opens_a_console_with_something_to_see() {
    let home = Home::absent();
    let server = Server::start(home.command(&["demo", "--listen", "127.0.0.1:0"])).await;
    server.wait_for_log("#key=").await;
    let log = server.log();
    run("demo.test.mjs", json!({ "link": log.split_whitespace().find(|word| word.contains("#key=")) })).await;
    assert!(server.stop().await.success());
}

#[tokio::test]
async fn a_click_that_comes_just_after_the_approvals_change_answers_nothing() {
    let home = Home::with_only(&["ping"]).await;
    home.write_grant("ping", "needs_approval = ['ping']");
    home.set("MORTISE_APPROVAL_TIMEOUT", "1h");
    let Console { home, server, origin, key, .. } = Console::over(home).await;
    let client = server.client(&home.key("default").await);
    let scene = json!({ "link": format!("{origin}/sign-in#key={key}"), "mcp": client.url, "tenantKey": client.key });
    run("approvals.test.mjs", scene).await;
}
