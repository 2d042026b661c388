use mortise_tests::{Client, Home, assert_contains, eventually, http};
use serde_json::{Value, json};

use super::Probed;

const PING: &str = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"ping","arguments":{}}}"#;

async fn status(client: &Client) -> u16 {
    client.post().body(PING).send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn a_key_in_either_header_names_its_tenant() {
    let home = Home::with_only(&["ping"]).await;
    let (server, key) = (home.serve().await, home.tenant("acme").await);
    for (name, value) in [
        ("X-Api-Key", key.clone()),
        ("Authorization", format!("Bearer {key}")),
        ("authorization", format!("bearer  {key}")),
    ] {
        let request = http()
            .post(format!("{}/mcp", server.origin))
            .header(name, value)
            .header("content-type", "application/json");
        let reply: Value = request.body(PING).send().await.unwrap().json().await.unwrap();
        assert_eq!(reply["result"]["structuredContent"]["tenantId"], "acme", "{reply}");
    }
}

#[tokio::test]
async fn a_missing_wrong_or_admin_key_calls_nothing() {
    let home = Home::with_only(&["ping"]).await;
    let (server, key) = (home.serve().await, home.key("default").await);
    let bare = http().post(format!("{}/mcp", server.origin)).body(PING).send().await.unwrap();
    assert_eq!(
        (bare.status().as_u16(), bare.headers()["www-authenticate"].to_str().unwrap()),
        (401, r#"Bearer realm="mortise""#)
    );
    assert_contains!(bare.text().await.unwrap(), "mortise key create");
    for wrong in [format!("{}x", &key[..63]), key[..63].to_owned(), "nonsense".to_owned()] {
        assert_eq!(status(&server.client(&wrong)).await, 401);
    }
    assert_eq!(status(&server.client(&home.run(&["key", "create", "--admin"]).await)).await, 403);
    assert_eq!(home.audit().await, Vec::<Value>::new());
    let refusals = home.run(&["audit", "list", "--event", "auth.refused", "--json"]).await;
    assert_eq!(refusals.lines().count(), 4);
    assert!(!refusals.contains(&key[16..60]) && !refusals.contains("nonsense"));
}

#[tokio::test]
async fn a_running_server_drops_a_revoked_or_expired_key_and_a_removed_tenant() {
    let home = Home::with_only(&["ping"]).await;
    let server = home.serve().await;
    let (kept, revoked, removed) = (home.key("default").await, home.key("default").await, home.tenant("acme").await);
    for key in [&kept, &revoked, &removed] {
        assert_eq!(status(&server.client(key)).await, 200);
    }
    let expiring = home.run(&["key", "create", "default", "--expires", "1s"]).await;
    home.run(&["key", "revoke", &revoked[3..15]]).await;
    home.run(&["tenant", "remove", "acme"]).await;
    home.run(&["tenant", "add", "acme"]).await;
    for key in [&revoked, &expiring, &removed] {
        eventually("the key is refused", async || status(&server.client(key)).await == 401).await;
    }
    assert_eq!(status(&server.client(&kept)).await, 200);
    let states = Vec::from_iter(
        home.json(&["key", "list", "--json"]).await.as_array().unwrap().iter().map(|key| key["state"].clone()),
    );
    assert_eq!(states, ["active", "revoked", "expired"]);
}

#[tokio::test]
async fn a_scoped_key_neither_sees_nor_calls_other_tools() {
    let Probed { home, server, .. } = Probed::with_grant("").await;
    let client = server.client(&home.run(&["key", "create", "default", "--tools", "pi*, count"]).await);
    assert_eq!(client.tools().await, ["count", "ping"]);
    assert_eq!(client.call("count", json!({})).await.value(), 1);
    let (forbidden, absent) = (client.call("echo", json!({})).await.0, client.call("ohce", json!({})).await.0);
    assert_eq!(forbidden["error"]["code"], -32602);
    assert_eq!(forbidden["error"].to_string().replace("echo", "ohce"), absent["error"].to_string());
    let reasons = Vec::from_iter(home.audit().await.into_iter().map(|row| row["metadata"]["reason"].clone()));
    assert_eq!(reasons, [Value::Null, json!("forbidden"), json!("unknown_tool")]);
}

#[tokio::test]
async fn no_file_in_the_home_holds_a_key() {
    let home = Home::with_only(&["ping"]).await;
    let key = home.key("default").await;
    let files =
        Vec::from_iter(home.path().read_dir().unwrap().filter_map(|entry| std::fs::read(entry.unwrap().path()).ok()));
    let holds =
        |text: &str| files.iter().any(|bytes| bytes.windows(text.len()).any(|window| window == text.as_bytes()));
    assert!(holds(&key[3..15]) && !holds(&key[16..]));
}
