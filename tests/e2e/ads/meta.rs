//! What is particular to Meta.

use mortise_tests::assert_contains;
use mortise_tests::fakes::{Campaign, Day, meta_failure};

use super::*;

const INSIGHTS: &str = "/insights";

/// An account with one campaign, which delivered yesterday only.
fn one_campaign() -> Account {
    let delivery = |ago| (ago == 1).then_some(Day::new([1000, 100, 10, 5, 9900]));
    Account {
        campaigns: vec![Campaign { daily_budget: 25_000, delivery, ..account().campaigns[0].clone() }],
        ..account()
    }
}

#[tokio::test]
async fn a_purchase_listed_under_three_names_counts_once_and_leads_add_to_it_where_meta_names_no_result() {
    let ads = Ads::with(&["meta"], &[one_campaign()]).await;
    let totals =
        async |days| pick(&ads.data(HEALTH, "meta", days).await["totals"], &["conversions", "conversionValue"]);
    assert_eq!(totals(7).await, json!([5.0, 99.0]));

    let leads = ["lead", "offsite_conversion.fb_pixel_lead"].map(|name| json!({ "action_type": name, "value": "2" }));
    ads.fakes.intercept(move |_, reply| {
        reply.edited(|body| {
            if let Some(Value::Array(actions)) = body.pointer_mut("/data/0/actions") {
                actions.extend(leads.clone());
                body["data"][0]["results"] = json!([]);
            }
        })
    });
    assert_eq!(totals(30).await, json!([7.0, 99.0]));
}

#[tokio::test]
async fn a_budget_is_in_metas_own_minor_units() {
    let cases = [("1111111111", "EUR", 250.0), ("2222222222", "JPY", 25_000.0), ("3333333333", "HUF", 25_000.0)];
    let accounts = cases.map(|(id, currency, _)| Account { id: id.into(), currency, ..one_campaign() });
    let ads = Ads::with(&[], &accounts).await;
    for (account, (_, currency, budget)) in accounts.iter().zip(cases) {
        ads.reconnect("meta", &account.connection("meta")).await;
        let data = ads.data("get_budget_optimizer", "meta", 7).await;
        assert_eq!((&data["currency"], &data["rows"][0]["dailyBudget"]), (&json!(currency), &json!(budget)));
    }
}

#[tokio::test]
async fn a_last_page_with_a_cursor_and_no_next_is_the_last() {
    let ads = Ads::on(&["meta"]).await;
    let reply = ads.health("meta").await;
    assert_eq!((cost(&reply), ads.fakes.count(INSIGHTS)), (json!(WEEK_COST), 1));
    assert!(!reply.text().contains("Incomplete"));
}

#[tokio::test]
async fn the_same_cursor_for_ever_stops_says_so_and_counts_nothing_twice() {
    let ads = Ads::on(&["meta"]).await;
    let mut page = None;
    ads.fakes.intercept(move |request, reply| match request.mentions(INSIGHTS) {
        true => page
            .get_or_insert(reply)
            .clone()
            .edited(|body| body["paging"]["next"] = json!("https://graph.facebook.com/")),
        false => reply,
    });
    let reply = ads.health("meta").await;
    assert_eq!((cost(&reply), ads.fakes.count(INSIGHTS)), (json!(WEEK_COST), 2));
    assert_contains!(reply.value()["data"]["notes"], "Incomplete", "repeated");
}

#[tokio::test]
async fn an_oauth_exception_is_read_by_its_code() {
    let ads = Ads::on(&["meta"]).await;
    let failure = |code| meta_failure(code, "Refused");
    let usage = json!({ "1234567890": [{ "type": "ads_insights", "estimated_time_to_regain_access": 19 }] });
    for (failure, expected, expected_attempts) in [
        (failure(4), json!(["rate_limited", 3600]), 1),
        (failure(80000).with_header("x-business-use-case-usage", usage), json!(["rate_limited", 1140]), 1),
        (
            failure(17).with_header("x-ad-account-usage", json!({ "reset_time_duration": 45 })),
            json!(["rate_limited", 45]),
            1,
        ),
        (failure(190), json!(["reconnect", null]), 1),
        (failure(190).edited(|body| body["error"]["error_subcode"] = json!(459)), json!(["upstream", null]), 1),
        (failure(200), json!(["upstream", null]), 1),
        (failure(2), json!(["upstream", null]), 4),
    ] {
        let (error, attempts) = ads.failing("meta", INSIGHTS, failure).await;
        assert_eq!((pick(&error, &["error", "retryAfterSeconds"]), attempts), (expected, expected_attempts), "{error}");
    }
}

#[tokio::test]
async fn too_much_data_is_first_asked_for_in_smaller_pages() {
    let ads = Ads::on(&["meta"]).await;
    let too_much =
        fakes::Reply { status: 500, ..meta_failure(1, "Please reduce the amount of data you're asking for") };
    ads.fakes.fail(INSIGHTS, 2, too_much);
    assert_eq!((cost(&ads.health("meta").await), ads.fakes.count(INSIGHTS)), (json!(WEEK_COST), 3));
    assert_eq!(ads.fakes.requests().last().unwrap().query["limit"], "125");
}

#[tokio::test]
async fn what_is_outside_its_schedule_is_not_running_and_a_learning_one_keeps_its_budget() {
    let ads = Ads::on(&["meta"]).await;
    let ended = format!("{}T23:59:00+0100", account().days_ago(1));
    ads.fakes.intercept(move |request, reply| match request.path.rsplit('/').next() {
        Some("campaigns") => reply.edited(|body| body["data"][2]["stop_time"] = json!(ended)),
        Some("adsets") => reply.edited(|body| body["data"][0]["learning_stage_info"]["status"] = json!("LEARNING")),
        _ => reply,
    });
    let rows = ads.data("get_budget_optimizer", "meta", 7).await["rows"].take();
    assert_eq!(columns(&rows, &["name"]), json!([["Generic / Generic group"], ["Brand"], ["Catalogue"]]));
    assert_eq!(rows[1]["reason"], "learning");

    let [ended, to_come] = [1, -3].map(|ago| format!("{}T12:00:00+0100", account().days_ago(ago)));
    ads.fakes.intercept(move |request, reply| match request.path.rsplit('/').next() {
        Some("campaigns") => reply.edited(|body| body["data"][2]["start_time"] = json!(to_come)),
        Some("adsets") => reply.edited(|body| body["data"][1]["end_time"] = json!(ended)),
        _ => reply,
    });
    let rows = ads.data("get_budget_optimizer", "meta", 30).await["rows"].take();
    assert_eq!(columns(&rows, &["name"]), json!([["Brand"], ["Catalogue"]]));
}
