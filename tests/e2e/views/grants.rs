//! A view reaches a client only as far as its plugin was granted.

use mortise_tests::{assert_contains, eventually, guest, with_manifest, write};

use super::*;

const MAP: &str = "ui://viewed/map.html";

async fn home(grant: &str) -> Home {
    let home = Home::with_only(&["get_portfolio"]).await;
    home.install("viewed");
    home.write_grant("viewed", grant);
    home
}

async fn resources(client: &mut Stdio) -> Value {
    client.request("resources/list", json!({})).await["result"]["resources"].take()
}

#[tokio::test]
async fn without_a_grant_there_is_no_view_and_a_grant_takes_effect_on_a_running_host() {
    let home = home("").await;
    let mut client = client_with_views(&home, &[]).await;
    assert_eq!(client.tools().await, ["embed", "get_portfolio", "store"]);
    assert_eq!((meta_of(&mut client, "store").await, read(&mut client, MAP).await), (json!({}), Value::Null));
    assert!(!resources(&mut client).await.to_string().contains(MAP));
    assert!(client.call("pan", json!({})).await.is_error());
    assert_contains!(home.run(&["plugin", "inspect", "viewed"]).await, "mortise plugin grant viewed --views");

    assert_contains!(
        home.said(&["plugin", "grant", "viewed"]).await,
        "show views",
        "https://tiles.example",
        "geolocation"
    );
    eventually("the grant is read", async || client.tools().await.contains(&"pan".to_owned())).await;
    assert_eq!(meta_of(&mut client, "store").await, json!({ "ui": { "resourceUri": MAP }, "ui/resourceUri": MAP }));
    let view = read(&mut client, MAP).await;
    assert_eq!(
        (&view["mimeType"], &view["_meta"]["ui"]["permissions"]),
        (&json!(MIME_TYPE), &json!({ "geolocation": {} }))
    );
    assert_eq!(client.call("pan", json!({})).await.value()["panned"], true);
    assert_contains!(json!(home.audit().await), "mcp.resource_read");

    home.run(&["plugin", "revoke", "viewed", "--views"]).await;
    eventually("the view is gone", async || read(&mut client, MAP).await.is_null()).await;
}

#[tokio::test]
async fn only_the_granted_origins_and_features_are_in_the_list_and_in_the_view() {
    let home = home("").await;
    home.run(&["plugin", "grant", "viewed", "--views", "--view-origin", "tiles.example", "--view-feature", "camera"])
        .await;
    let mut client = client_with_views(&home, &[]).await;
    let csp = json!({
        "connectDomains": [], "resourceDomains": ["https://tiles.example"], "frameDomains": [], "baseUriDomains": [],
    });
    let granted = json!({ "ui": { "csp": csp, "permissions": {} } });
    assert_eq!([&read(&mut client, MAP).await["_meta"], &resources(&mut client).await[1]["_meta"]], [&granted; 2]);
}

#[tokio::test]
async fn no_html_but_the_pinned_files_reaches_a_client() {
    let home = home("allow.views = true").await;
    let mut client = client_with_views(&home, &[]).await;
    assert_eq!(client.call("store", json!({ "html": "<b>later</b>" })).await.value()["stored"], 12);
    assert_eq!(read(&mut client, MAP).await["text"], "<title>Map</title><p>A map.</p>");
    let result = client.call("embed", json!({})).await.result().to_string();
    assert!(result.contains("Here.") && result.contains("left out a view") && !result.contains("<b>"), "{result}");
    // It names the view of another plugin.
    assert_eq!(meta_of(&mut client, "embed").await, json!({}));
}

#[tokio::test]
async fn a_client_without_views_gets_neither_them_nor_their_tools() {
    let home = home("allow.views = true").await;
    let mut client = home.stdio(&[]).await;
    assert_eq!(client.tools().await, ["embed", "get_portfolio", "store"]);
    assert_eq!(resources(&mut client).await, json!([]));
}

#[tokio::test]
async fn a_scope_with_a_tool_has_its_view_and_no_other() {
    let home = home("allow.views = true").await;
    let server = home.serve().await;
    let client = server.client(&home.run(&["key", "create", "default", "--tools", "store"]).await);
    for (uri, is_read) in [(MAP, true), ("ui://get_portfolio/view.html", false)] {
        let reply = client.request("resources/read", json!({ "uri": uri })).await;
        assert_eq!(reply["result"]["contents"][0]["text"].is_string(), is_read, "{reply}");
    }
}

#[tokio::test]
async fn a_manifest_can_hold_the_html_and_no_other_plugin_can_stand_in_for_it() {
    let home = Home::with_only(&[]).await;
    for name in ["first", "second"] {
        let tool = json!({ "name": name, "inputSchema": {}, "_meta": { "ui/resourceUri": "ui://card" } });
        let resources = [json!({ "name": "card", "uri": "ui://card", "text": format!("<p>{name}</p>") })];
        let templates = [json!({ "name": "any", "uriTemplate": "ui://{card}" })];
        let manifest = json!({ "tools": [tool], "resources": resources, "resourceTemplates": templates });
        write(home.plugins().join(format!("{name}.wasm")), with_manifest(&guest("viewed"), &manifest));
        home.write_grant(name, "allow.views = true");
    }
    let mut client = client_with_views(&home, &[]).await;
    assert_eq!(read(&mut client, "ui://card").await["text"], "<p>first</p>");
    assert_eq!(meta_of(&mut client, "first").await["ui"]["resourceUri"], "ui://card");
    assert_eq!((meta_of(&mut client, "second").await, read(&mut client, "ui://other").await), (json!({}), Value::Null));
    assert!(resources(&mut client).await[0]["text"].is_null());
}

#[tokio::test]
async fn a_search_neither_finds_nor_calls_a_tool_that_is_only_for_a_view() {
    let home = home("").await;
    home.run(&["plugin", "grant", "viewed", "--views"]).await;
    let mut client = client_with_views(&home, &["--search"]).await;
    let found = client.call("search_tools", json!({ "query": "pan store" })).await.value()["tools"].to_string();
    assert!(found.contains(r#""name":"store""#) && !found.contains(r#""name":"pan""#), "{found}");
    assert_contains!(client.call("call_tool", json!({ "name": "pan" })).await.error(), "only for a view");
    assert_eq!(client.call("pan", json!({})).await.value()["panned"], true);
}
