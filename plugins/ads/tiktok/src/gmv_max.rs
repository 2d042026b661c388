//! GMV Max, the campaigns of a TikTok Shop. They are in none of the ordinary listings and reports.

use mortise_ads::adapter::{Number, in_chunks};
use mortise_ads::datasets::{Query, SeparateSpend};
use mortise_ads::{Date, Period};
use mortise_sdk::http::Request;
use mortise_sdk::{Error, Page, Result};
use serde::Deserialize;
use serde_json::json;

use crate::api::Api;
use crate::errors::PLATFORM_CODE;
use crate::report::WINDOW_DAYS;

/// A report takes one shop and one of these at a time.
const PROMOTION_TYPES: [&str; 2] = ["PRODUCT", "LIVE"];

#[derive(Deserialize)]
struct Store {
    store_id: String,
    #[serde(default)]
    is_gmv_max_available: bool,
}

#[derive(Deserialize)]
struct Line {
    dimensions: Dimensions,
    metrics: Values,
}

#[derive(Deserialize)]
struct Dimensions {
    campaign_id: String,
    stat_time_day: Date,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Values {
    campaign_name: String,
    cost: Number,
    orders: Number,
    gross_revenue: Number,
}

/// A token made for the ordinary reports may not read shops. That must not fail a report, so it becomes a note.
pub fn separate_spend(query: Query, cursor: Option<String>) -> Result<Page<SeparateSpend>> {
    let (api, fetch) = Api::open(query)?;
    let page = in_chunks(cursor.as_deref(), || read(&api, fetch.period)).map_err(|error| {
        if error.code() != "upstream" || error.detail(PLATFORM_CODE).is_none() {
            return error;
        }
        Error::unsupported(format!(
            "GMV Max campaigns could not be read, so if this account has any, their spend is missing. The app needs \
             the permission to read GMV Max. {}",
            error.message().split_inclusive(". ").next().unwrap_or_default().trim_end(),
        ))
    })?;
    fetch.label(page)
}

fn read(api: &Api, period: Period) -> Result<Page<SeparateSpend>> {
    let stores = api.read::<Store>(&api.get("gmv_max/store/list").query("advertiser_id", &api.advertiser))?;
    let mut ids =
        Vec::from_iter(stores.rows.iter().filter(|store| store.is_gmv_max_available).map(|store| &store.store_id));
    // A shop that is listed twice would have its spend counted twice.
    ids.sort();
    ids.dedup();

    let mut page = Page::new(Vec::new());
    for (store, promotion_type) in ids.into_iter().flat_map(|store| PROMOTION_TYPES.map(|kind| (store, kind))) {
        for window in period.windows(WINDOW_DAYS) {
            let lines = api.listing::<Line>(&request(api, store, promotion_type, window))?;
            page.notes.extend(lines.notes);
            page.rows.extend(lines.rows.into_iter().map(|Line { dimensions, metrics }| SeparateSpend {
                date: dimensions.stat_time_day,
                campaign_id: dimensions.campaign_id,
                campaign_name: metrics.campaign_name,
                kind: "GMV Max".to_owned(),
                cost_micros: metrics.cost.micros().unwrap_or(0),
                orders: metrics.orders.is_known().then(|| metrics.orders.count()),
                revenue_micros: metrics.gross_revenue.micros(),
            }));
        }
    }
    Ok(page)
}

fn request(api: &Api, store: &str, promotion_type: &str, window: Period) -> Request {
    api.request("gmv_max/report/get")
        .query("store_ids", json!([store]).to_string())
        .query("dimensions", r#"["campaign_id","stat_time_day"]"#)
        .query("metrics", r#"["campaign_name","cost","orders","gross_revenue"]"#)
        .query("filtering", json!({ "gmv_max_promotion_types": [promotion_type] }).to_string())
        .query("start_date", window.start.to_string())
        .query("end_date", window.end.to_string())
}
