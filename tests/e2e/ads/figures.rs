//! Every supported report, platform and date range. The expected figures are sums over `Account::new`, worked out
//! apart from the code under test.

use jiff::Timestamp;
use mortise_tests::assert_contains;

use super::*;

/// Checks what every result says about itself.
async fn report(ads: &Ads, tool: &str, platform: &str, days: u16) -> Value {
    let (account, asked) = (account(), Timestamp::now().as_second());
    let data = ads.data(tool, platform, days).await;
    let dates = json!({ "start": account.days_ago(days.into()), "end": account.days_ago(1) });
    assert_eq!(pick(&data, &["currency", "timeZone", "dates"]), json!(["EUR", account.time_zone, dates]));
    let fetched: Timestamp = data["fetchedAt"].as_str().unwrap().parse().unwrap();
    assert!((asked..=Timestamp::now().as_second()).contains(&fetched.as_second()));
    assert!(data["thresholds"].is_object() && data["rowsLeftOut"] == 0, "{data}");
    data
}

#[tokio::test]
async fn account_health() {
    let ads = Ads::on(&PLATFORMS).await;
    for platform in PLATFORMS {
        for (days, totals, previous_cost, barren) in [
            (7, json!([3668.49, 140_300, 4160, 122.0, 9440.0, 30.0696]), 2818.34, 1110.7),
            (30, json!([12_807.19, 601_600, 17_860, 526.0, 40_520.0, 24.3483]), 11_718.75, 1803.0),
            (90, json!([36_253.69, 1_801_600, 53_260, 1546.0, 120_920.0, 23.45]), 35_237.25, 3609.0),
        ] {
            let data = report(&ads, HEALTH, platform, days).await;
            let fields = ["cost", "impressions", "clicks", "conversions", "conversionValue", "cpa"];
            assert_eq!(pick(&data["totals"], &fields), totals, "{platform} {days}");
            assert_eq!(data["previousTotals"]["cost"], previous_cost, "{platform} {days}");
            let rows = columns(&data["rows"], &["campaign", "findings", "atStake"]);
            assert_eq!(rows[0], json!(["Prospecting", ["spend_without_conversions"], barren]));
            let second = if platform == "google" {
                json!(["Brand", ["limited_by_budget"], 0.0])
            } else {
                json!(["Generic", [], 0.0])
            };
            assert_eq!((&rows[1], &rows[4][0]), (&second, &json!("Retired")));
        }
    }
}

#[tokio::test]
async fn a_suspended_account_says_so_and_a_reach_campaign_is_not_blamed_for_no_conversions() {
    let mut account = Account { suspended: true, ..account() };
    account.campaigns[2].for_reach = true;
    let ads = Ads::with(&PLATFORMS, &[account]).await;
    for (platform, status) in PLATFORMS.into_iter().zip(["SUSPENDED", "disabled", "STATUS_LIMIT"]) {
        let data = ads.data(HEALTH, platform, 7).await;
        assert_eq!(data["notes"].to_string().matches(&format!("status is {status}")).count(), 1, "{data}");
        assert_contains!(columns(&data["rows"], &["campaign", "findings"]), json!(["Prospecting", []]));
    }
}

#[tokio::test]
async fn search_term_waste() {
    let ads = Ads::on(&["google", "tiktok"]).await;
    for (days, three_cpas, [google_cost, tiktok_cost], wasted, free_boots, boot_jobs) in [
        (7, 90.2088, [700.0, 679.21], 329.21, 245.21, ("review", 84.0)),
        (30, 73.0448, [3000.0, 2910.9], 1410.9, 1050.9, ("exclude", 360.0)),
        (90, 70.35, [9000.0, 8732.7], 4232.7, 3152.7, ("exclude", 1080.0)),
    ] {
        for (platform, cost) in [("google", google_cost), ("tiktok", tiktok_cost)] {
            let data = report(&ads, "get_search_term_waste", platform, days).await;
            assert_eq!(data["thresholds"]["reviewAtCost"], three_cpas);
            assert_eq!(pick(&data["totals"], &["cost", "wastedCost"]), json!([cost, wasted]), "{platform} {days}");
            assert_eq!(
                columns(&data["rows"], &["term", "action", "cost", "campaigns"]),
                json!([
                    ["free boots", "exclude", free_boots, ["Generic", "Brand"]],
                    ["boot jobs", boot_jobs.0, boot_jobs.1, ["Catalogue"]],
                ])
            );
        }
    }
}

#[tokio::test]
async fn quality_score() {
    let ads = Ads::on(&["google", "meta"]).await;
    for (days, cost, low_cost) in [(7, 980.0, 283.5), (30, 4200.0, 1215.0), (90, 12_600.0, 3645.0)] {
        for (platform, weighted, score, fix) in
            [("google", Some(7.5), Some(3), "landing_page"), ("meta", None, None, "quality")]
        {
            let data = report(&ads, "get_quality_score", platform, days).await;
            let totals = pick(&data["totals"], &["weightedScore", "rated", "unrated", "low", "cost"]);
            assert_eq!(totals, json!([weighted, 2, 1, 1, cost]), "{platform} {days}");
            let worst = pick(&data["rows"][0], &["name", "score", "band", "belowAverage", "cost"]);
            assert_eq!(worst, json!(["cheap boots", score, "low", [fix], low_cost]));
        }
    }
}

#[tokio::test]
async fn auction_insights() {
    let ads = Ads::on(&["google"]).await;
    for (days, generic, brand) in [(7, 4201.47, 700.28), (30, 18_006.3, 3004.65), (90, 54_018.9, 9040.95)] {
        let data = report(&ads, "get_auction_insights", "google", days).await;
        // Of 24,000 eligible impressions a day: 7,000 won, 2,600 lost to budget and 14,400 to rank.
        assert_eq!(
            pick(&data["totals"], &["impressionShare", "lostToBudget", "lostToRank"]),
            json!([0.2917, 0.1083, 0.6])
        );
        assert_eq!(
            columns(&data["rows"], &["campaign", "advice", "missedSpend", "absoluteTopShare"]),
            json!([["Generic", "improve_bids_or_quality", generic, "<10%"], ["Brand", "raise_budget", brand, "<10%"]])
        );
        assert_eq!(data["competitors"], json!([]));
        assert_contains!(data["notes"], "allow-list");
    }
}

#[tokio::test]
async fn auction_insights_name_competitors_where_google_does() {
    let ads = Ads::with(&["google"], &[Account { sees_competitors: true, ..account() }]).await;
    let data = report(&ads, "get_auction_insights", "google", 7).await;
    // (4,000 x 0.75 + 20,000 x 0.5) / 24,000
    assert_eq!(columns(&data["competitors"], &["domain", "overlapRate"]), json!([["rival.example", 0.5417]]));
    assert_eq!(data["notes"], json!([]));
}

#[tokio::test]
async fn pmax_breakdown() {
    let ads = Ads::on(&["google"]).await;
    for (days, cost, display, search, socks) in
        [(7, 420.0, 105.0, 315.0, 84.0), (30, 1800.0, 450.0, 1350.0, 360.0), (90, 5400.0, 1350.0, 4050.0, 1080.0)]
    {
        let data = report(&ads, "get_pmax_breakdown", "google", days).await;
        assert_eq!(pick(&data["totals"], &["cost", "cpa", "roas"]), json!([cost, 20.0, 4.0]));
        assert_eq!(
            columns(&data["rows"], &["channel", "cost", "costShare", "findings"]),
            json!([["display", display, 0.25, ["spend_without_conversions"]], ["search", search, 0.75, []]])
        );
        let weakest = pick(&data["assetGroups"][0], &["assetGroup", "cost", "findings"]);
        assert_eq!(weakest, json!(["Socks", socks, ["poor_ad_strength"]]));
    }
}

#[tokio::test]
async fn budget_optimizer() {
    let ads = Ads::on(&PLATFORMS).await;
    for platform in PLATFORMS {
        let generic = if platform == "google" { "Generic" } else { "Generic / Generic group" };
        for (days, cost) in [(7, 3631.47), (30, 12_609.75), (90, 36_056.25)] {
            let data = report(&ads, "get_budget_optimizer", platform, days).await;
            let totals = pick(&data["totals"], &["dailyBudget", "proposedDailyBudget", "movedPerDay", "cost"]);
            assert_eq!(totals, json!([580.0, 580.0, 20.0, cost]), "{platform} {days}");
            let rows = columns(&data["rows"], &["name", "dailyBudget", "proposedDailyBudget", "reason"]);
            assert_eq!(rows[0], json!([generic, 200.0, 180.0, "below_average"]));
            assert_eq!(rows[1], json!(["Brand", 100.0, 120.0, "beats_average_and_held_back"]));
            assert_contains!(
                rows,
                json!(["Prospecting", 200.0, 200.0, "underspent"]),
                json!(["Catalogue", 80.0, 80.0, "not_held_back"])
            );
        }
    }
}

#[tokio::test]
async fn weekly_anomaly() {
    let ads = Ads::on(&PLATFORMS).await;
    for platform in PLATFORMS {
        for (days, cost) in [(7, 3668.49), (30, 12_807.19), (90, 36_253.69)] {
            let data = report(&ads, "get_weekly_anomaly", platform, days).await;
            assert_eq!(pick(&data["totals"], &["daysScored", "cost"]), json!([days, cost]), "{platform} {days}");
            assert_eq!(
                columns(&data["rows"], &["date", "likelyCause"]),
                json!([[account().days_ago(3), "Prospecting"]])
            );
            // The middle two of the eight weeks before cost 390.62 and 390.69.
            let anomaly = pick(&data["rows"][0], &["metric", "value", "expected", "otherMetrics"]);
            assert_eq!(anomaly, json!(["cost", 1290.2, 390.655, []]));
        }
    }
}

#[tokio::test]
async fn days_are_those_of_the_accounts_time_zone() {
    // These are 25 hours apart, so at any time one of them is on another date than the host.
    let zones = [("1111111111", "Pacific/Kiritimati"), ("2222222222", "Etc/GMT+11")];
    let accounts = zones.map(|(id, time_zone)| Account { time_zone, ..Account::new(id) });
    let ads = Ads::with(&[], &accounts).await;
    for (account, platform) in accounts.iter().flat_map(|account| PLATFORMS.map(|platform| (account, platform))) {
        let client = ads.tenant(&format!("{platform}-{}", account.id), platform, &account.connection(platform)).await;
        let reply = health(&client, platform).await;
        assert_eq!(reply.value()["data"]["dates"]["end"], json!(account.days_ago(1)));
        assert_eq!(cost(&reply), WEEK_COST);
    }
}

#[tokio::test]
async fn page_size_never_changes_a_result() {
    let ads = Ads::on(&PLATFORMS).await;
    let (mut first, mut requests) = (None, Vec::new());
    let mut random = fastrand::Rng::with_seed(3);
    for rows in [10_000, random.usize(4..30), 3] {
        ads.fakes.limit_pages_to(rows);
        ads.clear_cache().await;
        let (before, mut results) = (ads.fakes.requests().len(), Vec::new());
        for (tool, platform) in support::pairs(true) {
            let mut data = ads.data(tool, platform, 7).await;
            data["fetchedAt"].take();
            results.push(data);
        }
        assert_eq!(&results, first.get_or_insert_with(|| results.clone()), "pages of {rows}");
        requests.push(ads.fakes.requests().len() - before);
    }
    assert!(requests.is_sorted_by(|fewer, more| fewer < more), "{requests:?}");
}

#[tokio::test]
async fn an_account_that_never_ran_gives_empty_reports() {
    let empty = Account {
        campaigns: vec![],
        terms: vec![],
        keywords: vec![],
        channels: vec![],
        asset_groups: vec![],
        ..account()
    };
    let ads = Ads::with(&PLATFORMS, &[empty]).await;
    for (tool, platform) in support::pairs(true) {
        let data = report(&ads, tool, platform, 30).await;
        assert_eq!(data["rows"], json!([]), "{tool} {platform}");
        assert_eq!(pick(&data["totals"], &["cost", "cpa"]), json!([0.0, null]), "{tool} {platform}");
    }
}

#[tokio::test]
async fn half_a_million_search_terms_fit_the_stock_grant_and_a_models_context() {
    let ads = Ads::with(&["google"], &[Account { generated_terms: 500_000, ..account() }]).await;
    let data = ads.data("get_search_term_waste", "google", 30).await;
    // Each 5,000 generated terms cost 125,025.00. A conversion costs 3.57 in their campaign, and 3,537 of
    // them cost three times that and did not convert: 107,383.32.
    let totals = pick(&data["totals"], &["terms", "cost", "conversions", "wastedTerms", "wastedCost"]);
    assert_eq!(totals, json!([500_004, 12_505_500.0, 3_500_300.0, 353_702, 10_739_742.9]));
    assert_eq!((&data["rows"][0]["term"], &data["rowsLeftOut"]), (&json!("free boots"), &json!(353_652)));
    assert_eq!(ads.fakes.count("FROM search_term_view"), 51);
    assert!(data.to_string().len() < 16_000);
}
