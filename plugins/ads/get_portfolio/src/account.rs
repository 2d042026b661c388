//! What is worked out for one account, and cached for it.

use std::collections::BTreeMap;

use mortise_ads::datasets::{CampaignDay, SeparateSpend};
use mortise_ads::{AdRow, CampaignKey, Coverage, Dates, Money, Period, Tally};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Sums {
    pub now: Tally,
    pub before: Tally,
    pub separate_cost: Money,
}

/// An account's report as the portfolio reads it back.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AccountResult {
    pub account_name: Option<String>,
    pub currency: String,
    pub dates: Period,
    pub fetched_at: String,
    pub complete: bool,
    pub notes: Vec<String>,
    #[serde(flatten)]
    pub sums: Sums,
}

pub fn sums_by_campaign(dates: Dates, days: &mut dyn Iterator<Item = CampaignDay>) -> BTreeMap<CampaignKey, Sums> {
    let mut campaigns = BTreeMap::<_, Sums>::new();
    for day in days {
        let sums = campaigns.entry(day.campaign_key()).or_default();
        *(if dates.period.contains(day.date) { &mut sums.now } else { &mut sums.before }) += day.metrics;
    }
    campaigns
}

impl Sums {
    pub fn new(coverage: &Coverage, campaigns: BTreeMap<CampaignKey, Sums>, separate: &[SeparateSpend]) -> Self {
        let mut all = Self::default();
        campaigns.iter().filter(|(key, _)| coverage.selection.has(key.parts())).for_each(|(_, sums)| all.add(sums));
        let counts =
            |day: &&SeparateSpend| coverage.dates.period.contains(day.date) && coverage.selection.has(day.campaign());
        Self {
            separate_cost: separate.iter().filter(counts).map(|day| Money::from_micros(day.cost_micros)).sum(),
            ..all
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.now += other.now;
        self.before += other.before;
        self.separate_cost += other.separate_cost;
    }
}
