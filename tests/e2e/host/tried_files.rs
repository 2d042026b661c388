//! `call --plugin FILE` under an installed plugin's name reaches nothing of that plugin's.

use mortise_tests::{Home, assert_contains, write};
use serde_json::{Value, json};

use crate::connections::{fields, home_with_token};
use crate::production::install_frozen_plugins;
use crate::production::platform::{Platform, connect};
use crate::scripted::which_account;

/// Copies an installed plugin and its grant out of the home, and gives the copy's path.
fn copy_of(home: &Home, plugin: &str) -> String {
    for name in [format!("{plugin}.wasm"), format!("{plugin}.toml")] {
        write(home.beside(&name), std::fs::read(home.plugins().join(&name)).unwrap());
    }
    home.beside(&format!("{plugin}.wasm")).display().to_string()
}

#[tokio::test]
async fn its_stored_values_last_for_the_call_alone() {
    let (home, _service) = home_with_token().await;
    let file = copy_of(&home, "scripted");
    let call = async |steps: Value, flags: &[&str]| {
        home.call("look", json!({ "steps": steps }), flags).await["results"].take()
    };
    call(json!([["set", "k", "real"]]), &[]).await;
    for _ in 0..2 {
        let steps = json!([["get", "k"], ["keys", ""], ["set", "k", "tried"], ["get", "k"]]);
        assert_eq!(call(steps, &["--plugin", &file]).await, json!([null, [], null, "tried"]));
    }
    assert_eq!(call(json!([["get", "k"]]), &[]).await, json!(["real"]));
}

#[tokio::test]
async fn it_gets_a_connection_only_on_request() {
    let (home, service) = home_with_token().await;
    home.connect("default", "scripted", &fields("a", "a")).await;
    home.connect_with(&["default", "scripted", "--name", "b"], &fields("b", "b")).await;
    let file = copy_of(&home, "scripted");

    let mut naming_one = which_account();
    naming_one["account"] = json!("b");
    for arguments in [which_account(), naming_one] {
        assert_contains!(home.call("look", arguments, &["--plugin", &file]).await, "not_connected", "--connection");
    }
    let absent = ["call", "look", &which_account().to_string(), "--plugin", &file, "--connection", "c"];
    assert_eq!(home.pipe(&absent, "").await.code, 1);
    assert!(service.requests("account").is_empty());
    let reply = home.call("look", which_account(), &["--plugin", &file, "--connection", "b"]).await;
    assert_eq!(reply, json!({ "results": ["b"] }));
}

#[tokio::test]
async fn its_reports_neither_come_from_the_cache_nor_go_into_it() {
    let home = Home::with_only(&[]).await;
    install_frozen_plugins(&home);
    connect(&home, "default").await;
    let (_platform, file) = (Platform::behind(&home).await, copy_of(&home, "tool"));
    let tried = ["--plugin", &file];
    for (flags, cache) in [(&tried[..], "miss"), (&[], "miss"), (&tried, "miss"), (&[], "hit")] {
        assert_eq!(home.call("totals", json!({ "platform": "adapter" }), flags).await["cache"], cache, "{flags:?}");
    }
}
