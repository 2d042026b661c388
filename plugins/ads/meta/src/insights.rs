//! The `insights` edge: what was delivered, at the level of campaigns, ad sets or ads.

use mortise_ads::adapter::Number;
use mortise_ads::datasets::Metrics;
use mortise_ads::{Date, Period};
use mortise_sdk::http::Request;
use serde::Deserialize;
use serde_json::json;

use crate::api::Api;

pub const WHAT_COUNTS: &str = "On Meta, clicks are link clicks, and conversions are purchases and leads.";

/// The events that count as conversions. Meta lists each under several names, of which only the first present counts.
const EVENTS: [&[&str]; 2] = [
    &["omni_purchase", "purchase", "offsite_conversion.fb_pixel_purchase"],
    &["lead", "offsite_conversion.fb_pixel_lead"],
];
/// Unless asked, Meta leaves out what archived and deleted campaigns spent.
const EVERY_STATUS: [&str; 6] = ["ACTIVE", "PAUSED", "ARCHIVED", "DELETED", "IN_PROCESS", "WITH_ISSUES"];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Insight {
    pub date_start: Option<Date>,
    pub campaign_id: String,
    pub campaign_name: String,
    pub adset_id: String,
    pub ad_name: String,
    pub quality_ranking: String,
    pub engagement_rate_ranking: String,
    pub conversion_rate_ranking: String,
    spend: Number,
    impressions: Number,
    inline_link_clicks: Number,
    actions: Vec<Action>,
    action_values: Vec<Action>,
}

#[derive(Deserialize)]
struct Action {
    action_type: String,
    #[serde(default)]
    value: Number,
}

pub fn request(api: &Api, level: &str, fields: &str, period: Period) -> Request {
    let filter = json!([{ "field": "campaign.effective_status", "operator": "IN", "value": EVERY_STATUS }]);
    api.request("/insights", &format!("{fields},spend,impressions,inline_link_clicks,actions,action_values"))
        .query("level", level)
        .query("time_range", json!({ "since": period.start, "until": period.end }).to_string())
        .query("filtering", filter.to_string())
}

impl Insight {
    pub fn metrics(&self) -> Metrics {
        let counted =
            || EVENTS.iter().filter_map(|names| names.iter().find(|name| find(&self.actions, name).is_some()));
        let values = counted().filter_map(|name| find(&self.action_values, name)?.micros());
        Metrics {
            cost_micros: self.spend.micros().unwrap_or(0),
            impressions: self.impressions.count(),
            clicks: self.inline_link_clicks.count(),
            conversions: counted().filter_map(|name| find(&self.actions, name)).map(Number::fractional).sum(),
            conversion_value_micros: values.reduce(i64::saturating_add),
        }
    }
}

fn find(actions: &[Action], name: &str) -> Option<Number> {
    actions.iter().find(|action| action.action_type == name).map(|action| action.value)
}
