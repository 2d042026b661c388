//! What is particular to TikTok.

use mortise_tests::assert_contains;
use mortise_tests::fakes::tiktok_failure;

use super::*;

const REPORT: &str = "report/integrated";

#[tokio::test]
async fn a_failure_under_http_200_is_never_an_empty_report() {
    let ads = Ads::on(&["tiktok"]).await;
    for (code, expected, expected_attempts) in [
        (40100, json!(["rate_limited", 300]), 4),
        (40105, json!(["reconnect", null]), 1),
        (40001, json!(["upstream", null]), 1),
        (40002, json!(["upstream", null]), 1),
        (20001, json!(["upstream", null]), 4),
        (0, json!(["upstream", null]), 4),
    ] {
        let (error, attempts) = ads.failing("tiktok", REPORT, tiktok_failure(code, "Refused")).await;
        assert_eq!((pick(&error, &["error", "retryAfterSeconds"]), attempts), (expected, expected_attempts), "{error}");
    }
    ads.fakes.fail(REPORT, 1, tiktok_failure(50002, "System error"));
    assert_eq!(cost(&ads.health("tiktok").await), WEEK_COST);
}

#[tokio::test]
async fn a_deleted_campaign_that_spent_is_in_the_totals() {
    let mut account = account();
    account.campaigns.retain(|campaign| campaign.deleted);
    let ads = Ads::with(&["tiktok"], &[account]).await;
    // Three of its days at 12.34 fall in the week.
    assert_eq!(cost(&ads.health("tiktok").await), 37.02);
}

#[tokio::test]
async fn search_terms_without_conversions_are_unsupported_and_never_waste() {
    let ads = Ads::on(&["tiktok"]).await;
    let waste = || ads.client.call("get_search_term_waste", arguments("tiktok", 7));
    ads.fakes.fail("search_terms", 1, tiktok_failure(40002, "Invalid metric for this dimension"));
    assert_eq!(pick(&waste().await.error(), &["error", "platform"]), json!(["unsupported_platform", "tiktok"]));

    ads.fakes.intercept(|request, reply| match request.mentions("search_terms") {
        true => reply.edited(|body| body["data"]["list"][0]["metrics"]["conversion"] = json!("-")),
        false => reply,
    });
    waste().await;
    assert_eq!(ads.outcomes().await, ["unsupported_platform"; 2]);
}

#[tokio::test]
async fn a_report_that_tiktok_cut_says_so() {
    let ads = Ads::on(&["tiktok"]).await;
    assert_eq!(ads.data(HEALTH, "tiktok", 30).await["notes"], json!([]));
    ads.fakes.intercept(|_, reply| reply.with_header("x-tt-ads-throttle", "Only the first 20000 ads are returned"));
    assert_contains!(ads.data(HEALTH, "tiktok", 7).await["notes"], "Incomplete");
}
