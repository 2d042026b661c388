//! A server's views, which pass under the same grant and pin as any plugin's.

use super::*;
use crate::views::{client_with_views, meta_of, read};

const CARD: &str = "ui://up/card.html";
const UNLISTED: &str = "ui://up/unlisted.html";

fn views(html: &str, origin: &str) -> Value {
    let card = json!({ "name": "card", "text": html, "_meta": { "ui": { "csp": { "connectDomains": [origin] } } } });
    json!({ CARD: card, UNLISTED: { "blob": "PHA+QmxvYg==" } })
}

async fn with_views() -> (Scripted, String) {
    let up = Scripted::not_added("http", &[]).await;
    let ui = |ui: Value| json!({ "_meta": { "ui": ui } });
    let changes = json!({
        "echo": ui(json!({ "resourceUri": CARD })),
        "data": ui(json!({ "resourceUri": UNLISTED })),
        "broken": ui(json!({ "resourceUri": "ui://up/missing.html" })),
        "search": ui(json!({ "visibility": ["app"] })),
    });
    up.put("changes.json", changes);
    up.put("views.json", views("<p>First", "https://one.example"));
    let said = up.add("up", &["--alias", "search=search"], "").await;
    (up, said)
}

#[tokio::test]
async fn a_servers_views_are_served_only_under_the_grant() {
    let (up, said) = with_views().await;
    assert_contains!(said, "8 bytes of HTML", "show views", "https://one.example", "--alias TOOL=TOOL");
    assert!(!said.contains("<p>First") && up.count("extensions io.modelcontextprotocol/ui") > 0, "{said}");
    let mut client = client_with_views(&up.home, &[]).await;
    assert_eq!(meta_of(&mut client, "up_echo").await["ui"]["resourceUri"], CARD);
    assert_eq!(meta_of(&mut client, "up_broken").await, json!({}));
    assert_eq!(read(&mut client, UNLISTED).await["text"], "<p>Blob");
    assert_eq!(read(&mut client, CARD).await["_meta"]["ui"]["csp"]["connectDomains"], json!(["https://one.example"]));
    assert_eq!(client.call("search", json!({})).await.value(), "found");
    assert!(!up.home.stdio(&[]).await.tools().await.contains(&"search".to_owned()));

    up.home.run(&["plugin", "revoke", "up", "--views"]).await;
    eventually("the view is gone", async || read(&mut client, CARD).await.is_null()).await;
    assert_eq!(meta_of(&mut client, "up_echo").await, json!({}));
    assert_eq!(client.call("up_echo", json!({ "text": "a" })).await.value(), "a");
    assert!(client.call("search", json!({})).await.is_error());
}

#[tokio::test]
async fn new_html_needs_a_refresh_and_a_new_origin_needs_a_grant() {
    let (up, _) = with_views().await;
    up.put("views.json", views("<p>Second", "https://two.example"));
    let mut client = client_with_views(&up.home, &[]).await;
    assert_eq!(read(&mut client, CARD).await["text"], "<p>First");

    assert_contains!(up.home.said(&["upstream", "refresh", "up", "--yes"]).await, "9 bytes of HTML");
    eventually("the new one is served", async || read(&mut client, CARD).await["text"] == "<p>Second").await;
    assert_eq!(read(&mut client, CARD).await["_meta"]["ui"]["csp"]["connectDomains"], json!([]));
    up.home.run(&["plugin", "grant", "up"]).await;
    eventually("it is granted", async || read(&mut client, CARD).await.to_string().contains("two.example")).await;
}
