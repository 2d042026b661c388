//! Failures of a moment, in the transport, the status or the body. The adapters' unit tests have each error code.

use futures::future::join_all;
use mortise_tests::assert_contains;
use mortise_tests::fakes::{google_failure, meta_failure, tiktok_failure};

use super::*;

/// Fails one request for a report's days in each of these ways in turn. Every report must come out whole.
async fn assert_each_is_retried(platform: &str, request: &'static str, own_failures: Vec<fakes::Reply>) {
    let ads = Ads::on(&[platform]).await;
    let common = [
        fakes::Reply::text(fakes::Reply::BROKEN_CONNECTION, ""),
        fakes::Reply::text(408, ""),
        fakes::Reply::text(502, "<html>Bad gateway</html>"),
        fakes::Reply::text(429, "").with_header("retry-after", 0),
        fakes::Reply::text(200, ""),
        fakes::Reply::text(200, r#"{"code": 0, "data": [{"spend": "1"#),
    ];
    for (failure, spaces) in common.into_iter().chain(own_failures).zip(1..) {
        let before = ads.fakes.count(request);
        ads.fakes.fail(request, 1, failure.clone());
        // A blank filter is none, and one of another length keeps the report out of the cache.
        let question = json!({ "platform": platform, "dateRange": "last_7_days", "campaign": " ".repeat(spaces) });
        let reply = ads.client.call(HEALTH, question).await;
        assert_eq!((cost(&reply), ads.fakes.count(request) - before), (json!(WEEK_COST), 2), "{failure:?}");
    }
    let (error, attempts) =
        ads.failing(platform, request, fakes::Reply::text(503, "").with_header("retry-after", 120)).await;
    assert_eq!((pick(&error, &["error", "retryAfterSeconds"]), attempts), (json!(["rate_limited", 120]), 1));
}

#[tokio::test]
async fn what_a_short_wait_cures_is_retried_within_the_call() {
    let google = vec![
        google_failure(200, "internalError", "INTERNAL_ERROR"),
        google_failure(400, "databaseError", "CONCURRENT_MODIFICATION"),
        google_failure(429, "quotaError", "RESOURCE_TEMPORARILY_EXHAUSTED"),
    ];
    let meta = vec![
        fakes::Reply { status: 200, ..meta_failure(2, "Service temporarily unavailable") },
        meta_failure(17, "User request limit reached")
            .with_header("x-ad-account-usage", json!({ "reset_time_duration": 1 })),
    ];
    let tiktok =
        vec![tiktok_failure(40100, "App reaches the QPS limit 10, current QPS is 11."), tiktok_failure(0, "OK")];
    join_all([
        assert_each_is_retried("google", "segments.date,", google),
        assert_each_is_retried("meta", "/insights", meta),
        assert_each_is_retried("tiktok", "report/integrated", tiktok),
    ])
    .await;
}

#[tokio::test]
async fn a_token_endpoint_that_stumbles_once_is_asked_again() {
    let ads = Ads::on(&["google"]).await;
    ads.fakes.fail("/token", 1, fakes::Reply::text(503, ""));
    assert_eq!((cost(&ads.health("google").await), ads.fakes.count("/token")), (json!(WEEK_COST), 2));
}

#[tokio::test]
async fn two_step_verification_is_named_and_needs_no_new_token() {
    let ads = Ads::on(&["google"]).await;
    let failure = google_failure(401, "authenticationError", "TWO_STEP_VERIFICATION_NOT_ENROLLED");
    let (error, _) = ads.failing("google", "googleAds:search", failure).await;
    assert_contains!(error, "upstream", "2-Step Verification", "https://www.google.com/landing/2step");
    assert!(!error.to_string().contains("refresh token"), "{error}");
}
