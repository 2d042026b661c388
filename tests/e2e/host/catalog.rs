//! What becomes of the files in the plugins directory.

use mortise_tests::{Home, assert_contains, guest, with_manifest, write};
use serde_json::{Value, json};

use super::Probed;

/// Installs the probe as `name`, claiming these tools.
fn install_claiming(home: &Home, name: &str, tools: Value) {
    write(home.plugins().join(format!("{name}.wasm")), with_manifest(&guest("probe"), &json!({ "tools": tools })));
}

fn tool(name: &str) -> Value {
    json!({ "name": name, "inputSchema": { "type": "object" } })
}

#[tokio::test]
async fn each_bad_file_is_reported_by_name_and_cause_and_the_rest_serve() {
    let home = Home::with_only(&["ping"]).await;
    let ping = std::fs::read(home.plugins().join("ping.wasm")).unwrap();
    let files: [(&str, &[u8], &str); 6] = [
        ("empty.wasm", b"", "is empty"),
        ("page.wasm", b"<html>", "not WebAssembly"),
        ("half.wasm", &ping[..ping.len() / 2], "cut short"),
        ("core.wasm", b"\0asm\x01\0\0\0", "core WebAssembly module"),
        ("my plugin.wasm", &ping, "rename the file"),
        ("typo.wasm", &ping, "unknown field `alow`"),
    ];
    files.iter().for_each(|(name, bytes, _)| write(home.plugins().join(name), bytes));
    home.write_grant("typo", "[alow]");
    home.install("stuck");
    home.install("doomed");
    let Probed { client, server, home } = Probed::serve(home).await;
    assert_eq!(client.tools().await, ["ping"]);
    server.wait_for_log("plugins offer").await;
    let causes = files.iter().map(|(name, _, cause)| (*name, *cause));
    for (name, cause) in causes.chain([("stuck.wasm", "did not finish"), ("doomed.wasm", "no manifest today")]) {
        assert!(server.log().lines().any(|line| line.contains(name) && line.contains(cause)), "{name}");
    }
    assert_eq!(home.run(&["plugin", "list"]).await.matches("\tfailed\t").count(), 8);
}

#[tokio::test]
async fn files_as_people_save_them_load_as_clean_ones_do() {
    let home = Home::with_only(&[]).await;
    write(home.plugins().join("Probe.WASM"), std::fs::read(guest("probe")).unwrap());
    write(home.plugins().join("PROBE.toml"), "\u{feff}[allow] \r\nenv = [ \"SHOWN\" ]\r\n");
    write(home.plugins().join("._Probe.WASM"), "what macOS leaves on a shared drive");
    home.set("SHOWN", "yes");
    assert_eq!(home.json(&["call", "env", r#"{"name":"SHOWN"}"#]).await["value"], "yes");
    assert_eq!(home.json(&["plugin", "list", "--json"]).await.as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_newcomer_cannot_take_a_granted_plugins_name_and_can_be_aliased() {
    let home = Home::with_only(&["ping"]).await;
    install_claiming(&home, "aaa", json!([tool("ping"), tool("count")]));
    install_claiming(&home, "bbb", json!([tool("count")]));
    assert_eq!(home.json(&["call", "ping"]).await["ok"], true);
    assert_contains!(home.run(&["plugin", "inspect", "aaa"]).await, "ping is withheld", "[aliases]");
    assert_contains!(home.run(&["plugin", "inspect", "bbb"]).await, "the plugin aaa has this name");
    home.write_grant("bbb", "aliases.count = 'tally'");
    let mut stdio = home.stdio(&[]).await;
    assert_eq!(stdio.tools().await, ["count", "ping", "tally"]);
    assert_eq!(stdio.call("tally", json!({})).await.value(), 1);
}

#[tokio::test]
async fn what_clients_choke_on_is_repaired_or_withheld() {
    let home = Home::with_only(&[]).await;
    let properties = json!({ "n": { "$ref": "#/$defs/N" }, "tags": { "type": ["array", "null"] }, "text": true });
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object", "properties": properties, "required": ["n"], "$defs": { "N": { "type": "integer", "enum": [5, 6] } },
    });
    let tools = json!([
        { "name": "echo", "inputSchema": schema },
        { "name": "as_written", "inputSchema": schema, "verbatimSchemas": true },
        { "name": "either", "inputSchema": { "oneOf": [{ "type": "object" }] } },
        { "name": "remote", "inputSchema": { "properties": { "x": { "$ref": "https://schemas.invalid/x.json" } } } },
        { "name": "env", "inputSchema": {}, "outputSchema": { "type": "object", "properties": { "value": { "type": "string" } } } },
        tool("a:b/c.d"),
    ]);
    install_claiming(&home, "careless", tools);
    let Probed { client, home, server: _server } = Probed::serve(home).await;
    assert_eq!(client.tools().await, ["a_b_c_d", "as_written", "echo", "env"]);
    let repaired =
        json!({ "n": { "type": "integer", "enum": [5, 6] }, "tags": { "type": "array", "items": {} }, "text": {} });
    assert_eq!(
        client.tool("echo").await["inputSchema"],
        json!({ "type": "object", "properties": repaired, "required": ["n"] })
    );
    assert_eq!(client.tool("as_written").await["inputSchema"], schema);
    assert_contains!(
        home.run(&["plugin", "inspect", "careless"]).await,
        "either is withheld",
        "oneOf",
        "remote is withheld",
        "#/$defs/NAME",
        "a_b_c_d"
    );

    let echoed = client.call("echo", json!({ "n": "5", "tags": "[\"a\"]", "text": null })).await;
    assert_eq!(echoed.value(), json!({ "n": 5, "tags": ["a"], "text": null }));
    assert_contains!(client.call("echo", json!({ "n": 7 })).await.error()["message"], "`n`", "[5,6]");
    let broken = client.call("env", json!({ "name": "UNSET" })).await.error();
    assert_eq!(broken["error"], "invalid_result");
    assert_contains!(broken["message"], "`value`");
}
