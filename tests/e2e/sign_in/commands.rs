//! `connect --browser` with a manifest's flow, and the tokens that it leaves.

use super::*;

const CONNECT: [&str; 3] = ["connect", "default", "scripted"];

#[tokio::test]
async fn a_sign_in_that_goes_wrong_stores_nothing() {
    let company = Company::with_plugin("").await;
    let start = async |input: &str| SigningIn::start(&company.home, &CONNECT, input).await;
    assert_contains!(start("").await.end().await.1, "needs an OAuth client", "/callback");

    let mut unwilling = Browser::of("ada");
    unwilling.denies = true;
    assert_contains!(start(APP).await.finish(&mut unwilling).await.1, "nothing was stored", "access was denied");
    let wrong = start(&APP.replace("apps", "wrong")).await.finish(&mut Browser::of("ada")).await.1;
    assert!(wrong.contains("invalid_client") && !wrong.contains("wrong-secret"), "{wrong}");
    company.switch("outage").await;
    assert_contains!(start(APP).await.finish(&mut Browser::of("ada")).await.1, "nothing was stored", "503");
    company.switch("outage").await;
    assert!(!start(APP).await.interrupt().await.0);
    company.assert_nothing_is_stored();
    assert_eq!(company.rows("oauth_clients"), "0");

    // An answer with another state neither ends the sign-in nor spoils it.
    let (waiting, mut browser) = (start(APP).await, Browser::of("ada"));
    browser.stops_before = Some("/callback");
    let back = browser.open(waiting.url.as_ref().unwrap()).await.url.to_string();
    assert_eq!(browser.open(&back.replace("state=", "state=x")).await.status, 400);
    assert_eq!(browser.open(&back).await.status, 200);
    assert!(waiting.end().await.0);
    assert_eq!(company.home.call("look", company.whoami(), &[]).await["results"][0], "ada");

    // The kept client is not offered to a version that names another token endpoint.
    let mut moved = company.manifest();
    moved["connection"]["signIn"]["tokenUrl"] = format!("{}/other", company.provider.origin).into();
    company.install(&moved, "");
    assert_contains!(start("").await.end().await.1, "needs an OAuth client");
}

#[tokio::test]
async fn two_replicas_renew_a_token_once_and_an_update_keeps_it_renewable() {
    let company = Company::with_plugin("").await;
    company.sign_in(&CONNECT, APP, "ada").await;
    let (home, key) = (&company.home, company.home.key("default").await);
    let replicas = [home.serve().await, home.serve().await];
    let clients = replicas.each_ref().map(|replica| replica.client(&key));
    let all_are_ada = async || {
        let calls = clients.iter().cycle().take(8).map(|client| client.call("look", company.whoami()));
        for reply in futures::future::join_all(calls).await {
            assert_eq!(reply.value()["results"][0], "ada");
        }
    };
    all_are_ada().await;
    for renewals in 1..=2 {
        company.switch("withdraw").await;
        all_are_ada().await;
        let counted = || company.provider.log().matches("granted refresh_token").count();
        eventually("the provider's log has the renewal", async || counted() >= renewals).await;
        assert_eq!(counted(), renewals);
    }

    company.switch("withdraw").await;
    let updated = home.pipe(&["connect", "default", "scripted", "--update"], r#"{"note": "another-secret"}"#).await;
    assert_eq!(updated.code, 0, "{updated:?}");
    company.switch("withdraw").await;
    company.switch("outage").await;
    assert_eq!(home.call("look", company.whoami(), &[]).await["error"], "upstream");
    company.switch("outage").await;
    assert_eq!(home.call("look", company.whoami(), &[]).await["results"][0], "ada");
}
