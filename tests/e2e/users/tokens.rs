//! Users who come with a token: their groups, several issuers, opaque tokens, and an issuer that is down.

use mortise_tests::{IdentityProvider, http};

use super::*;

async fn serve_with(settings: String) -> (Home, Server) {
    let home = Home::with_only(&["ping"]).await;
    home.run(&["tenant", "add", "partner"]).await;
    write(home.path().join("mortise.toml"), settings);
    let server = home.serve().await;
    (home, server)
}

#[tokio::test]
async fn groups_choose_the_tenant_and_the_tools_and_a_second_issuer_shares_neither_users_nor_groups() {
    let provider = IdentityProvider::start().await;
    let second = format!("{}/shapes/second", provider.origin);
    let settings = provider.settings().replace("tenant = 'default'", "groups_claim = 'access.roles'")
        + &format!("issuers.them = {{ issuer = '{second}' }}\n")
        + "[groups]\nstaff = { tenant = 'default', tools = ['ping'] }\nguests.tenant = 'default'\n\
           'them:guests'.tenant = 'partner'\n'them:friends' = { tenant = 'default', tools = ['*'] }";
    let (home, server) = serve_with(settings).await;
    let ours = async |roles| {
        provider.token(json!({ "sub": "u1", "email": "ada@example.com", "access": { "roles": roles } })).await
    };
    let theirs = async |groups| {
        provider.token(json!({ "iss": second, "sub": "u1", "groups": groups, "tenant": "default" })).await
    };

    let ada = server.client(&ours(json!(["staff"])).await);
    assert_eq!(ada.call("ping", json!({})).await.value()["tenantId"], "default");
    assert_eq!(server.client(&ours(json!(["guests"])).await).tools().await, [""; 0]);
    assert_eq!(ping(&server, &ours(json!([])).await).await.0, 403);
    assert_contains!(ping(&server, &theirs(json!(["guests"])).await).await.1, r#""tenantId":"partner""#);
    assert_eq!(ping(&server, &theirs(json!(["staff"])).await).await.0, 403);

    let users = Vec::from_iter(home.audit().await.iter().map(|row| json!([row["user"], row["userName"]])));
    let id = |issuer: &str| format!("{issuer}#u1");
    assert_eq!(users, [json!([id(&provider.origin), "ada@example.com"]), json!([id(&second), "u1"])]);
    for user in [id(&provider.origin), "Ada@example.com".to_owned()] {
        assert_eq!(rows(&home, &["--user", &user, "--event", "mcp"]).await.len(), 1);
    }

    // The same subject in the same tenant is still somebody else.
    let (session, namesake) = (ada.open_session().await.unwrap(), server.client(&theirs(json!(["friends"])).await));
    for (client, status) in [(&ada, 200), (&namesake, 404)] {
        let request =
            client.post().header("mcp-session-id", &session).body(r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#);
        assert_eq!(request.send().await.unwrap().status(), status);
    }
}

#[tokio::test]
async fn a_refused_token_leaves_the_claim_what_it_held_and_what_was_expected_in_the_log() {
    let provider = IdentityProvider::start().await;
    let more = "scopes = ['mcp']\nadvertised_scopes = ['api://host/mcp']\nrequire.hd = 'example.com'\n[groups.staff]";
    let (_home, server) = serve_with(provider.settings() + more).await;
    let sound = json!({ "sub": "u1", "scp": "mcp", "hd": "example.com" });
    assert_eq!(ping(&server, &provider.token(sound.clone()).await).await.0, 200);
    for (claim, value, status, line) in [
        (
            "aud",
            json!(["account"]),
            401,
            r#"`aud` held ["account"], and the host expected "https://mcp.example.com/mcp""#,
        ),
        (
            "iss",
            json!("https://sts.example\n"),
            401,
            r#"`iss` held "https://sts.example\n", and the host expected ["http"#,
        ),
        ("exp", json!(7), 401, "`exp` held 7, and the host expected a time after"),
        ("sub", json!(null), 401, "`sub` held nothing"),
        ("token_use", json!("id"), 401, r#"`token_use` held "id""#),
        ("scp", json!("User.Read"), 403, r#"`scp` held "User.Read", and the host expected ["mcp"]"#),
        ("hd", json!("other.example"), 403, r#"`hd` held "other.example", and the host expected "example.com""#),
        ("_claim_names", json!({ "groups": "src1" }), 403, "not a link to them"),
    ] {
        let mut claims = sound.clone();
        claims[claim] = value;
        assert_eq!(ping(&server, &provider.token(claims).await).await.0, status, "{claim}");
        server.wait_for_log(line).await;
    }
    assert!(!server.log().contains("eyJ"));

    let metadata =
        http().get(format!("{}/.well-known/oauth-protected-resource/mcp", server.origin)).send().await.unwrap();
    assert_eq!(metadata.json::<Value>().await.unwrap()["scopes_supported"], json!(["api://host/mcp"]));
    let challenge = http().post(format!("{}/mcp", server.origin)).send().await.unwrap();
    assert_contains!(challenge.headers()["www-authenticate"].to_str().unwrap(), r#"scope="api://host/mcp""#);
}

#[tokio::test]
async fn the_issuers_keys_are_kept_while_it_is_down() {
    let provider = IdentityProvider::start().await;
    let (_home, server) = serve_with(provider.settings() + "keys_refresh = '50ms'").await;
    let token = async |sub: &str| provider.token(json!({ "sub": sub })).await;
    let first = token("first").await;
    provider.ask("state", json!({ "isDown": true })).await;
    assert_eq!(ping(&server, &first).await.0, 503);
    provider.ask("state", json!({ "isDown": false })).await;
    eventually("the keys are fetched", async || ping(&server, &first).await.0 == 200).await;

    provider.ask("state", json!({ "isDown": true })).await;
    eventually("a refresh has failed", async || {
        assert_eq!(ping(&server, &first).await.0, 200);
        server.log().contains("the last ones stay in use")
    })
    .await;
    assert_eq!(ping(&server, &token("never seen before").await).await.0, 200);
}

#[tokio::test]
async fn an_opaque_token_is_asked_about_once_in_a_while_and_ends_when_it_is_revoked() {
    let provider = IdentityProvider::start().await;
    let settings =
        format!("{}{}\nintrospect = 'opaque'\nscopes = ['mcp']\n", provider.settings(), IdentityProvider::CLIENT);
    let (home, server) = serve_with(settings + "introspection_cache = '1h'").await;
    let opaque = async |aud: &str| {
        provider.ask("opaque", json!({ "sub": "ada", "aud": aud })).await.as_str().unwrap().to_owned()
    };
    let token = opaque(IdentityProvider::RESOURCE).await;
    let replies = futures::future::join_all((0..5).map(|_| ping(&server, &token))).await;
    assert!(replies.iter().all(|(status, _)| *status == 200), "{replies:?}");
    // A key, even a wrong one, is never sent to the issuer.
    assert_eq!(ping(&server, "mk_wrong").await.0, 401);
    assert_eq!(provider.ask("state", json!({})).await["introspections"], 1);
    assert_eq!(home.audit().await[0]["userName"], "ada@example.com");
    for (token, cause) in
        [("made-up", "does not know the token"), (&*opaque("https://other.example").await, "another audience")]
    {
        let (status, body) = ping(&server, token).await;
        assert!(status == 401 && body.contains(cause), "{body}");
    }

    home.set("MORTISE_OAUTH_INTROSPECTION_CACHE", "50ms");
    let server = home.serve().await;
    assert_eq!(ping(&server, &token).await.0, 200);
    provider.ask("state", json!({ "isDown": true })).await;
    eventually("nobody vouches for it", async || ping(&server, &token).await.0 == 503).await;
    provider.ask("state", json!({ "isDown": false })).await;
    provider.ask("revoke", json!(token)).await;
    assert_eq!(ping(&server, &token).await.0, 401);
}

#[tokio::test]
async fn a_jwt_that_lacks_its_roles_gets_them_by_introspection() {
    let provider = IdentityProvider::start().await;
    let issuer = format!("{}/shapes/lightweight", provider.origin);
    let settings = provider.settings().replace(&provider.origin, &issuer) + IdentityProvider::CLIENT;
    let (_home, server) = serve_with(settings + "\nintrospect = 'always'\n[groups.staff]\ntools = ['*']").await;
    let token = async |answer| provider.token(json!({ "iss": issuer, "sub": "u1", "introspected": answer })).await;
    assert_eq!(server.client(&token(json!({ "groups": ["staff"] })).await).tools().await, ["ping"]);
    assert_eq!(ping(&server, &token(json!({ "active": false })).await).await.0, 401);
}
