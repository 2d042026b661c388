use std::time::Duration;

use jiff::{ToSpan, civil::Date};
use mortise_sdk::{Auth, Connection, Dataset, Error, Field, Page, Permissions, Result, context, http, plugin};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const API: &str = "https://api.example.com";

plugin! {
    datasets: [campaign_days],
    permissions: Permissions::default().http(API),
    connection: Connection::default()
        .field(Field::new("account", "The ad account's id"))
        .field(Field::new("token", "An API token").secret())
        .auth(API, Auth::bearer("token"))
        .test_dataset::<CampaignDay>(json!({ "days": 1 })),
}

#[derive(Deserialize)]
struct Query {
    days: i32,
}

#[derive(Serialize)]
struct CampaignDay(Value);

impl Dataset for CampaignDay {
    const ID: &'static str = "ads/campaign-days@1";
}

fn campaign_days(query: Query, cursor: Option<String>) -> Result<Page<CampaignDay>> {
    let account = get("/account", [])?;
    let today = context::today(account["zone"].as_str().unwrap_or_default())?;
    let date: Date = today.date.parse()?;
    let (start, end) = ((date - query.days.days()).to_string(), date.yesterday()?.to_string());
    let dates = [("start", start), ("end", end.clone())];
    let report = get("/report", dates.into_iter().chain(cursor.map(|cursor| ("page", cursor))))?;

    let mut page = Page::new(report["rows"].as_array().into_iter().flatten().map(campaign_day).collect());
    page.next = report["next"].as_str().map(str::to_owned);
    page.meta = serde_json::from_value(json!({
        "currency": account["currency"], "timeZone": account["zone"], "end": end, "validUntil": today.ends_at,
    }))?;
    Ok(page)
}

fn campaign_day(row: &Value) -> CampaignDay {
    CampaignDay(json!({
        "date": row["day"],
        "campaignId": row["id"],
        "campaignName": row["name"],
        "metrics": {
            "costMicros": row["spend"].as_f64().map(|spend| (spend * 1e6).round() as i64),
            "impressions": row["impressions"],
            "clicks": row["clicks"],
            "conversions": row["conversions"],
        },
    }))
}

fn get(path: &str, query: impl IntoIterator<Item = (&'static str, String)>) -> Result<Value> {
    let settings: Value = context::settings()?;
    let account = settings["account"].as_str().unwrap_or_default();
    let request = http::Request::get(format!("{API}{path}")).query("account", account);
    let response = query.into_iter().fold(request, |request, (name, value)| request.query(name, value)).send()?;
    match response.status {
        200 => response.json(),
        401 => Err(Error::reconnect("The platform refused the token.")),
        429 => Err(Error::rate_limited("The platform wants a pause.", Duration::from_secs(60))),
        status => Err(Error::upstream(format!("The platform answered HTTP {status}."))),
    }
}

#[test]
fn gives_spend_in_micros() {
    let platform = |request: &http::Request| {
        let body = match &request.url[API.len()..] {
            "/account?account=42" => json!({ "currency": "EUR", "zone": "Europe/Berlin" }),
            "/report?account=42&start=2026-03-03&end=2026-03-09" => json!({ "rows": [{ "spend": 1.5 }] }),
            other => panic!("unexpected request for {other}"),
        };
        Ok(http::Response { status: 200, headers: vec![], body: body.to_string().into() })
    };
    let today = context::Day { date: "2026-03-10".into(), ends_at: "2026-03-10T23:00:00Z".into() };
    mortise_sdk::testing::Host::default().http(platform).settings(json!({ "account": "42" })).today(today).install();

    let page = campaign_days(Query { days: 7 }, None).unwrap();
    assert_eq!(page.rows[0].0["metrics"]["costMicros"], 1_500_000);
    assert_eq!(page.meta["currency"], "EUR");
}
