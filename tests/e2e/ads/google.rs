//! What is particular to Google Ads.

use mortise_tests::assert_contains;
use mortise_tests::fakes::{Day, Item, google_failure};

use super::*;

const SEARCH: &str = "googleAds:search";

#[tokio::test]
async fn an_unscored_keyword_is_unrated_and_no_zero() {
    let keyword = |name, label| Item { campaign: 11, name, label, daily: Day::new([100, 100, 1, 0, 0]) };
    let keywords = vec![keyword("scored", Some("8")), keyword("unscored", None)];
    let ads = Ads::with(&["google"], &[Account { keywords, ..account() }]).await;
    let totals = async |days| {
        pick(&ads.data("get_quality_score", "google", days).await["totals"], &["weightedScore", "low", "unrated"])
    };
    assert_eq!(totals(7).await, json!([8.0, 0, 1]));

    ads.fakes.intercept(|request, reply| match request.mentions("keyword_view") {
        true => {
            reply.edited(|body| body["results"][1]["adGroupCriterion"]["qualityInfo"] = json!({ "qualityScore": 0 }))
        }
        false => reply,
    });
    assert_eq!(totals(30).await, json!([8.0, 0, 1]));
}

#[tokio::test]
async fn the_manager_id_is_each_tenants_own_and_a_wrong_one_is_named() {
    let managed = |id, manager: &str| Account { manager: Some(manager.into()), ..Account::new(id) };
    let accounts = [managed("1111111111", "9999999991"), managed("2222222222", "9999999992")];
    let ads = Ads::with(&["google"], &accounts).await;
    let second = ads.tenant("second", "google", &accounts[1].connection("google")).await;
    let mistaken = ads.tenant("mistaken", "google", &managed("2222222222", "9999999991").connection("google")).await;
    assert_eq!(cost(&ads.health("google").await), WEEK_COST);
    assert_eq!(cost(&health(&second, "google").await), WEEK_COST);
    assert_contains!(
        health(&mistaken, "google").await.error()["message"],
        "login-customer-id 9999999991",
        "login_customer_id"
    );
}

#[tokio::test]
async fn a_retired_version_is_named_and_not_tried_again() {
    let ads = Ads::on(&[]).await;
    let mut fields = account().connection("google");
    fields["api_version"] = json!("v20");
    ads.home.connect("default", "google", &fields).await;
    assert_contains!(ads.health("google").await.error()["message"], "UNSUPPORTED_VERSION", "v20", "api_version");
    assert_eq!(ads.fakes.count(SEARCH), 1);
}

#[tokio::test]
async fn a_dead_refresh_token_gets_one_attempt_and_touches_no_other_tenant() {
    let ads = Ads::on(&["google"]).await;
    let dead = Account { token: "long since revoked".into(), ..account() };
    let error = health(&ads.tenant("lapsed", "google", &dead.connection("google")).await, "google").await.error();
    assert_eq!(error["error"], "reconnect");
    assert_contains!(error["message"], "mortise connect");
    assert_eq!(ads.fakes.requests().len(), 1);
    assert_eq!(cost(&ads.health("google").await), WEEK_COST);
}

#[tokio::test]
async fn an_access_token_is_reused_until_google_refuses_it_and_then_renewed_once() {
    let ads = Ads::on(&["google"]).await;
    ads.data(HEALTH, "google", 30).await;
    ads.data("get_weekly_anomaly", "google", 30).await;
    assert_eq!(ads.fakes.count("/token"), 1);
    ads.fakes.expire_access_tokens();
    ads.data(HEALTH, "google", 90).await;
    assert_eq!(ads.fakes.count("/token"), 2);

    let (error, attempts) =
        ads.failing("google", SEARCH, google_failure(401, "authenticationError", "OAUTH_TOKEN_REVOKED")).await;
    assert_eq!((&error["error"], attempts), (&json!("reconnect"), 2));
}

#[tokio::test]
async fn each_error_says_what_to_do_and_only_a_passing_one_is_tried_again() {
    let ads = Ads::on(&["google"]).await;
    let page = |status| fakes::Reply { status, headers: vec![], body: "<html>Sorry</html>".into() };
    let manager = json!({ "results": [{ "customer": { "currencyCode": "EUR", "timeZone": "UTC", "manager": true } }] });
    for (failure, hint, expected_attempts) in [
        (google_failure(403, "authorizationError", "CUSTOMER_NOT_ENABLED"), "closed", 1),
        (google_failure(403, "authorizationError", "CLOUD_PROJECT_NOT_APPROVED_FOR_PRODUCTION"), "test accounts", 1),
        (google_failure(400, "requestError", "INVALID_CUSTOMER_ID"), "customer_id", 1),
        (fakes::Reply::json(200, &manager), "manager account", 1),
        (page(404), "api_version", 1),
        (page(200), "not the JSON expected", 4),
        (google_failure(503, "internalError", "TRANSIENT_ERROR"), "TRANSIENT_ERROR", 4),
    ] {
        let (error, attempts) = ads.failing("google", SEARCH, failure).await;
        assert_eq!((&error["error"], attempts), (&json!("upstream"), expected_attempts), "{error}");
        assert_contains!(error["message"], hint);
    }
    ads.fakes.fail(SEARCH, 2, page(502));
    assert_eq!(cost(&ads.health("google").await), WEEK_COST);
}

#[tokio::test]
async fn a_long_quota_delay_goes_to_the_caller_and_a_short_one_is_waited_out() {
    let ads = Ads::on(&["google"]).await;
    let quota = |delay: &str| {
        let details = json!({ "quotaErrorDetails": { "retryDelay": delay } });
        google_failure(429, "quotaError", "RESOURCE_EXHAUSTED")
            .edited(|body| body["error"]["details"][0]["errors"][0]["details"] = details)
    };
    let (error, attempts) = ads.failing("google", SEARCH, quota("7199.5s")).await;
    assert_eq!((pick(&error, &["error", "retryAfterSeconds"]), attempts), (json!(["rate_limited", 7200]), 1));
    ads.fakes.fail(SEARCH, 1, quota("0.1s"));
    assert_eq!(cost(&ads.health("google").await), WEEK_COST);
}

#[tokio::test]
async fn a_later_page_that_fails_gives_no_partial_report_and_an_expired_one_restarts_once() {
    let ads = Ads::on(&["google"]).await;
    ads.fakes.limit_pages_to(20);
    let expired = google_failure(400, "requestError", "EXPIRED_PAGE_TOKEN");
    assert_eq!(ads.failing("google", "pageToken", google_failure(400, "queryError", "QUERY_ERROR")).await.1, 1);
    assert_eq!(ads.failing("google", "pageToken", expired.clone()).await.1, 2);
    ads.fakes.fail("pageToken", 1, expired);
    assert_eq!(cost(&ads.health("google").await), WEEK_COST);
}
