//! A plugin cannot shape a request so that a secret comes back to it, or goes elsewhere.

use mortise_tests::{Client, Server, assert_contains};

use super::*;
use crate::scripted::{OTHER_ORIGIN, results, take_steps, url};

async fn connected() -> (Home, Service, Server, Client) {
    let (home, service) = home_with_token().await;
    store(&home, &[], &fields("a", "a")).await;
    home.set("MORTISE_LOG_LEVEL", "debug");
    let server = home.serve().await;
    let client = server.client(&home.key("default").await);
    (home, service, server, client)
}

#[tokio::test]
async fn the_token_goes_only_to_its_origin_and_no_echo_of_it_reaches_the_plugin() {
    let (_home, service, server, client) = connected().await;
    let urls =
        [url("echo"), url("echo-in-header"), format!("{OTHER_ORIGIN}/echo"), format!("{OTHER_ORIGIN}/token-for-a")];
    let steps = Vec::from_iter(urls.iter().map(|url| json!(["send", "GET", url])).chain([json!(["debug_results"])]));
    assert_eq!(results(&client, "look", steps.into()).await, json!(["REDACTED", "REDACTED", "", "REDACTED"]));
    let sent = Vec::from_iter(service.requests("echo").iter().map(|headers| headers.contains_key("x-token")));
    assert_eq!(sent, [true, false]);

    server.wait_for_log(r#"["REDACTED","REDACTED","","REDACTED"]"#).await;
    assert!(!server.log().contains("token-for-a"));
    assert_eq!(results(&client, "look", json!([["settings"]])).await, json!([{ "account": "a" }]));
}

#[tokio::test]
async fn headers_that_would_hide_an_echo_from_the_host_are_not_sent() {
    let (_home, service, _server, client) = connected().await;
    for (name, is_sent) in
        [("x-own", true), ("range", false), ("accept-encoding", false), ("host", false), ("x-token", false)]
    {
        results(&client, "look", json!([["send", "GET", url(name), name, "chosen"]])).await;
        assert_eq!(service.requests(name)[0].get_all(name).iter().any(|value| value == "chosen"), is_sent, "{name}");
    }
    assert_contains!(
        take_steps(&client, "look", json!([["send", "GET", url("compressed")]])).await.error(),
        "compressed"
    );
}

#[tokio::test]
async fn a_method_that_echoes_or_tunnels_and_a_url_with_a_user_are_refused() {
    let (_home, service, _server, client) = connected().await;
    for (method, url) in
        [("TRACE", url("page")), ("CONNECT", url("page")), ("GET", url("page").replace("//", "//me:pw@"))]
    {
        let error = take_steps(&client, "look", json!([["send", method, url]])).await.error();
        assert_eq!(error["error"], "invalid_request", "{method} {url}");
    }
    assert!(service.requests("page").is_empty());
    assert_eq!(results(&client, "look", json!([["send", "PUT", url("page")]])).await, json!(["page"]));
}
