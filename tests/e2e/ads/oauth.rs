//! The OAuth grants that the host runs for a connection.

use std::time::Duration;

use futures::future::join_all;
use mortise_tests::{assert_contains, with_manifest};

use super::secrets::{assert_no_trace, verbose, verbose_log};
use super::*;

#[tokio::test]
async fn a_token_that_has_run_out_is_renewed_before_it_is_sent() {
    let ads = Ads::on(&["google"]).await;
    ads.fakes.intercept(|request, reply| match request.mentions("/token") {
        true => reply.edited(|body| body["expires_in"] = json!(0)),
        false => reply,
    });
    assert_eq!(cost(&ads.health("google").await), WEEK_COST);
    assert_eq!([ads.fakes.count("/token"), ads.fakes.count("googleAds:search")], [3, 3]);
}

#[tokio::test]
async fn a_rotated_refresh_token_is_saved_for_every_process_and_shown_to_none() {
    let ads = verbose(&["google"]).await;
    ads.fakes.rotate_refresh_tokens();
    let other = ads.home.serve().await;
    let clients = [ads.client.clone(), other.client(&ads.client.key)];
    let mut replies = Vec::new();
    ads.fakes.delay_replies_by(Duration::from_millis(50));
    // Each round, four different reports in two processes find the token dead at once.
    for (round, days) in [7, 30].into_iter().enumerate() {
        let calls = clients.iter().cycle().zip(&REPORTS[..4]);
        replies.extend(join_all(calls.map(|(client, tool)| client.call(tool, arguments("google", days)))).await);
        assert_eq!(ads.fakes.count("/token"), round + 1);
        ads.fakes.expire_access_tokens();
    }
    let logs = [verbose_log(&ads.server, &ads.client.key).await, verbose_log(&other, &ads.client.key).await];
    other.kill().await;

    // Changing a setting keeps the login, which by now is not the one that was typed.
    let update = ads.home.pipe(&["connect", "default", "google", "--update"], r#"{"api_version":"v25"}"#).await;
    assert_eq!(update.code, 0, "{update:#?}");
    let ads = ads.restart().await;
    replies.push(ads.health("google").await);
    assert!(replies.iter().all(|reply| !reply.is_error()), "{replies:#?}");
    assert_eq!((ads.fakes.count("/token"), ads.fakes.count("Fake-Rotated")), (3, 2));
    assert_no_trace(&ads, &replies, &logs).await;
}

#[tokio::test]
async fn a_token_endpoint_that_stumbles_is_no_reason_to_reconnect() {
    let ads = Ads::on(&["google"]).await;
    for (status, code) in [(503, "upstream"), (429, "rate_limited")] {
        let (error, _) = ads.failing("google", "/token", fakes::Reply::json(status, &json!({}))).await;
        assert_eq!(error["error"], code);
    }
    ads.fakes.intercept(|_, reply| reply);
    assert_eq!(cost(&ads.health("google").await), WEEK_COST);
}

/// Swaps in the same adapter with an edited description of its connection, and grants it.
async fn with_connection(ads: Ads, plugin: &str, edit: impl FnOnce(&mut Value)) -> Ads {
    let mut manifest = ads.home.json(&["plugin", "inspect", plugin, "--describe"]).await;
    // Its sign-in names fields that the edits take away.
    manifest["connection"]["signIn"] = Value::Null;
    edit(&mut manifest["connection"]);
    let file = ads.home.plugins().join(format!("{plugin}.wasm"));
    std::fs::write(&file, with_manifest(&file, &manifest)).unwrap();
    ads.home.run(&["plugin", "grant", plugin, "--yes"]).await;
    ads.restart().await
}

#[tokio::test]
async fn a_plugin_that_changes_to_client_credentials_needs_a_new_connect() {
    let ads = with_connection(Ads::on(&["meta"]).await, "meta", |connection| {
        connection["fields"] =
            json!([{ "name": "ad_account_id" }, { "name": "app" }, { "name": "access_token", "secret": true }]);
        connection["auth"] = json!([{
            "origins": ["https://graph.facebook.com"], "type": "oauth", "tokenUrl": "https://graph.facebook.com/oauth",
            "clientId": "app", "clientSecret": "access_token", "scope": "ads_read",
        }]);
    })
    .await;
    assert_eq!(ads.health("meta").await.error()["error"], "reconnect");
    let update = ads.home.pipe(&["connect", "default", "meta", "--update"], r#"{"app":"app"}"#).await;
    assert_contains!(update.stderr, "needs access_token");
    assert!(ads.fakes.requests().is_empty());

    // This endpoint takes the client's secret only in a header: `app:app-secret`.
    ads.fakes.intercept(|request, reply| match (&*request.path, request.header("authorization"), &*request.body) {
        ("/oauth", Some("Basic YXBwOmFwcC1zZWNyZXQ="), "grant_type=client_credentials&scope=ads_read") => {
            fakes::Reply::json(200, &json!({ "access_token": account().token }))
        }
        ("/oauth", ..) => fakes::Reply::json(401, &json!({})).with_header("www-authenticate", "Basic"),
        _ => reply,
    });
    ads.reconnect("meta", &json!({ "ad_account_id": account().id, "app": "app", "access_token": "app-secret" })).await;
    assert_eq!(cost(&ads.health("meta").await), WEEK_COST);
}

#[tokio::test]
async fn an_update_never_turns_a_stored_secret_into_a_setting() {
    let unveil = |connection: &mut Value| connection["fields"][1]["secret"] = json!(false);
    let ads = with_connection(Ads::on(&["meta"]).await, "meta", unveil).await;
    assert_contains!(
        ads.home.pipe(&["connect", "default", "meta", "--update"], "{}").await.stderr,
        "needs access_token"
    );
}
