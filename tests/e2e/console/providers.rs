//! Signing in through an identity provider: a real one in Chromium, and each vendor's recipe on its tokens' shapes.

use std::collections::HashMap;

use mortise_tests::{IdentityProvider, eventually, root, write};

use super::roles::cookie_of;
use super::*;
use crate::users::ping;

const ROLES: &str = "\n[groups]\nadmins.role = 'admin'\nviewers.role = 'viewer'\n'ada@example.com'.role = 'admin'";

/// A sign-in that has got as far as the provider.
struct Begun {
    cookie: String,
    query: HashMap<String, String>,
}

async fn console_with(settings: &str, address: &str) -> Console {
    let home = Home::with_only(&["ping"]).await;
    write(home.path().join("mortise.toml"), settings.to_owned() + ROLES);
    home.set("MORTISE_ADMIN_LISTEN", address);
    Console::over(home).await
}

impl Console {
    async fn begin_at(&self, issuer: &str) -> Begun {
        let response = self.get(&format!("/sign-in/provider?issuer={issuer}")).send().await.unwrap();
        let location: reqwest::Url = response.headers()["location"].to_str().unwrap().parse().unwrap();
        Begun { cookie: cookie_of(&response), query: location.query_pairs().into_owned().collect() }
    }

    /// Comes back from a stand-in issuer, which trades a code for the ID token that the code is.
    async fn come_back(&self, begun: &Begun, id_token: &str, more: &str) -> Response {
        let url = format!("{}/sign-in/callback?state={}&code={id_token}{more}", self.origin, begun.query["state"]);
        self.http.get(url).header("cookie", &begun.cookie).send().await.unwrap()
    }
}

#[tokio::test]
async fn operators_sign_in_through_a_real_provider_in_chromium() {
    let provider = IdentityProvider::start().await;
    let console = console_with(&(provider.settings() + IdentityProvider::CLIENT), &provider.console).await;
    browser::run("provider.test.mjs", json!({ "link": console.origin, "issuer": provider.origin })).await;

    let who = |rows: Vec<Value>, field: &str| {
        Vec::from_iter(rows.iter().map(|row| json!([row["userName"], row["metadata"][field]])))
    };
    let signed_in = who(console.events("console.signed_in").await, "role");
    assert_eq!(signed_in[1..], [json!(["ada@example.com", "admin"]), json!(["vic@example.com", "viewer"])]);
    assert_eq!(who(console.events("auth.refused").await, "reason"), [json!(["nobody@example.com", "no_role"])]);
    assert_eq!(console.events("tenant.added").await.last().unwrap()["user"], format!("{}#ada", provider.origin));
}

#[tokio::test]
async fn a_callback_counts_once_in_its_own_browser_and_its_session_ends() {
    let provider = IdentityProvider::start().await;
    let issuer = format!("{}/shapes/plain", provider.origin);
    let settings = provider.settings().replace(&provider.origin, &issuer) + IdentityProvider::CLIENT;
    let mut console = console_with(&(settings + "\n[admin]\nsign_in_lifetime = '1s'"), "127.0.0.1:0").await;
    let (begun, other) = (console.begin_at(&issuer).await, console.begin_at(&issuer).await);
    let claims =
        json!({ "iss": issuer, "aud": "mortise", "sub": "ada", "groups": ["admins"], "nonce": begun.query["nonce"] });
    let id_token = provider.token(claims).await;
    let assert_refused = async |response: Response, status: u16, cause: &str| {
        assert!(response.status() == status && !response.headers().contains_key("set-cookie"), "{cause}");
        assert_contains!(response.text().await.unwrap(), cause);
    };

    let in_another_browser = Begun { cookie: other.cookie.clone(), query: begun.query.clone() };
    assert_refused(console.come_back(&in_another_browser, &id_token, "").await, 403, "another browser").await;
    assert_refused(console.come_back(&other, &id_token, "").await, 403, "for another sign-in").await;
    assert_refused(console.come_back(&begun, &id_token, "&iss=https://other.example").await, 403, "another issuer")
        .await;
    assert_refused(console.come_back(&begun, &id_token, "&via=partner").await, 403, "Start again").await;
    let unsigned = &id_token[..=id_token.rfind('.').unwrap()];
    assert_refused(console.come_back(&begun, unsigned, "").await, 403, "keys signed the token").await;
    provider.ask("state", json!({ "isDown": true })).await;
    assert_refused(console.come_back(&begun, &id_token, "").await, 503, "could not be checked").await;
    provider.ask("state", json!({ "isDown": false })).await;
    let unknown = console.get("/sign-in/provider?issuer=https://other.example").send().await.unwrap();
    assert_refused(unknown, 403, "cannot sign in the users").await;

    let session = cookie_of(&console.come_back(&begun, &id_token, "").await);
    assert_refused(console.come_back(&begun, &id_token, "").await, 403, "used already").await;
    assert_eq!(console.events("console.signed_in").await.len(), 2);
    console.cookie = session;
    eventually("the session ends", async || console.get("/").send().await.unwrap().status() == 303).await;
}

/// Each vendor's heading in the manual, with the claims of one user's access token and of their ID token.
fn shapes() -> [(&'static str, Value, Value); 6] {
    let (resource, email) = (IdentityProvider::RESOURCE, "ada@example.com");
    [
        (
            "Entra ID",
            json!({ "aud": "APP-ID", "azp": "a-client", "sub": "per-app-1", "oid": "u1", "tid": "DIRECTORY-ID", "ver": "2.0",
                "scp": "tools", "roles": ["admins"], "preferred_username": email }),
            json!({ "aud": "APP-ID", "sub": "per-app-2", "oid": "u1", "tid": "DIRECTORY-ID", "ver": "2.0", "roles": ["admins"] }),
        ),
        (
            "Okta",
            json!({ "aud": "api://default", "cid": "a-client", "sub": email, "uid": "u1", "scp": ["tools"], "groups": ["admins"] }),
            json!({ "aud": "CONSOLE-CLIENT-ID", "sub": "u1", "at_hash": "x", "groups": ["admins"] }),
        ),
        (
            "Auth0",
            json!({ "aud": [resource, "https://example.auth0.com/userinfo"], "azp": "a-client", "sub": "u1",
                "scope": "openid tools", "https://mcp.example.com/roles": ["admins"] }),
            json!({ "aud": "CONSOLE-CLIENT-ID", "sub": "u1", "https://mcp.example.com/roles": ["admins"] }),
        ),
        (
            "Keycloak",
            json!({ "aud": [resource, "account"], "azp": "a-client", "typ": "Bearer", "sub": "u1", "scope": "profile tools",
                "realm_access": { "roles": ["offline_access", "admins"] } }),
            json!({ "aud": "mortise", "azp": "mortise", "typ": "ID", "sub": "u1", "realm_access": { "roles": ["admins"] } }),
        ),
        (
            "Cognito",
            json!({ "aud": null, "client_id": "MCP-CLIENT-ID", "token_use": "access", "sub": "u1", "username": "ada",
                "scope": format!("{resource}/tools"), "cognito:groups": ["admins"] }),
            json!({ "aud": "CONSOLE-CLIENT-ID", "token_use": "id", "sub": "u1", "cognito:groups": ["admins"] }),
        ),
        (
            "Google",
            json!({ "aud": "CLIENT-ID", "azp": "CLIENT-ID", "sub": "u1", "exp": "4000000000", "email": email,
                "email_verified": "true", "scope": "openid https://www.googleapis.com/auth/userinfo.email" }),
            json!({ "aud": "CLIENT-ID", "azp": "CLIENT-ID", "sub": "u1", "email": email, "email_verified": true, "at_hash": "x" }),
        ),
    ]
}

#[tokio::test]
async fn each_recipe_takes_its_vendors_access_tokens_and_signs_the_same_user_in() {
    let provider = IdentityProvider::start().await;
    let page = std::fs::read_to_string(root().join("docs/identity-providers.md")).unwrap();
    for (vendor, mut access, mut id) in shapes() {
        let section = page.split_once(&format!("\n## {vendor}\n")).unwrap().1;
        let recipe = section.split_once("```toml\n").unwrap().1.split_once("```").unwrap().0;
        let on_loopback = |recipe: String, key| {
            recipe.replace(&format!("{key} = \"https://"), &format!("{key} = \"{}/shapes/", provider.origin))
        };
        let recipe = ["issuer", "introspection_url"].into_iter().fold(recipe.to_owned(), on_loopback);
        let issuer = word_after(&recipe, "issuer = \"");
        assert!(issuer.starts_with(&provider.origin), "{recipe}");
        let console = console_with(&recipe, "127.0.0.1:0").await;

        let access_token = match vendor {
            "Google" => provider.ask("wrap", access).await.as_str().unwrap().to_owned(),
            _ => {
                access["iss"] = json!(issuer);
                provider.token(access).await
            }
        };
        assert_contains!(ping(&console.server, &access_token).await.1, r#""tenantId":"default""#);

        id["iss"] = json!(issuer);
        let (status, refusal) = ping(&console.server, &provider.token(id.clone()).await).await;
        assert!(status == 401 && refusal.contains("ID token"), "{vendor}: {refusal}");
        let begun = console.begin_at(&issuer).await;
        id["nonce"] = json!(begun.query["nonce"]);
        assert_eq!(console.come_back(&begun, &provider.token(id).await, "").await.status(), 200, "{vendor}");

        let users = [console.events("mcp.tool_called").await, console.events("console.signed_in").await];
        assert_eq!(
            users.map(|rows| rows.last().unwrap()["user"].clone()),
            [(); 2].map(|()| json!(format!("{issuer}#u1")))
        );
    }
}

#[tokio::test]
async fn a_yes_runs_nothing_for_an_opaque_token_that_was_revoked_meanwhile() {
    let (provider, home) = (IdentityProvider::start().await, Home::with_only(&["ping"]).await);
    write(
        home.path().join("mortise.toml"),
        format!("{}{}\nintrospect = 'opaque'", provider.settings(), IdentityProvider::CLIENT),
    );
    home.write_grant("ping", "needs_approval = ['ping']");
    home.set("MORTISE_APPROVAL_TIMEOUT", "1h");
    let console = Console::over(home).await;
    let _page = console.get("/approvals/changes").send().await.unwrap();
    let token = provider.ask("opaque", json!({ "sub": "ada", "aud": IdentityProvider::RESOURCE })).await;
    for (is_revoked, expected) in [(false, r#""ok":true"#), (true, "access ended while the call waited")] {
        let ((_, reply), _) = tokio::join!(ping(&console.server, token.as_str().unwrap()), async {
            let id = approvals::waiting_id(&console).await;
            if is_revoked {
                provider.ask("revoke", token.clone()).await;
            }
            console.submit("/approvals", &[("question", &id), ("allow", "true")]).await
        });
        assert_contains!(reply, expected);
    }
}
