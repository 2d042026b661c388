//! A grant is for the file that its operator saw, and for no more than that file asks.

use mortise_tests::{Home, Terminal, assert_contains, with_manifest, write};
use serde_json::{Value, json};

use super::{digest, empty_home, grant_of, installed, saved};
use crate::scripted::{build, tool};

fn first() -> Vec<u8> {
    let permissions = json!({ "http": ["kept.example", "dropped.example"], "env": ["SHOWN"], "workspace": "write" });
    let optional = json!({ "env": ["OTHER"] });
    build(&json!({ "tools": [tool("forecast")], "permissions": permissions, "optionalPermissions": optional }))
}

fn second() -> Vec<u8> {
    let permissions = json!({ "http": ["kept.example", "added.example"], "workspace": "read" });
    let optional = json!({ "env": ["OTHER"] });
    let tools = [tool("forecast"), tool("upload")];
    build(&json!({ "tools": tools, "permissions": permissions, "optionalPermissions": optional }))
}

/// The first version, with all that it asks for and its optional variable.
pub async fn with_first() -> Home {
    let home = empty_home().await;
    home.run(&["plugin", "add", &saved(&home, "weather.wasm", &first()), "--yes"]).await;
    home.run(&["plugin", "grant", "weather", "--env", "OTHER"]).await;
    home
}

/// Puts the second version in place of the first, so that the file does not match the pin.
pub fn replace_file(home: &Home) {
    super::replace(&home.plugins().join("weather.wasm"), second());
}

async fn with_replaced_file() -> Home {
    let home = with_first().await;
    replace_file(&home);
    home
}

async fn state(home: &Home) -> Value {
    home.json(&["plugin", "list", "--json"]).await[0]["state"].take()
}

async fn assert_upgraded(home: &Home) {
    let grant = grant_of(home, "weather").await;
    let allow =
        json!({ "http": ["https://kept.example", "https://added.example"], "workspace": "read", "env": ["OTHER"] });
    assert_eq!(
        (&grant["allow"], &grant["digest"], state(home).await),
        (&allow, &json!(digest(&second())), json!("ready"))
    );
}

#[tokio::test]
async fn granting_a_file_that_does_not_match_its_pin_shows_it_and_needs_a_yes() {
    let home = with_replaced_file().await;
    let before = std::fs::read_to_string(home.plugins().join("weather.toml")).unwrap();
    for flags in [&[][..], &["--no-pin"]] {
        let shown = home.fail(&[&["plugin", "grant", "weather"], flags].concat()).await;
        assert_contains!(shown, "upload", "send requests to https://added.example", "--yes");
    }
    for (answer, is_yes) in [("", false), ("y", true)] {
        assert_eq!(std::fs::read_to_string(home.plugins().join("weather.toml")).unwrap(), before);
        let mut terminal = Terminal::mortise(&home, 100, &["plugin", "grant", "weather"]);
        terminal.answer("[y/N]", answer).await;
        assert_eq!(terminal.end().await.0, is_yes);
    }
    assert_upgraded(&home).await;
}

#[tokio::test]
async fn a_file_that_does_not_match_its_pin_tries_and_takes_no_connection() {
    let (home, test) = (empty_home().await, json!({ "tool": "forecast", "arguments": { "steps": [] } }));
    let connection = json!({ "fields": [{ "name": "city" }], "test": test });
    crate::scripted::install(&home, &json!({ "tools": [tool("forecast")], "connection": connection }), "");
    home.connect("default", "scripted", &json!({ "city": "Oslo" })).await;
    let command = ["connection", "test", "default", "scripted"];
    home.run(&command).await;
    home.write_grant("scripted", &format!("digest = '{}'", "0".repeat(64)));
    assert_contains!(home.fail(&command).await, "is not run", "mortise plugin grant scripted");
    let connected = home.pipe(&["connect", "default", "scripted", "--no-test", "--yes"], r#"{"city": "Bergen"}"#).await;
    assert_contains!(connected.stderr, "is not connected", "mortise plugin grant scripted");
}

#[tokio::test]
async fn a_narrow_grant_moves_no_pin_and_sets_only_the_first() {
    let home = with_replaced_file().await;
    home.run(&["plugin", "grant", "weather", "--http", "added.example"]).await;
    assert_eq!(
        [grant_of(&home, "weather").await["digest"].take(), state(&home).await],
        [&*digest(&first()), "awaiting grant"]
    );

    std::fs::remove_file(home.plugins().join("weather.toml")).unwrap();
    home.run(&["plugin", "grant", "weather", "--http", "added.example"]).await;
    assert_eq!([grant_of(&home, "weather").await["digest"].take(), state(&home).await], [&*digest(&second()), "ready"]);
}

#[tokio::test]
async fn an_upgrade_by_plugin_add_drops_what_is_no_longer_asked_for() {
    let home = with_first().await;
    home.run(&["plugin", "add", &saved(&home, "weather.wasm", &second()), "--yes"]).await;
    assert_upgraded(&home).await;
}

#[tokio::test]
async fn so_does_one_by_plugin_grant() {
    let home = with_replaced_file().await;
    home.run(&["plugin", "grant", "weather", "--yes"]).await;
    assert_upgraded(&home).await;
}

#[tokio::test]
async fn so_does_a_stock_plugins_though_its_operator_edited_the_grant() {
    let home = Home::new().await;
    let (file, record_file) = (home.plugins().join("meta.wasm"), home.plugins().join(".stock.json"));
    let mut manifest = home.json(&["plugin", "inspect", "meta", "--json"]).await["manifest"].take();
    let asked_now = manifest["permissions"]["http"].clone();

    // As an earlier release, which asked for one more origin, would have left it.
    manifest["permissions"]["http"].as_array_mut().unwrap().push(json!("https://dropped.example"));
    let earlier = with_manifest(&file, &manifest);
    let mut record: Value = serde_json::from_slice(&std::fs::read(&record_file).unwrap()).unwrap();
    (record["build"], record["plugins"]["meta"]["component"]) = (json!("earlier"), json!(digest(&earlier)));
    write(&file, &earlier);
    write(&record_file, record.to_string());
    let origins = &manifest["permissions"]["http"];
    home.write_grant("meta", &format!("digest = '{}'\nlimits.requests = 7\nallow.http = {origins}", digest(&earlier)));

    let grant = grant_of(&home, "meta").await;
    assert_ne!(grant["digest"], digest(&earlier));
    assert_eq!((&grant["allow"]["http"], &grant["limits"]["requests"]), (&asked_now, &json!(7)));
}

#[tokio::test]
async fn every_first_install_is_pinned_unless_told_not_to() {
    let home = empty_home().await;
    let file = saved(&home, "weather.wasm", &first());
    for (flags, pin) in [(&[][..], json!(digest(&first()))), (&["--no-pin"], Value::Null)] {
        home.write_grant("weather", "aliases.forecast = 'outlook'\nallow.env = ['SHOWN']");
        home.run(&[&["plugin", "add", &file, "--yes"], flags].concat()).await;
        let grant = grant_of(&home, "weather").await;
        assert_eq!((&grant["digest"], &grant["aliases"]["forecast"]), (&pin, &json!("outlook")));
        home.run(&["plugin", "remove", "weather"]).await;
    }
}

#[tokio::test]
async fn aliases_let_two_plugins_with_one_tool_name_be_added() {
    let home = with_first().await;
    let add = ["plugin", "add", &saved(&home, "other.wasm", &second()), "--yes"];
    assert_contains!(home.fail(&add).await, "already offers `forecast`", "--alias forecast=");
    assert_contains!(
        home.fail(&[&add[..], &["--alias", "forecast=outlook", "--alias", "uplaod=send"]].concat()).await,
        "uplaod"
    );
    assert_eq!(installed(&home), ["weather.toml", "weather.wasm"]);

    home.run(&[&add[..], &["--alias", "forecast=outlook", "--alias", "upload=send"]].concat()).await;
    assert_eq!(home.stdio(&[]).await.tools().await, ["forecast", "outlook", "send"]);
    assert_eq!(grant_of(&home, "other").await["digest"], digest(&second()));
}
