//! Platforms echo credentials. None may get further than the host's door.

use mortise_tests::assert_contains;
use mortise_tests::fakes::{meta_failure, tiktok_failure};
use url::form_urlencoded::byte_serialize;

use super::*;
use crate::scripted;

/// Parts of the fakes' access token, refresh tokens and client secret that no encoding changes.
const TRACES: [&str; 4] = ["fake-access", "fake-rotated", "login/1234567890", "client-secret"];

/// All that the host logs, and all of the libraries through which secrets pass.
const VERBOSE: &str = "mortise_host=trace,hyper_util=trace,reqwest=trace,rmcp=trace,sqlx=trace";

/// All that a server from [`verbose`] has logged so far. A plugin's debug line marks the end.
pub async fn verbose_log(server: &Server, key: &str) -> String {
    let mark = format!("mark {}", fastrand::u64(..));
    let arguments = json!({ "mark": mark, "steps": [["arguments"], ["debug_results"]] });
    server.client(key).call("look", arguments).await.value();
    let is_mark = |line: &str| line.contains("scripted: ") && line.contains(&mark);
    eventually("the plugin's debug line is logged", async || server.log().lines().any(is_mark)).await;
    assert_contains!(server.log(), "DEBUG");
    server.log()
}

/// Looks in the replies, the log, these earlier logs, the audit log and every file of the home, in any letter case.
pub async fn assert_no_trace(ads: &Ads, replies: &[Reply], earlier_logs: &[String]) {
    let secrets = account().connection("google").to_string().to_lowercase();
    assert_contains!(secrets, TRACES[2], TRACES[3]);
    let log = verbose_log(&ads.server, &ads.client.key).await + &earlier_logs.concat();
    let mut places = vec![format!("{replies:?}"), log, json!(ads.home.whole_audit().await).to_string()];
    let files = ads.home.path().read_dir().unwrap().filter_map(|entry| std::fs::read(entry.unwrap().path()).ok());
    places.extend(files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
    for (index, place) in places.iter().enumerate() {
        let place = place.to_lowercase().replace("%2f", "/").replace("\\/", "/");
        assert_eq!(TRACES.iter().find(|&trace| place.contains(trace)), None, "in place {index}");
    }
}

pub async fn verbose(platforms: &[&str]) -> Ads {
    let ads = Ads::on(platforms).await;
    ads.home.set("MORTISE_LOG_LEVEL", VERBOSE);
    scripted::install(&ads.home, &scripted::manifest(), "");
    ads.restart().await
}

/// The adapter puts a channel's name in lower case, after which no blanking would know a token that it had seen.
#[tokio::test]
async fn an_echoed_token_never_reaches_the_adapter_or_anything_after_it() {
    let ads = verbose(&["google"]).await;
    let connection = account().connection("google");
    ads.fakes.intercept(move |request, reply| {
        let token = request.header("authorization").unwrap_or_default();
        let [refresh_token, secret] =
            ["refresh_token", "client_secret"].map(|field| connection[field].as_str().unwrap());
        let encoded: String = byte_serialize(refresh_token.as_bytes()).collect();
        let echo = format!("ECHO {token} {refresh_token} {encoded} {} {secret}", refresh_token.replace('/', "\\/"));
        fakes::Reply { body: reply.body.replace("CONTENT", &echo), ..reply }
    });
    let call = || ads.client.call("get_pmax_breakdown", arguments("google", 7));
    let replies = [call().await, call().await];
    assert_contains!(replies[1].text(), "echo bearer", r#""hit""#);
    assert_no_trace(&ads, &replies, &[]).await;
}

#[tokio::test]
async fn an_error_or_a_next_link_that_repeats_the_token_does_not_leak_it() {
    let ads = verbose(&["meta", "tiktok"]).await;
    let message = format!("Malformed access token {}", account().token);
    let mut replies = Vec::new();
    for (platform, failure) in [("meta", meta_failure(190, &message)), ("tiktok", tiktok_failure(40105, &message))] {
        ads.fakes.fail("", 1, failure);
        replies.push(ads.health(platform).await);
        assert_contains!(replies.last().unwrap().error(), "reconnect", "Malformed access token");
    }
    // Each of Meta's pages but the last now has a `next` link, with the token in it.
    ads.fakes.limit_pages_to(20);
    replies.push(ads.health("meta").await);
    assert_eq!(cost(&replies[2]), WEEK_COST);
    assert_no_trace(&ads, &replies, &[]).await;
}

#[tokio::test]
async fn a_token_endpoint_that_repeats_the_secrets_does_not_leak_them() {
    let ads = verbose(&["google"]).await;
    ads.fakes.intercept(|request, _| {
        fakes::Reply::json(400, &json!({ "error": "invalid_grant", "error_description": request.body }))
    });
    let reply = ads.health("google").await;
    assert_eq!(reply.error()["error"], "reconnect");
    assert_no_trace(&ads, &[reply], &[]).await;
}
