//! Dates other than the last days, and the campaign filter.

use jiff::ToSpan;
use jiff::civil::Date;
use mortise_tests::assert_contains;

use super::*;

fn between(platform: &str, [first, last]: [i64; 2]) -> Value {
    json!({ "platform": platform, "from": account().days_ago(first), "to": account().days_ago(last) })
}

fn about(platform: &str, campaign: &str) -> Value {
    json!({ "platform": platform, "dateRange": "last_7_days", "campaign": campaign })
}

/// What the campaign Brand cost on these dates: 100.00 a day, and a cent more for each day back.
fn brand_cost(start: Date, end: Date) -> f64 {
    let days_back = |date: Date| (account().days_ago(0) - date).get_days();
    f64::from((days_back(end)..=days_back(start)).map(|ago| 10_000 + ago).sum::<i32>()) / 100.0
}

#[tokio::test]
async fn every_report_takes_from_and_to() {
    let ads = Ads::on(&PLATFORMS).await;
    let dates = json!({ "start": account().days_ago(40), "end": account().days_ago(31) });
    for (tool, platform) in support::pairs(true) {
        let data = ads.client.call(tool, between(platform, [40, 31])).await.value()["data"].take();
        // Ten days of what each report sums. Brand's cents, which differ from day to day, add up to 3.55.
        let cost = match (tool, platform) {
            ("get_auction_insights", _) => 3004.25,
            ("get_pmax_breakdown", _) => 600.0,
            ("get_quality_score", _) => 1400.0,
            ("get_search_term_waste", "google") => 1000.0,
            ("get_search_term_waste", _) => 970.3,
            _ => 3905.25,
        };
        assert_eq!((&data["dates"], &data["totals"]["cost"]), (&dates, &json!(cost)), "{tool} {platform}");
    }
}

#[tokio::test]
async fn months_and_a_whole_year_are_those_of_the_account() {
    let ads = Ads::on(&PLATFORMS).await;
    let (first, yesterday) = (account().days_ago(0).first_of_month(), account().days_ago(1));
    for platform in PLATFORMS {
        for (key, value, start, end) in [
            ("dateRange", json!("last_month"), first - 1.month(), first - 1.day()),
            ("dateRange", json!("this_month"), first, yesterday),
            ("from", json!(account().days_ago(365)), account().days_ago(365), yesterday),
        ] {
            let reply = ads.client.call(HEALTH, json!({ "platform": platform, key: value, "campaign": "brand" })).await;
            if start > end {
                // On the first of a month, no day of it is over.
                assert_contains!(reply.error()["message"], "last_month");
                continue;
            }
            let data = reply.value()["data"].take();
            assert_eq!(data["dates"], json!({ "start": start, "end": end }), "{platform} {value}");
            let before = start - ((end - start).get_days() + 1).days();
            let costs = [brand_cost(start, end), brand_cost(before, start - 1.day())];
            assert_eq!([&data["totals"]["cost"], &data["previousTotals"]["cost"]], costs, "{platform} {value}");
        }
    }
}

#[tokio::test]
async fn a_period_ends_yesterday_at_the_latest_and_bad_dates_name_the_fix() {
    let ads = Ads::on(&["google"]).await;
    let data = ads.client.call(HEALTH, between("google", [7, -3])).await.value()["data"].take();
    assert_eq!(data["totals"]["cost"], WEEK_COST);
    assert_contains!(data["notes"], "last whole day");
    for (arguments, hint) in [
        (between("google", [0, 0]), "or earlier"),
        (between("google", [366, 1]), "at most 365"),
        (between("google", [1, 2]), "Swap"),
        (json!({ "platform": "google", "from": "1 March" }), "YYYY-MM-DD"),
        (json!({ "platform": "google", "from": account().days_ago(3), "dateRange": "last_7_days" }), "not both"),
    ] {
        assert_contains!(ads.client.call(HEALTH, arguments).await.error(), "invalid_arguments", hint);
    }
}

#[tokio::test]
async fn every_report_takes_a_campaign() {
    let ads = Ads::on(&PLATFORMS).await;
    for (tool, platform) in support::pairs(true) {
        let (typed, name, cost) = match tool {
            "get_pmax_breakdown" => ("catalog", "Catalogue", 420.0),
            "get_quality_score" => ("12", "Generic", 350.0),
            "get_search_term_waste" => ("brand", "Brand", 420.07),
            _ => ("  gENERIC ", "Generic", 1400.49),
        };
        let data = ads.client.call(tool, about(platform, typed)).await.value()["data"].take();
        assert_eq!(
            (&data["matchedCampaigns"], &data["totals"]["cost"]),
            (&json!([name]), &json!(cost)),
            "{tool} {platform}"
        );
    }
    // The other campaigns are still the yardstick.
    let rows = ads.client.call(HEALTH, about("google", "prospecting")).await.value()["data"]["rows"].take();
    assert_eq!(columns(&rows, &["campaign", "findings"]), json!([["Prospecting", ["spend_without_conversions"]]]));
}

#[tokio::test]
async fn a_filter_is_text_and_never_reaches_the_platform() {
    let mut account = account();
    account.campaigns[0].name = r"Men's 50% [off] \ sale";
    let ads = Ads::with(&["google"], &[account]).await;
    assert_eq!(cost(&ads.client.call(HEALTH, about("google", r"men's 50% [off] \")).await), 700.28);
    let error = ads.client.call(HEALTH, about("google", "zzz' OR campaign.name LIKE '%")).await.error();
    assert_contains!(error, "not_found", "Generic");
    assert_eq!([ads.fakes.count("zzz"), ads.fakes.count("50%")], [0, 0]);
}

#[tokio::test]
async fn the_cache_tells_dates_and_campaigns_apart() {
    let ads = Ads::on(&["google"]).await;
    let month = json!({ "platform": "google", "dateRange": "last_month" });
    let questions = [
        between("google", [9, 2]),
        between("google", [8, 2]),
        between("google", [9, 3]),
        month,
        about("google", "11"),
        about("google", "12"),
    ];
    for expected in ["miss", "hit"] {
        for question in &questions {
            assert_eq!(ads.client.call(HEALTH, question.clone()).await.value()["cache"], expected, "{question}");
        }
    }
}

/// Both guests know only `days`, and always say that yesterday was 24 December 2026.
#[tokio::test]
async fn an_adapter_that_knows_only_days_serves_what_it_can_and_never_other_dates() {
    let ads = Ads::on(&[]).await;
    ads.home.install("ad-days");
    ads.home.install("ad-terms");
    let ads = ads.restart().await;
    let call = |tool, from: &str, to: &str| {
        let platform = if tool == HEALTH { "ad-days" } else { "ad-terms" };
        ads.client.call(tool, json!({ "platform": platform, "from": from, "to": to, "campaign": "only" }))
    };
    // The one campaign day is in the first period, and not in the second.
    assert_eq!(cost(&call(HEALTH, "2026-12-20", "2026-12-24").await), 12.5);
    assert_eq!(call(HEALTH, "2026-12-20", "2026-12-23").await.error()["error"], "not_found");
    assert_eq!(cost(&call(WASTE, "2026-12-20", "2026-12-24").await), 5.0);
    for (tool, from, to) in
        [(WASTE, "2026-12-20", "2026-12-23"), (HEALTH, "2026-01-01", "2026-01-31"), (WASTE, "2026-01-01", "2026-12-24")]
    {
        assert_contains!(call(tool, from, to).await.error(), "invalid_arguments", "The adapter ad-", "180 days");
    }
}
