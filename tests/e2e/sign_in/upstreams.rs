//! The host as an OAuth client of another MCP server. `make conformance` runs the specification's own cases.

use super::*;

#[tokio::test]
async fn a_server_is_added_by_a_sign_in_whose_token_is_renewed_and_widened() {
    let company = Company::new(&[]).await;
    let (home, url) = (&company.home, format!("{}/mcp", company.provider.origin));
    let add = ["upstream", "add", "notes", &url, "--yes"];
    assert_contains!(home.fail(&add).await, "wants a token", "--browser");
    company.sign_in(&add, "", "ada").await;

    let client_id = "https://mcp.example.com/connect/client.json";
    home.set("MORTISE_UPSTREAMS_CLIENT_METADATA_URL", client_id);
    let server = home.serve().await;
    let client = server.client(&home.key("default").await);
    let seen = json!({ "user": "ada", "scope": "notes", "sent": "Bearer REDACTED" });
    assert_eq!(client.call("notes_whoami", json!({})).await.value(), seen);
    let document = http().get(format!("{}/connect/client.json", server.origin)).send().await.unwrap();
    let document: Value = document.json().await.unwrap();
    assert_eq!(document["client_id"], client_id);
    assert_contains!(document["redirect_uris"], format!("{}/connect/callback/notes", company.origin));
    company.switch("withdraw").await;
    assert_eq!(client.call("notes_whoami", json!({})).await.value(), seen);
    company.switch("withdraw").await;
    assert_contains!(home.said(&["upstream", "refresh", "notes"]).await, "nothing was changed");

    let refused = client.call("notes_write", json!({})).await.error();
    assert_contains!(refused["connect"], "mortise connect default notes --browser --scope=", "notes:write");
    company.sign_in(&["connect", "default", "notes", "--scope=notes:write"], "", "ada").await;
    assert_eq!(home.call("notes_write", json!({}), &[]).await.to_string().matches("notes notes:write").count(), 1);
}

#[tokio::test]
async fn each_user_has_a_session_of_their_own_until_they_are_removed() {
    let company = Company::new(&[]).await;
    let (home, url) = (&company.home, format!("{}/mcp", company.provider.origin));
    company.sign_in(&["upstream", "add", "notes", &url, "--yes", "--tenant", "acme"], "", "operator").await;
    home.run(&["plugin", "grant", "notes", "--personal"]).await;
    let (server, mut clients) = (company.serve().await, Vec::new());
    for user in ["ada", "bob"] {
        let client = server.client(&company.token(user).await);
        personal::connect(user, &client.call("notes_whoami", json!({})).await.error()).await;
        clients.push((user, client));
    }
    for (user, client) in clients.iter().cycle().take(4) {
        assert_eq!(client.call("notes_whoami", json!({})).await.value()["user"], *user);
    }

    // A server that wants more scopes gives the user a new link.
    let [(_, ada), (_, bob)] = &clients[..] else { unreachable!() };
    personal::connect("ada", &ada.call("notes_write", json!({})).await.error()).await;
    assert_eq!(ada.call("notes_write", json!({})).await.value()["user"], "ada");
    assert_eq!(bob.call("notes_write", json!({})).await.error()["error"], "reconnect");

    let closed = || company.provider.log().matches("closed the session of bob").count();
    let before = closed();
    home.run(&["user", "remove", "acme", &company.user_id("bob")]).await;
    eventually("the host ends the session", async || closed() > before).await;
    assert_eq!(bob.call("notes_whoami", json!({})).await.error()["error"], "not_connected");
    assert_eq!(ada.call("notes_whoami", json!({})).await.value()["user"], "ada");
}
