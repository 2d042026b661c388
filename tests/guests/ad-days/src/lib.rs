//! An adapter that knows the datasets only from their manual, and supplies one campaign day.

use jiff::Timestamp;
use mortise_sdk::{Dataset, Page, Result, context, plugin};
use serde::Serialize;
use serde_json::{Value, from_value, json};

#[derive(Serialize)]
struct CampaignDay(Value);

impl Dataset for CampaignDay {
    const ID: &'static str = "ads/campaign-days@1";
}

fn campaign_days(_query: Value, _cursor: Option<String>) -> Result<Page<CampaignDay>> {
    let metrics = json!({ "costMicros": 12_500_000, "impressions": 100, "clicks": 5, "conversions": 1 });
    let day = json!({ "date": "2026-12-24", "campaignId": "1", "campaignName": "Only", "metrics": metrics });
    let soon = Timestamp::from_second(i64::try_from(context::now().as_secs())? + 1)?.to_string();
    let meta = json!({ "currency": "EUR", "timeZone": "UTC", "end": "2026-12-24", "validUntil": soon });
    let mut page = Page::new(vec![CampaignDay(day)]);
    page.meta = from_value(meta)?;
    Ok(page)
}

plugin! { datasets: [campaign_days] }
