//! Which connection a call uses, and how its schema offers the choice.

use mortise_tests::{assert_contains, with_manifest, write};

use super::*;
use crate::production::install_frozen_plugins;
use crate::production::platform::Platform;

/// Stores connections in this order. Each is to the account that has its name.
async fn add(home: &Home, names: &[&str]) {
    for name in names {
        store(home, &["--name", name], &fields(name, name)).await;
    }
}

async fn input_schema(home: &Home, tool: &str) -> Value {
    let mut list = home.stdio(&[]).await.request("tools/list", json!({})).await;
    let tools = list["result"]["tools"].as_array_mut().unwrap();
    tools.iter_mut().find(|listed| listed["name"] == tool).unwrap()["inputSchema"].take()
}

/// The names that an argument may take, and whether it is required.
async fn choice(home: &Home, tool: &str, argument: &str) -> (Value, bool) {
    let schema = input_schema(home, tool).await;
    let is_required = schema["required"].as_array().is_some_and(|required| required.contains(&json!(argument)));
    (schema["properties"][argument]["enum"].clone(), is_required)
}

#[tokio::test]
async fn every_tool_offers_the_choice_once_there_is_one() {
    let (home, _service) = home_with_token().await;
    add(&home, &["default"]).await;
    assert_eq!(input_schema(&home, "act").await["properties"], json!({}));

    add(&home, &["b"]).await;
    for tool in ["act", "look"] {
        assert_eq!(choice(&home, tool, "account").await, (json!(["b", "default"]), false));
    }
    for (named, read) in
        [(None, "default"), (Some("b"), "b"), (Some("default"), "default"), (Some("c"), "invalid_arguments")]
    {
        assert_eq!(account_read(&home, named).await, read);
    }
    let seen = home.call("look", json!({ "account": "b", "steps": [["arguments"]] }), &[]).await;
    assert_eq!(seen["results"][0], json!({ "steps": [["arguments"]] }));
    assert_eq!(home.audit().await.pop().unwrap()["metadata"]["account"], "b");
}

#[tokio::test]
async fn a_name_that_exists_is_accepted_when_it_is_the_last() {
    let (home, _service) = home_with_token().await;
    add(&home, &["a", "b"]).await;
    assert_eq!(choice(&home, "look", "account").await, (json!(["a", "b"]), true));
    assert_eq!(account_read(&home, None).await, "invalid_arguments");

    remove(&home, "b").await;
    for (named, read) in [(Some("a"), "a"), (None, "a"), (Some("b"), "invalid_arguments")] {
        assert_eq!(account_read(&home, named).await, read);
    }
    // This tool's schema would accept any argument.
    assert_eq!(home.call("act", json!({ "account": "b", "steps": [] }), &[]).await["error"], "invalid_arguments");
}

#[tokio::test]
async fn removing_the_default_makes_no_other_the_default() {
    for default in ["default", "a"] {
        let (home, _service) = home_with_token().await;
        add(&home, &[default, "remaining"]).await;
        remove(&home, default).await;
        assert_contains!(home.call("look", which_account(), &[]).await, "invalid_arguments", "`account`", "remaining");
        assert_eq!(account_read(&home, Some("remaining")).await, "remaining");
        assert_eq!(choice(&home, "look", "account").await, (json!(["remaining"]), true));
    }
}

#[tokio::test]
async fn a_tools_own_account_argument_stays_its_own() {
    let declaring =
        |name: &str, properties| json!({ "name": name, "inputSchema": { "type": "object", "properties": properties } });
    let number = json!({ "type": "integer" });
    let tools = [
        scripted::tool("look"),
        declaring("one", json!({ "account": number })),
        declaring("both", json!({ "account": number, "connection": number })),
        json!({ "name": "composed", "inputSchema": { "type": "object", "$ref": "#/$defs/own", "$defs": { "own": { "properties": { "account": number } } } } }),
    ];
    let mut manifest = with_token(scripted::manifest());
    manifest["tools"] = json!(tools);
    let (home, _service) = scripted::home_with(&manifest).await;
    add(&home, &["default", "b"]).await;

    for (tool, hosts) in [("one", "connection"), ("both", "mortise_connection")] {
        assert_eq!(choice(&home, tool, hosts).await, (json!(["b", "default"]), false));
        assert_eq!(input_schema(&home, tool).await["properties"]["account"], number);
        let steps = json!([["arguments"], ["settings"]]);
        let reply = home.call(tool, json!({ "account": 7, hosts: "b", "steps": steps }), &[]).await;
        assert_eq!(reply["results"], json!([{ "account": 7, "steps": steps }, { "account": "b" }]));
    }
    let reply = home.call("composed", json!({ "account": 7, "steps": [["arguments"]] }), &[]).await;
    assert_eq!(reply["results"][0]["account"], 7, "{reply}");
}

#[tokio::test]
async fn a_report_takes_the_last_name_and_never_moves_to_it_unseen() {
    for (removed, unnamed) in [("b", json!("a")), ("a", json!("invalid_arguments"))] {
        let home = Home::with_only(&[]).await;
        install_frozen_plugins(&home);
        let _platform = Platform::behind(&home).await;
        for name in ["a", "b"] {
            let fields = json!({ "account": name, "token": format!("token-of-{name}") });
            home.connect_with(&["default", "adapter", "--name", name], &fields).await;
        }
        home.run(&["connection", "remove", "default", "adapter", "--name", removed]).await;
        let read = async |account: Option<&str>| {
            let reply = home.call("totals", json!({ "platform": "adapter", "account": account }), &[]).await;
            reply.get("error").unwrap_or(&reply["data"]["rows"][0]["account"]).clone()
        };
        let last = if removed == "a" { "b" } else { "a" };
        assert_eq!([read(Some(last)).await, read(None).await], [json!(last), unnamed]);
    }
}

#[tokio::test]
async fn a_report_offers_only_the_platforms_that_can_serve_it() {
    let home = Home::with_only(&[]).await;
    install_frozen_plugins(&home);
    let unable =
        with_manifest(&home.plugins().join("adapter.wasm"), &json!({ "datasets": [{ "id": "frozen/other@1" }] }));
    write(home.plugins().join("unable.wasm"), unable);

    assert_eq!(choice(&home, "totals", "platform").await, (json!(["adapter"]), true));
    let refusal = home.call("totals", json!({ "platform": "unable" }), &[]).await;
    assert_eq!([&refusal["error"], &refusal["platform"]], ["unsupported_platform", "unable"]);
    assert_contains!(refusal["message"], "adapter");
}
