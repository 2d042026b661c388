//! Sets the scene for `tests/console/sign-in.test.mjs`, and runs it.

use super::*;
use crate::openapi::gitea::{Gitea, PASSWORD};

#[tokio::test]
async fn an_operator_and_two_users_sign_in() {
    let (company, gitea) = tokio::join!(Company::with_tls(&["openapi", "google"]), Gitea::start());
    let (home, url, _fakes) = (&company.home, &gitea.url, platforms_behind(&company.home));
    let (owner, _) = (gitea.user("git-ada").await, gitea.user("git-bob").await);
    let redirect_uri = format!("{}/connect/callback/git", company.origin);
    let app = json!({ "name": "Mortise", "redirect_uris": [redirect_uri], "confidential_client": true });
    let app = http().post(format!("{url}/api/v1/user/applications/oauth2")).bearer_auth(owner).json(&app);
    let app: Value = app.send().await.unwrap().json().await.unwrap();

    let add = format!(
        "plugin add {url}/swagger.v1.json --name git --base-url {url}/api/v1 --only userGetCurrent --yes \
         --option authorize_url={url}/login/oauth/authorize --option token_url={url}/login/oauth/access_token"
    );
    home.run(&Vec::from_iter(add.split(' '))).await;
    home.run(&["plugin", "grant", "git", "--personal"]).await;
    let client = json!({ "client_id": app["client_id"], "client_secret": app["client_secret"] });
    assert_eq!(home.pipe(&["connection", "client", "acme", "git"], &client.to_string()).await.code, 0);

    let (key, server) = (home.run(&["key", "create", "--admin"]).await, company.serve().await);
    let log = server.log();
    let console = log.split_once("Admin pages at ").unwrap().1.split_whitespace().next().unwrap();
    let scene = json!({
        "link": format!("{console}sign-in#key={key}"),
        "mcp": format!("{}/mcp", server.origin),
        "tokens": { "ada": company.token("ada").await, "bob": company.token("bob").await },
        "password": PASSWORD,
        "google": platforms_client(),
    });
    crate::console::browser::run("sign-in.test.mjs", scene).await;

    // Each test gets a new access token first.
    home.run(&["connection", "test", "default", "google"]).await;
    let rows = home.whole_audit().await;
    let saved = json!(Vec::from_iter(rows.iter().filter(|row| row["event"] == "connection.saved")));
    assert_contains!(saved, company.user_id("ada"), company.user_id("bob"), "account-3333333333");
}
