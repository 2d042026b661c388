//! Tokens, connections and tenants.

use mortise_tests::Terminal;

use super::*;

#[tokio::test]
async fn add_asks_for_the_token_that_a_server_wants_and_stores_it_for_the_tenant() {
    for transport in ["http", "sse"] {
        let up = Scripted::not_added(transport, &["--token", "good-secret"]).await;
        let (home, key) = (&up.home, up.home.tenant("acme").await);
        assert_contains!(up.try_to_add("up", &["--yes"], "").await.stderr, "wants a token", "Pipe it in");
        assert_contains!(up.try_to_add("up", &["--yes"], "wrong-secret-1").await.stderr, "refused");
        let mut terminal =
            Terminal::mortise(home, 200, &["upstream", "add", "up", &up.target()[0], "--tenant", "acme"]);
        terminal.answer("token of up [hidden]", "good-secret-1").await;
        terminal.answer("Add up?", "y").await;
        let (succeeded, screen) = terminal.end().await;
        assert!(succeeded && !(plugin_file(home, "up.mcp.json") + &screen).contains("good-secret"), "{screen}");

        let server = home.serve().await;
        let params = json!({ "name": "up_whoami", "_meta": { "callers": "own" } });
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        let request = server.client(&key).post().header("cookie", "callers").header("x-callers", "1").json(&body);
        let seen = mortise_tests::Reply(crate::mcp::reply(request).await);
        assert_eq!(seen.value()["headers"]["authorization"], "Bearer REDACTED");
        assert_eq!(seen.result()["_meta"]["mortise/blanked"], true);
        assert!(!seen.text().contains("callers") && !seen.text().contains(&key));
        assert_contains!(home.call("up_search", json!({}), &[]).await, "not_connected", "mortise connect default up");
    }
}

#[tokio::test]
async fn connect_tries_a_token_and_a_refused_one_says_how_to_replace_it() {
    let up = Scripted::not_added("http", &["--token", "good-secret"]).await;
    assert_contains!(
        up.try_to_add("up", &["--yes", "--token-header", "X-Key"], "short").await.stderr,
        "--unblanked token"
    );
    up.add("up", &["--token-header", "X-Key"], r#"{"token":"good-secret-1"}"#).await;
    let home = &up.home;
    let connect = async |token: &str| {
        home.pipe(&["connect", "default", "up", "--yes"], &json!({ "token": token }).to_string()).await
    };
    assert_contains!(connect("wrong-secret-1").await.stderr, "does not work");
    assert_eq!(connect("good-secret-2").await.code, 0);
    home.connect("default", "up", &json!({ "token": "wrong-secret-1" })).await;
    assert_contains!(home.call("up_search", json!({}), &[]).await, "reconnect", "mortise connect default up");
}

#[tokio::test]
async fn no_session_or_child_is_shared_between_tenants_or_connections() {
    for (transport, option, name) in
        [("http", "--token-header", "Authorization"), ("stdio", "--token-env", "SERVER_TOKEN")]
    {
        let up = Scripted::not_added(transport, &[]).await;
        up.add("up", &[option, name], "same-secret-1").await;
        let (home, token, key) = (&up.home, json!({ "token": "same-secret-1" }), up.home.tenant("acme").await);
        home.connect("acme", "up", &token).await;
        home.connect_with(&["default", "up", "--name", "second"], &token).await;
        let (server, client) = up.serve().await;
        let recall = async |client: &Client, account: &str| {
            client.call("up_remember", json!({ "account": account })).await.value()
        };
        client.call("up_remember", json!({ "text": "mine" })).await.value();
        assert_eq!([recall(&client, "default").await, recall(&client, "second").await], ["mine", "nothing"]);
        assert_eq!(recall(&server.client(&key), "default").await, "nothing");

        home.connect("default", "up", &json!({ "token": "next-secret-1" })).await;
        eventually("a new token gets a new session", async || {
            let reply = client.call("up_remember", json!({})).await;
            !reply.is_error() && reply.value() == "nothing"
        })
        .await;
    }
}

#[tokio::test]
async fn another_command_does_not_get_the_secrets_that_were_given_for_the_first() {
    let up = Scripted::not_added("stdio", &[]).await;
    up.add("up", &["--token-env", "SERVER_TOKEN"], "default-secret-1").await;
    up.home.tenant("acme").await;
    up.home.connect("acme", "up", &json!({ "token": "acme-secret-1" })).await;
    assert_eq!(up.home.call("up_search", json!({}), &["--tenant", "acme"]).await, "found");
    up.add("up", &["--token-env", "SERVER_TOKEN", "--env", "API=elsewhere"], "default-secret-1").await;
    assert_eq!(up.home.call("up_search", json!({}), &["--tenant", "acme"]).await["error"], "reconnect");
    assert_eq!(up.home.call("up_search", json!({}), &[]).await, "found");
}

#[tokio::test]
async fn resources_that_were_listed_with_one_tenants_secret_are_shown_to_no_other() {
    let up = Scripted::not_added("stdio", &[]).await;
    up.put("views.json", r#"{ "doc://private": { "name": "private", "text": "Hello" } }"#);
    up.add("up", &["--token-env", "SERVER_TOKEN"], "some-secret-1").await;
    let key = up.home.tenant("acme").await;
    let (server, own) = up.serve().await;
    assert_contains!(own.request("resources/list", json!({})).await, "doc://private");
    assert_eq!(server.client(&key).request("resources/list", json!({})).await["result"]["resources"], json!([]));
}

#[tokio::test]
async fn each_user_has_a_child_of_their_own_until_they_are_removed() {
    let up = Scripted::not_added("stdio", &[]).await;
    up.add("up", &["--token-env", "SERVER_TOKEN"], "same-secret-1").await;
    up.home.run(&["plugin", "grant", "up", "--personal"]).await;
    let (server, mut seen) = (up.home.serve().await, Vec::new());
    for user in ["ada", "bob"] {
        up.home.connect_with(&["default", "up", "--user", user], &json!({ "token": "same-secret-1" })).await;
        let client = server.client(&up.home.run(&["key", "create", "default", "--user", user]).await);
        assert_eq!(client.call("up_remember", json!({})).await.value(), "nothing");
        client.call("up_remember", json!({ "text": user })).await.value();
        seen.push(client.call("up_whoami", json!({})).await.value());
    }
    assert_ne!(seen[0]["env"]["HOME"], seen[1]["env"]["HOME"]);
    up.home.run(&["user", "remove", "default", "ada"]).await;
    ends(&seen[0]["pid"]).await;
    assert!(is_running(&seen[1]["pid"]));
}
