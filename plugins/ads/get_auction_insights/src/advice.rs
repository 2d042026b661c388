//! Decides what to do about the auctions that a campaign loses.

use std::collections::BTreeMap;

use mortise_ads::datasets::ImpressionShare;
use mortise_ads::evidence::{Evidence, Expected, Measure, Sample, WATCH_Z};
use mortise_ads::{AdRow, Coverage, Tally};
use schemars::JsonSchema;
use serde::Serialize;

pub const THRESHOLDS: Thresholds = Thresholds { act_above_lost_share: 0.1, min_conversions: 15.0, max_cpa_excess: 0.2 };

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Thresholds {
    /// The share of impressions lost to one cause above which a row gives advice.
    act_above_lost_share: f64,
    /// The conversions that more budget needs as evidence.
    min_conversions: f64,
    /// More budget is not advised where results cost this much more than in the other campaigns, as a fraction.
    max_cpa_excess: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Advice {
    RaiseBudget,
    ImproveBidsOrQuality,
    // The budget holds it back, but it converts badly.
    ImproveConversionsFirst,
    // The budget holds it back, but it is too early to say whether it deserves more.
    WaitForData,
}

/// The campaigns that aim at conversions, by the connection's group.
pub struct Adviser<'a> {
    coverage: &'a Coverage,
    groups: BTreeMap<Option<&'a str>, Peers>,
}

struct Peers {
    all: Tally,
    count: usize,
    measure: Measure,
}

impl<'a> Adviser<'a> {
    pub fn new(coverage: &'a Coverage, campaigns: &[ImpressionShare]) -> Self {
        let mut members = BTreeMap::<_, Vec<Tally>>::new();
        for campaign in campaigns.iter().filter(|campaign| !campaign.other_goal) {
            members.entry(coverage.groups.of(campaign.campaign())).or_default().push(campaign.metrics.into());
        }
        let peers =
            |all: Vec<Tally>| Peers { count: all.len(), measure: Measure::fair_to(&all), all: all.into_iter().sum() };
        Self { coverage, groups: members.into_iter().map(|(group, all)| (group, peers(all))).collect() }
    }

    /// The larger loss decides, if it is large enough.
    pub fn advice(&self, campaign: &ImpressionShare) -> Option<Advice> {
        let (budget, rank) = (campaign.lost_to_budget.unwrap_or(0.0), campaign.lost_to_rank.unwrap_or(0.0));
        let advice = if budget >= rank { self.on_budget(campaign) } else { Advice::ImproveBidsOrQuality };
        (budget.max(rank) > THRESHOLDS.act_above_lost_share).then_some(advice)
    }

    fn on_budget(&self, campaign: &ImpressionShare) -> Advice {
        let tally = Tally::from(campaign.metrics);
        if campaign.other_goal {
            return Advice::RaiseBudget;
        }
        if !self.coverage.complete || !tally.conversions_are_known() {
            return Advice::WaitForData;
        }
        let Peers { all, count, measure } = self.groups[&self.coverage.groups.of(campaign.campaign())];
        let others = all.without(&tally);
        let expected = Expected::at_rate_of(Sample::by_cost(&others), tally.cost.units())
            .unwrap_or_else(|| Expected::from_clicks(tally.clicks));
        let barren = Evidence::of_no_conversions(expected, tally.conversions(), 1).is_some();
        let dearer = measure.of(&tally) * (1.0 + THRESHOLDS.max_cpa_excess) < measure.of(&others);
        // With no other campaign to compare it with, its own revenue is the only yardstick.
        let loses_money = !others.converted() && tally.has_revenue() && !tally.pays_for_itself();
        if barren || (dearer && tally.conversions() >= 1.0 && measure.z(&tally, &others, count - 1) <= -WATCH_Z) {
            Advice::ImproveConversionsFirst
        } else if dearer || loses_money || tally.conversions() < THRESHOLDS.min_conversions {
            Advice::WaitForData
        } else {
            Advice::RaiseBudget
        }
    }
}
