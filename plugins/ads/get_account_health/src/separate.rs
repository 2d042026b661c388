//! Campaigns whose results cannot be compared with conversions, such as TikTok's GMV Max.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use mortise_ads::datasets::SeparateSpend;
use mortise_ads::{AdRow, Coverage, Money};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SeparateCampaign {
    campaign: String,
    kind: String,
    pub cost: Money,
    previous_cost: Money,
    /// Orders and revenue may include sales that no ad brought.
    orders: Option<u64>,
    revenue: Option<Money>,
    campaign_id: String,
}

/// The selected campaigns that spent in either period, the dearest first.
pub fn separate_campaigns(coverage: &Coverage, days: Vec<SeparateSpend>) -> Vec<SeparateCampaign> {
    let period = coverage.dates.period;
    let mut campaigns = BTreeMap::<String, SeparateCampaign>::new();
    for day in days.into_iter().filter(|day| coverage.selection.has(day.campaign())) {
        let sum = campaigns.entry(day.campaign_id.clone()).or_default();
        if period.contains(day.date) {
            sum.cost += Money::from_micros(day.cost_micros);
            sum.orders = sum.orders.into_iter().chain(day.orders).reduce(u64::saturating_add);
            sum.revenue =
                sum.revenue.into_iter().chain(day.revenue_micros.map(Money::from_micros)).reduce(|a, b| a + b);
        } else if period.previous().contains(day.date) {
            sum.previous_cost += Money::from_micros(day.cost_micros);
        }
        (sum.campaign_id, sum.campaign, sum.kind) = (day.campaign_id, day.campaign_name, day.kind);
    }
    let mut campaigns = Vec::from_iter(campaigns.into_values());
    campaigns.retain(|campaign| campaign.cost.max(campaign.previous_cost) > Money::ZERO);
    campaigns.sort_by_key(|campaign| Reverse(campaign.cost));
    campaigns
}
