use std::process::Stdio;

use mortise_tests::{Home, Server, assert_contains, eventually, http, node, root};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::{Events, clients, current, message};

/// A host with the tenant `acme`, which trusts a real OpenID provider.
struct Trusting {
    home: Home,
    server: Server,
    issuer: String,
    _provider: Child,
}

impl Trusting {
    async fn start(tools_claim: &str) -> Self {
        let mut provider = Command::new(node());
        provider
            .arg(root().join("tests/clients/issuer.mjs"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut provider = provider.kill_on_drop(true).spawn().unwrap();
        let mut lines = BufReader::new(provider.stdout.take().unwrap()).lines();
        let issuer = loop {
            if let Some(url) = lines.next_line().await.unwrap().unwrap().strip_prefix("issuer ") {
                break url.to_owned();
            }
        };
        // The provider prints notices, and would die of a closed pipe.
        tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });

        let home = Home::with_only(&["ping"]).await;
        home.run(&["tenant", "add", "acme"]).await;
        // The settings must name the port. On an address of its own, no other test can take it meanwhile.
        let address = std::net::TcpListener::bind("127.0.0.5:0").unwrap().local_addr().unwrap().to_string();
        let oauth = format!(
            "issuer = '{issuer}'\nresource = 'http://{address}/mcp'\nscopes = ['mcp']\ntenant_claim = 'org'\n{tools_claim}"
        );
        std::fs::write(home.path().join("mortise.toml"), format!("[oauth]\n{oauth}\ntenants.org-acme = 'acme'"))
            .unwrap();
        Self {
            server: Server::start(home.command(&["serve", "--listen", &address])).await,
            home,
            issuer,
            _provider: provider,
        }
    }

    /// A sound token, but for these changes.
    async fn token(&self, header: Value, changes: Value) -> String {
        let audience = format!("{}/mcp", self.server.origin);
        let mut claims = json!({ "iss": self.issuer, "aud": audience, "sub": "u1", "org": "org-acme", "scope": "openid mcp", "exp": now() + 600 });
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        let minted = http().post(format!("{}/mint", self.issuer)).json(&json!({ "header": header, "claims": claims }));
        minted.send().await.unwrap().text().await.unwrap()
    }

    /// The status, and the challenge with the body.
    async fn ping(&self, token: &str) -> (u16, String) {
        let request = http()
            .post(format!("{}/mcp", self.server.origin))
            .bearer_auth(token)
            .header("content-type", "application/json");
        let response = request.body(message("tools/call", json!({ "name": "ping" }))).send().await.unwrap();
        let challenge =
            response.headers().get("www-authenticate").map_or("", |value| value.to_str().unwrap()).to_owned();
        (response.status().as_u16(), challenge + &response.text().await.unwrap())
    }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

#[tokio::test]
async fn the_official_client_discovers_signs_in_and_calls() {
    let Trusting { home, server, _provider, .. } = Trusting::start("").await;
    let pong = clients::run(&home, node(), &["sign-in.mjs", &format!("{}/mcp", server.origin)]).await;
    assert_eq!(pong["tenantId"], "acme");
    assert_eq!(home.audit().await[0]["keyId"], "oauth:acme");
    assert_eq!(server.client(&home.key("default").await).call("ping", json!({})).await.value()["tenantId"], "default");
}

#[tokio::test]
async fn only_a_sound_token_for_this_host_is_taken() {
    let host = Trusting::start("").await;
    let sound = host.token(json!({}), json!({})).await;
    assert_eq!(host.ping(&sound).await.0, 200);
    let refused = [
        (json!({ "exp": now() - 1 }), 401, "expired"),
        (json!({ "exp": null }), 401, "no `exp`"),
        (json!({ "nbf": now() + 300 }), 401, "not valid yet"),
        (json!({ "aud": "https://other.example/mcp" }), 401, "another audience"),
        (json!({ "aud": null }), 401, "no `aud`"),
        (json!({ "iss": "https://other.example" }), 401, "another issuer"),
        (json!({ "scope": "openid" }), 403, r#"error="insufficient_scope""#),
        (json!({ "org": "acme" }), 403, "`org` claim"),
        (json!({ "org": null }), 403, "`org` claim"),
    ];
    for (changes, status, cause) in refused {
        let refusal = host.ping(&host.token(json!({}), changes.clone()).await).await;
        assert!(refusal.0 == status && refusal.1.contains(cause), "{changes}: {refusal:?}");
    }
    let unsigned = host.token(json!({ "alg": "none" }), json!({})).await;
    let unsigned = &unsigned[..=unsigned.rfind('.').unwrap()];
    let other_claims = host.token(json!({}), json!({ "sub": "u2" })).await;
    let forged = format!("{}.{}", other_claims.rsplit_once('.').unwrap().0, sound.rsplit_once('.').unwrap().1);
    for token in [unsigned, &forged, &host.token(json!({ "alg": "HS256" }), json!({})).await, "opaque"] {
        let (status, text) = host.ping(token).await;
        assert_eq!(status, 401, "{token}");
        assert_contains!(text, r#"error="invalid_token""#, "/.well-known/oauth-protected-resource/mcp");
    }
    assert_eq!(host.home.audit().await.len(), 1);
    assert!(!(json!(host.home.whole_audit().await).to_string() + &host.server.log()).contains("eyJ"));
}

#[tokio::test]
async fn a_rotated_key_is_picked_up_and_the_old_one_dropped() {
    let host = Trusting::start("").await;
    let old = host.token(json!({}), json!({})).await;
    assert_eq!(host.ping(&old).await.0, 200);
    http().post(format!("{}/rotate", host.issuer)).send().await.unwrap();
    let new = host.token(json!({}), json!({})).await;
    eventually("the new key is taken", async || host.ping(&new).await.0 == 200).await;
    assert_eq!(host.ping(&old).await.0, 401);
}

#[tokio::test]
async fn a_claim_scopes_the_tools_and_expiry_ends_a_stream() {
    let host = Trusting::start("tools_claim = 'tools'").await;
    for (tools, expected) in
        [(json!(["pi*"]), &["ping"][..]), (json!("get_* ping"), &["ping"]), (json!("get_*"), &[]), (Value::Null, &[])]
    {
        assert_eq!(host.server.client(&host.token(json!({}), json!({ "tools": tools })).await).tools().await, expected);
    }
    let client = host.server.client(&host.token(json!({}), json!({ "exp": now() + 6 })).await);
    let mut events = Events::open(current(
        &client,
        "subscriptions/listen",
        json!({ "notifications": { "toolsListChanged": true } }),
    ))
    .await;
    assert!(events.next().await.is_some() && events.next().await.is_none());
}
