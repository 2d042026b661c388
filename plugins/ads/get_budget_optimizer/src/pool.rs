//! A budget with everything that spends it.

use std::collections::{BTreeMap, BTreeSet};

use mortise_ads::datasets::Budget;
use mortise_ads::{AdRow, CampaignKey, Coverage, Date, Money, Tally, WeightedMean, divide};

#[derive(Default)]
pub struct Pool {
    pub id: String,
    pub names: BTreeSet<String>,
    pub campaigns: BTreeSet<CampaignKey>,
    /// Whether the report was asked about one of its campaigns.
    pub selected: bool,
    /// A budget shared across goals or groups is comparable only with one shared the same way.
    pub goals: BTreeSet<String>,
    pub groups: BTreeSet<Option<String>>,
    pub daily_micros: Option<i64>,
    pub min_daily_micros: Option<i64>,
    pub campaign_headroom_micros: Option<i64>,
    pub changed_on: Option<Date>,
    pub changes_known: bool,
    pub learning: bool,
    pub tally: Tally,
    pub lost_to_budget: WeightedMean,
    /// What the impressions lost for lack of budget would have cost, where that is known.
    pub missed_spend: Option<Money>,
}

/// Joins the rows of each budget, in the order of their ids.
pub fn pools(coverage: &Coverage, rows: impl IntoIterator<Item = Budget>) -> Vec<Pool> {
    let mut pools = BTreeMap::<String, Pool>::new();
    for row in rows {
        pools.entry(row.budget_id.clone()).or_default().add(coverage, row);
    }
    pools.into_values().collect()
}

impl Pool {
    fn add(&mut self, coverage: &Coverage, row: Budget) {
        let tally = Tally::from(row.metrics);
        if let Some((won, lost)) = row.impression_share.zip(row.lost_to_budget)
            && let Some(eligible) = divide(tally.impressions as f64, won)
        {
            self.lost_to_budget.add(Some(lost), eligible);
            *self.missed_spend.get_or_insert_default() += Money::estimate(tally.cost.units() * lost / won);
        }
        self.campaigns.insert(row.campaign_key());
        self.selected |= coverage.selection.has(row.campaign());
        self.groups.insert(coverage.groups.of(row.campaign()).map(str::to_owned));
        self.min_daily_micros = self.min_daily_micros.max(row.min_daily_micros);
        self.campaign_headroom_micros = self.campaign_headroom_micros.max(row.campaign_headroom_micros);
        self.changed_on = self.changed_on.max(row.changed_on);
        self.changes_known |= row.changes_known;
        self.id = row.budget_id;
        self.names.insert(row.name);
        self.goals.extend(row.goal);
        self.daily_micros = self.daily_micros.max(row.daily_micros);
        self.learning |= row.learning;
        self.tally += tally;
    }
}
