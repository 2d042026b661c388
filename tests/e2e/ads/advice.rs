//! Accounts on which the sums are right but plain advice would be wrong.

use mortise_tests::assert_contains;
use mortise_tests::fakes::{Campaign, Day, Item, tiktok_failure};

use super::*;

pub const BUDGETS: &str = "get_budget_optimizer";
/// Indexes into the usual account's campaigns.
pub const BRAND: usize = 0;
pub const GENERIC: usize = 1;
const PROSPECTING: usize = 2;

/// The usual account, changed.
pub fn account_where(change: impl FnOnce(&mut Account)) -> [Account; 1] {
    let mut account = account();
    change(&mut account);
    [account]
}

/// These fields of the row whose `key` starts with `name`.
#[track_caller]
pub fn row(rows: &Value, key: &str, name: &str, fields: &[&str]) -> Value {
    let found = rows.as_array().unwrap().iter().find(|row| row[key].as_str().unwrap().starts_with(name));
    pick(found.unwrap_or_else(|| panic!("no {name} in {rows}")), fields)
}

/// A campaign's clear findings, and what is to be watched.
#[track_caller]
fn verdict(health: &Value, campaign: &str) -> Value {
    row(&health["rows"], "campaign", campaign, &["findings", "watch"])
}

#[tokio::test]
async fn a_rise_that_may_be_chance_is_only_watched() {
    let accounts = account_where(|account| {
        // From 28 conversions a week to 14, from 7 to 6, and from 700 to 280.
        account.campaigns[GENERIC].delivery = |ago| Some(Day::new([20_000, 900, 90, if ago > 7 { 4 } else { 2 }, 0]));
        account.campaigns[PROSPECTING].delivery = |ago| Some(Day::new([3000, 900, 90, u64::from(ago != 4), 0]));
        account.campaigns[4].delivery = |ago| Some(Day::new([60_000, 9000, 900, if ago > 7 { 100 } else { 40 }, 0]));
    });
    let ads = Ads::with(&PLATFORMS, &accounts).await;
    for platform in PLATFORMS {
        let data = ads.data(HEALTH, platform, 7).await;
        let verdicts = ["Generic", "Prospecting", "Catalogue"].map(|campaign| verdict(&data, campaign));
        assert_eq!(json!(verdicts), json!([[[], ["cpa_up"]], [[], []], [["cpa_up"], []]]), "{platform}");
    }
}

#[tokio::test]
async fn no_finding_rests_on_missing_rows_and_such_a_report_is_not_cached() {
    let ads = Ads::on(&["meta"]).await;
    ads.fakes.limit_pages_to(2);
    ads.fakes.intercept(|request, reply| match request.mentions("/insights") {
        true => reply.edited(|body| body["paging"]["cursors"]["after"] = json!("Q+/=2")),
        false => reply,
    });
    for tool in [HEALTH, BUDGETS, "get_weekly_anomaly"] {
        let data = ads.data(tool, "meta", 7).await;
        assert_eq!(data["complete"], false, "{tool}");
        assert_contains!(data["notes"], "Incomplete", "withheld");
        let advice =
            ["findings", "watch", "change", "metric"].map(|field| columns(&data["rows"], &[field]).to_string());
        assert!(!advice.concat().contains(|c: char| c == '_' || ('1'..='9').contains(&c)), "{data}");
    }

    ads.fakes.intercept(|_, reply| reply);
    let healed = ads.health("meta").await.value();
    assert_eq!((&healed["cache"], &healed["data"]["totals"]["cost"]), (&json!("miss"), &json!(WEEK_COST)));
    assert_eq!(ads.health("meta").await.value()["cache"], "hit");
}

#[tokio::test]
async fn a_page_that_tiktok_left_empty_is_missing_rows() {
    let ads = Ads::on(&["tiktok"]).await;
    ads.fakes.intercept(|request, reply| match request.mentions("stat_time_day") {
        true => reply.edited(|body| body["data"]["list"] = json!([])),
        false => reply,
    });
    let data = ads.data(HEALTH, "tiktok", 7).await;
    assert_eq!(pick(&data, &["complete", "rows"]), json!([false, []]));
}

#[tokio::test]
async fn a_hundredth_of_a_conversion_excuses_nothing() {
    let ads = Ads::on(&["google"]).await;
    ads.fakes.intercept(|_, reply| {
        reply.edited(|body| {
            let rows = body.get_mut("results").and_then(Value::as_array_mut).into_iter().flatten();
            for metrics in rows.filter_map(|row| row.get_mut("metrics")).filter(|it| it.get("conversions").is_none()) {
                metrics["conversions"] = json!(0.01);
            }
        })
    });
    assert_eq!(
        verdict(&ads.data(HEALTH, "google", 30).await, "Prospecting"),
        json!([["spend_without_conversions"], []])
    );
    let terms = ads.data(WASTE, "google", 30).await["rows"].take();
    assert_eq!(row(&terms, "term", "free boots", &["action", "conversions"]), json!(["exclude", 0.02]));
    let channels = ads.data("get_pmax_breakdown", "google", 30).await["rows"].take();
    assert_eq!(row(&channels, "channel", "display", &["findings"]), json!([["spend_without_conversions"]]));
}

#[tokio::test]
async fn conversions_that_tiktok_does_not_know_are_not_zero() {
    let ads = Ads::on(&["tiktok"]).await;
    ads.fakes.intercept(|_, reply| fakes::Reply {
        body: reply.body.replace(r#""conversion":"0""#, r#""conversion":"-""#),
        ..reply
    });
    let data = ads.data(HEALTH, "tiktok", 7).await;
    assert_eq!(
        row(&data["rows"], "campaign", "Prospecting", &["findings", "watch", "conversions"]),
        json!([[], [], null])
    );
    // (3,668.49 - 1,110.70) / 122
    let totals = pick(&data["totals"], &["cost", "costWithUnknownConversions", "cpa"]);
    assert_eq!(totals, json!([WEEK_COST, 1110.7, 20.9655]));
    let budgets = ads.data(BUDGETS, "tiktok", 7).await["rows"].take();
    assert_eq!(row(&budgets, "name", "Prospecting", &["reason"]), json!(["conversions_unknown"]));
}

#[tokio::test]
async fn each_meta_campaigns_own_result_counts() {
    let accounts = account_where(|account| {
        account.campaigns[BRAND].meta_result = "conversions:offsite_conversion.fb_pixel_custom.Demo";
        account.campaigns[GENERIC].meta_result = "actions:complete_registration";
        account.campaigns[4].meta_result = "mixed";
    });
    let ads = Ads::with(&["meta"], &accounts).await;
    let rows = ads.data(HEALTH, "meta", 7).await["rows"].take();
    for (campaign, conversions, value) in
        [("Brand", 70.0, 5600.0), ("Generic", 28.0, 2100.0), ("Catalogue", 42.0, 3360.0)]
    {
        let fields = ["findings", "conversions", "conversionValue"];
        assert_eq!(row(&rows, "campaign", campaign, &fields), json!([[], conversions, value]));
    }
    // A demo is no registration, so neither takes the other's budget.
    let plan = ads.data(BUDGETS, "meta", 7).await;
    assert_eq!(plan["totals"]["movedPerDay"], 0.0);
    assert_eq!(row(&plan["rows"], "name", "Catalogue", &["conversions"]), json!([42.0]));
}

#[tokio::test]
async fn gmv_max_spend_is_reported_apart_from_costs_per_conversion() {
    let shop = |campaign, name, label, daily| Item { campaign, name, label: Some(label), daily: Day::new(daily) };
    let gmv_max = vec![
        shop(71, "Shop", "PRODUCT", [50_000, 0, 0, 40, 300_000]),
        shop(72, "Stream", "LIVE", [1000, 0, 0, 1, 900]),
    ];
    let ads = Ads::with(&["tiktok"], &[Account { gmv_max, ..account() }]).await;
    let data = ads.data(HEALTH, "tiktok", 30).await;
    assert_eq!(
        columns(&data["separateCampaigns"], &["campaign", "kind", "cost", "previousCost", "orders", "revenue"]),
        json!([
            ["Shop", "GMV Max", 15_000.0, 15_000.0, 1200, 90_000.0],
            ["Stream", "GMV Max", 300.0, 300.0, 30, 270.0]
        ])
    );
    assert_eq!((&data["costWithSeparateCampaigns"], &data["totals"]["cpa"]), (&json!(28_107.19), &json!(24.3483)));
    for tool in [HEALTH, BUDGETS, "get_weekly_anomaly"] {
        assert_contains!(ads.data(tool, "tiktok", 7).await["notes"], "3570.00 EUR on GMV Max");
    }

    // Neither a token that may not read shops nor a grant that names only the older datasets fails a report.
    ads.fakes.fail("store/list", usize::MAX, tiktok_failure(40001, "No permission"));
    assert_contains!(ads.data(HEALTH, "tiktok", 90).await["notes"], "GMV Max campaigns could not be read", "40001");
    ads.home.write_grant(HEALTH, "allow.datasets = ['ads/campaign-days@1', 'ads/campaigns@1']");
    assert_contains!(ads.restart().await.data(HEALTH, "tiktok", 7).await["notes"], "ads/separate-spend@1");
}

#[tokio::test]
async fn a_flight_that_ended_as_planned_is_no_outage_and_one_that_stalled_is() {
    let flight = |id, name, ended_days_ago| Campaign {
        id,
        name,
        ended_days_ago,
        delivery: |ago| (ago >= 9).then_some(Day::new([90_000, 50_000, 900, 40, 0])),
        ..account().campaigns[4].clone()
    };
    let campaigns = |id, ended| Account { campaigns: vec![flight(21, "Flight", ended)], ..Account::new(id) };
    let accounts = [campaigns("1111111111", Some(9)), campaigns("2222222222", None)];
    let ads = Ads::with(&PLATFORMS, &accounts).await;
    for platform in PLATFORMS {
        let stalled = ads.tenant(platform, platform, &accounts[1].connection(platform)).await;
        for (client, findings, days) in [(&ads.client, json!([]), 0), (&stalled, json!(["not_serving"]), 8)] {
            let data = async |tool| client.call(tool, arguments(platform, 30)).await.value()["data"].take();
            assert_eq!(verdict(&data(HEALTH).await, "Flight"), json!([findings, []]), "{platform}");
            assert_eq!(data("get_weekly_anomaly").await["totals"]["daysFlagged"], days, "{platform}");
        }
    }
}

#[tokio::test]
async fn an_archived_awareness_campaign_is_no_waste() {
    let accounts = account_where(|account| {
        let campaign = &mut account.campaigns[PROSPECTING];
        (campaign.deleted, campaign.for_reach) = (true, true);
    });
    let ads = Ads::with(&PLATFORMS, &accounts).await;
    for platform in PLATFORMS {
        assert_eq!(verdict(&ads.data(HEALTH, platform, 30).await, "Prospecting"), json!([[], []]), "{platform}");
    }
}

#[tokio::test]
async fn disapproved_asset_groups_and_ad_groups_show_in_account_health() {
    let ads = Ads::on(&["google", "tiktok"]).await;
    ads.fakes.intercept(|_, reply| {
        let body = reply.body.replace("BUDGET_CONSTRAINED", "HAS_ASSET_GROUPS_DISAPPROVED");
        fakes::Reply { body: body.replacen("ADGROUP_STATUS_DELIVERY_OK", "ADGROUP_STATUS_AUDIT_DENY", 1), ..reply }
    });
    for platform in ["google", "tiktok"] {
        let data = ads.data(HEALTH, platform, 7).await;
        assert_eq!(
            [verdict(&data, "Brand"), verdict(&data, "Generic")],
            [json!([["ads_disapproved"], []]), json!([[], []])]
        );
    }
}

#[tokio::test]
async fn a_term_needs_enough_clicks_and_its_own_campaigns_cost_and_a_keyword_is_paused() {
    // Over 30 days. A conversion costs 10 and 20 clicks in Brand, and 50 in Generic; 24.35 in the whole account.
    let term = |campaign, name, label, daily| Item { campaign, name, label: Some(label), daily: Day::new(daily) };
    let terms = vec![
        term(11, "few costly clicks", "NONE", [500, 10, 1, 0, 0]),
        term(11, "a keyword", "ADDED", [400, 100, 10, 0, 0]),
        term(11, "in a cheap campaign", "NONE", [300, 100, 10, 0, 0]),
        term(12, "in a dear campaign", "NONE", [300, 100, 10, 0, 0]),
    ];
    let rows =
        Ads::with(&["google"], &[Account { terms, ..account() }]).await.data(WASTE, "google", 30).await["rows"].take();
    assert_eq!(
        columns(&rows, &["term", "action", "keywordIn"]),
        json!([
            ["few costly clicks", "review", []],
            ["a keyword", "pause_keyword", ["Brand"]],
            ["in a cheap campaign", "exclude", []]
        ])
    );
}

#[tokio::test]
async fn a_campaign_that_converts_badly_is_not_given_more_budget() {
    let accounts = account_where(|account| account.campaigns[GENERIC].shares = Some([0.3, 0.6, 0.1]));
    let rows = Ads::with(&["google"], &accounts).await.data("get_auction_insights", "google", 30).await["rows"].take();
    assert_eq!(
        columns(&rows, &["campaign", "advice"]),
        json!([["Generic", "improve_conversions_first"], ["Brand", "raise_budget"]])
    );
}

#[tokio::test]
async fn performance_max_shows_shopping_apart_and_flags_a_disapproved_asset_group() {
    let accounts = account_where(|account| {
        let item = |name, label, daily| Item { campaign: 15, name, label: Some(label), daily: Day::new(daily) };
        account.channels.push(item("SEARCH", "feed", [2000, 500, 40, 2, 9000]));
        account.asset_groups.push(item("Knives", "DISAPPROVED", [0; 5]));
    });
    let data = Ads::with(&["google"], &accounts).await.data("get_pmax_breakdown", "google", 7).await;
    assert_eq!(
        columns(&data["channels"], &["channel", "cost"]),
        json!([["display", 105.0], ["search", 315.0], ["shopping", 140.0]])
    );
    assert_eq!(row(&data["assetGroups"], "assetGroup", "Knives", &["findings"]), json!([["disapproved"]]));
}
