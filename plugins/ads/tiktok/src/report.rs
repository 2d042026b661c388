//! The integrated report: what campaigns or ad groups delivered.

use mortise_ads::adapter::Number;
use mortise_ads::datasets::Metrics;
use mortise_ads::{Date, Period};
use mortise_sdk::http::Request;
use serde::Deserialize;
use serde_json::json;

use crate::api::Api;

/// The longest span that TikTok reports day by day.
pub const WINDOW_DAYS: u16 = 30;
/// Despite its name, the value of website purchases.
pub const REVENUE: &str = "total_complete_payment_rate";

#[derive(Deserialize)]
pub struct Line {
    pub dimensions: Dimensions,
    pub metrics: Values,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Dimensions {
    pub campaign_id: String,
    pub adgroup_id: String,
    pub stat_time_day: Option<Date>,
    pub search_terms: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Values {
    pub campaign_name: String,
    conversion: Number,
    spend: Number,
    impressions: Number,
    clicks: Number,
    total_complete_payment_rate: Number,
}

/// A report by campaign, and by `split` if given. Unless asked, TikTok leaves out what deleted campaigns spent.
pub fn by_campaign(api: &Api, period: Period, split: Option<&str>, more_metrics: &[&str]) -> Request {
    let dimensions = Vec::from_iter(["campaign_id"].into_iter().chain(split));
    let filter = json!([{ "field_name": "campaign_status", "filter_type": "IN", "filter_value": r#"["STATUS_ALL"]"# }]);
    request(api, period, "AUCTION_CAMPAIGN", &dimensions, more_metrics).query("filtering", filter.to_string())
}

pub fn by_ad_group(api: &Api, period: Period) -> Request {
    request(api, period, "AUCTION_ADGROUP", &["adgroup_id"], &[REVENUE])
}

fn request(api: &Api, period: Period, level: &str, dimensions: &[&str], more_metrics: &[&str]) -> Request {
    let metrics = [&["spend", "impressions", "clicks", "conversion"], more_metrics].concat();
    api.request("report/integrated/get")
        .query("service_type", "AUCTION")
        .query("report_type", "BASIC")
        .query("data_level", level)
        .query("dimensions", json!(dimensions).to_string())
        .query("metrics", json!(metrics).to_string())
        .query("start_date", period.start.to_string())
        .query("end_date", period.end.to_string())
}

impl Values {
    pub fn delivery(&self) -> Metrics {
        Metrics {
            cost_micros: self.spend.micros().unwrap_or(0),
            impressions: self.impressions.count(),
            clicks: self.clicks.count(),
            conversions: self.conversion.fractional(),
            conversions_unknown: self.lacks_conversions(),
            conversion_value_micros: self.total_complete_payment_rate.micros(),
        }
    }

    /// Whether money was spent and TikTok does not say what it brought.
    pub fn lacks_conversions(&self) -> bool {
        self.spend.micros() > Some(0) && !self.conversion.is_known()
    }
}
