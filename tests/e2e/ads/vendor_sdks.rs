//! The adapters and the fakes are written from the same reading of the platforms, so both are checked against the
//! vendors' own SDKs, by `tests/vendor_sdks`.

use std::collections::BTreeSet;
use std::process::Command;

use mortise_tests::fakes::{Day, Item, google_failure, meta_failure, tiktok_failure};
use mortise_tests::{assert_contains, python, root};

use super::*;

/// An account that takes the adapters and the fakes down every path that they have.
fn varied_account() -> Account {
    let mut account = Account { sees_competitors: true, generated_terms: 2, ..account() };
    let [brand, generic, prospecting, retired, catalogue] = &mut account.campaigns[..] else { unreachable!() };
    (brand.budget_changed_days_ago, brand.meta_result, brand.second_budget) = (Some(0), "mixed", Some(2000));
    (generic.budget_changed_days_ago, generic.second_budget) = (Some(1), Some(50_000));
    (brand.paused_days_ago, generic.paused_days_ago) = (Some(2), Some(2));
    (prospecting.kind, prospecting.for_reach) = ("DEMAND_GEN", true);
    (retired.deleted, retired.ended_days_ago) = (false, Some(5));
    catalogue.meta_result = "actions:offsite_conversion.custom.55";
    let item =
        |campaign, name, label| Item { campaign, name, label: Some(label), daily: Day::new([100, 9, 1, 1, 500]) };
    account.channels.push(item(15, "SEARCH", "feed"));
    account.asset_groups.push(item(15, "Knives", "DISAPPROVED"));
    account.gmv_max.push(item(71, "Shop", "LIVE"));
    account
}

/// What the adapter asks and the fake answers over every report, and when the platform fails.
async fn exchanges(ads: &Ads, platform: &str) -> Vec<Value> {
    ads.fakes.record();
    ads.fakes.limit_pages_to(40);
    for (tool, _) in support::pairs(true).filter(|&(_, served)| served == platform) {
        ads.data(tool, platform, 7).await;
    }
    ads.client.call("get_weekly_anomaly", json!({ "platform": platform, "day": account().days_ago(1) })).await.value();
    let failure = match platform {
        "google" => google_failure(401, "authenticationError", "TWO_STEP_VERIFICATION_NOT_ENROLLED"),
        "meta" => meta_failure(80000, "There have been too many calls"),
        _ => tiktok_failure(40100, "App reaches the QPM limit"),
    };
    let report = || ads.client.call(HEALTH, arguments(platform, 30));
    if platform == "meta" {
        ads.fakes.limit_insights_to(0, 15);
        ads.client.call("get_quality_score", arguments(platform, 30)).await.error();
        ads.client
            .call("get_budget_optimizer", json!({ "platform": platform, "from": account().days_ago(1) }))
            .await
            .value();
    }
    ads.fakes.fail("1234567890", usize::MAX, failure);
    report().await.error();
    ads.fakes.intercept(|_, reply| reply);
    // The token endpoint is plain OAuth, and no part of the SDK.
    ads.fakes.exchanges().into_iter().filter(|exchange| exchange["path"] != "/token").collect()
}

fn source(platform: &str) -> Vec<String> {
    let files = root().join("plugins/ads").join(platform).join("src").read_dir().unwrap();
    files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect()
}

/// Each case's problems.
fn check(home: &Home, cases: &[Value]) -> Vec<Vec<String>> {
    mortise_tests::write(home.beside("cases.json"), json!(cases).to_string());
    let mut checker = Command::new(python());
    checker.args(["-B", "-m", "vendor_sdks"]).current_dir(root().join("tests"));
    let output = checker.stdin(std::fs::File::open(home.beside("cases.json")).unwrap()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Checks a platform, and then that the check notices each of the `mistakes`: a part of the case, and a text in it with
/// what to replace that by.
async fn assert_it_matches_the_sdk(platform: &str, requests: &[&str], mistakes: &[[&str; 3]]) {
    let ads = Ads::with(&[platform], &[varied_account()]).await;
    let case =
        json!({ "platform": platform, "exchanges": exchanges(&ads, platform).await, "source": source(platform) });
    requests.iter().for_each(|request| assert_contains!(case["exchanges"], request));

    let mut cases = vec![case.clone()];
    for [part, right, wrong] in mistakes {
        let mut case = case.clone();
        let spoil = |value: &Value| serde_json::from_str::<Value>(&value.to_string().replace(right, wrong)).unwrap();
        if *part == "source" {
            (case["source"], case["exchanges"]) = (spoil(&case["source"]), json!([]));
        } else {
            let exchanges = case["exchanges"].as_array().unwrap();
            let mut exchange = exchanges.iter().find(|one| one[part].to_string().contains(right)).expect(right).clone();
            exchange[part] = spoil(&exchange[part]);
            (case["source"], case["exchanges"]) = (json!([]), json!([exchange]));
        }
        cases.push(case);
    }
    let problems = check(&ads.home, &cases);
    assert_eq!(problems[0], [""; 0]);
    let unnoticed = BTreeSet::from_iter(mistakes.iter().zip(&problems[1..]).filter(|(_, found)| found.is_empty()));
    assert!(unnoticed.is_empty(), "{unnoticed:?}");
}

#[tokio::test]
async fn google() {
    let requests = [
        "FROM customer",
        "FROM campaign",
        "FROM search_term_view",
        "FROM campaign_search_term_view",
        "FROM keyword_view",
        "FROM asset_group",
        "FROM change_event",
        "FROM currency_constant",
        "auctionInsightDomain",
        "pageToken",
    ];
    let mistakes = [
        ["body", "metrics.clicks", "metrics.video_views"],
        ["body", "PERFORMANCE_MAX", "PMAX"],
        ["body", "pageToken", "nextPage"],
        ["reply", "costMicros", "cost_micros"],
        ["reply", "BUDGET_CONSTRAINED", "BUDGET_LIMITED"],
        ["reply", "authenticationError", "quotaError"],
        ["source", "HAS_ASSET_GROUPS_DISAPPROVED", "ASSET_GROUPS_DISAPPROVED"],
        ["source", "ad_using_product_data: bool", "uses_product_data: bool"],
    ];
    assert_it_matches_the_sdk("google", &requests, &mistakes).await;
}

#[tokio::test]
async fn meta() {
    let requests = [
        "/campaigns",
        "/adsets",
        "/insights",
        "update_ad_set_budget",
        "/minimum_budgets",
        "campaign.id",
        "report_run_id",
        "Job Completed",
        "Job Failed",
    ];
    let mistakes = [
        ["query", "inline_link_clicks", "link_clicks"],
        ["query", "time_increment", "time_step"],
        ["query", "ARCHIVED", "REMOVED"],
        ["query", "BUDGET", "BUDGETS"],
        ["path", "minimum_budgets", "min_budgets"],
        ["reply", "action_type", "type"],
        ["reply", "LINK_CLICKS", "LINK_CLICK"],
        ["reply", "report_run_id", "run"],
        ["source", "OUTCOME_APP_PROMOTION", "OUTCOME_APPS"],
        ["source", "daily_min_spend_target: Number", "min_spend: Number"],
    ];
    assert_it_matches_the_sdk("meta", &requests, &mistakes).await;
}

#[tokio::test]
async fn tiktok() {
    let requests =
        ["advertiser/info", "campaign/get", "adgroup/get", "report/integrated", "store/list", "gmv_max/report"];
    let mistakes = [
        ["path", "gmv_max/report", "gmv/report"],
        ["query", "store_ids", "store_id"],
        ["query", "gmv_max_promotion_types", "promotion_types"],
        ["reply", "budget_optimize_on", "budget_optimise_on"],
        ["reply", "40100", "40099"],
        ["source", "40132", "40139"],
        ["source", "schedule_end_time: Option", "end_time: Option"],
    ];
    assert_it_matches_the_sdk("tiktok", &requests, &mistakes).await;
}
