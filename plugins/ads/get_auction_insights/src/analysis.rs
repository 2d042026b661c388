//! Works out how many auctions an account wins, why it loses the rest, and to whom.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use mortise_ads::datasets::{Competitor, ImpressionShare};
use mortise_ads::{AdRow, Analysis, Coverage, Figures, Money, Tally, WeightedMean, divide, millionths, round};
use schemars::JsonSchema;
use serde::Serialize;

use crate::advice::{Advice, Adviser, THRESHOLDS, Thresholds};

const UNDER_TEN_PERCENT: f64 = 0.0999;
const OVER_NINETY_PERCENT: f64 = 0.9001;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    thresholds: Thresholds,
    totals: Totals,
    /// Empty unless the platform names them.
    competitors: Vec<Rival>,
    // Paging cuts the list, and sets this.
    competitors_left_out: usize,
}

/// Shares are fractions of all the impressions that the campaigns were eligible for.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Totals {
    impression_share: Option<f64>,
    lost_to_budget: Option<f64>,
    lost_to_rank: Option<f64>,
    /// Whether a share known only as "<10%" or ">90%" went into these.
    approximate: bool,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    campaign: String,
    advice: Option<Advice>,
    impression_share: Share,
    /// What the lost impressions would have cost at today's prices.
    missed_spend: Money,
    lost_to_budget: Option<Share>,
    lost_to_rank: Option<Share>,
    /// Whether a share known only as "<10%" or ">90%" went into the missed spend.
    approximate: bool,
    top_share: Option<Share>,
    absolute_top_share: Option<Share>,
    #[serde(flatten)]
    figures: Figures,
    campaign_id: String,
}

/// A fraction, or "<10%" or ">90%" where the platform says no more.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
enum Share {
    Exact(f64),
    Clamped(&'static str),
}

/// Means over the campaigns where the rival appears, weighted by their eligible impressions.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Rival {
    domain: String,
    impression_share: Option<Share>,
    overlap_rate: Option<f64>,
    position_above_rate: Option<f64>,
    outranking_share: Option<f64>,
    /// Whether a share known only as "<10%" went into these.
    approximate: bool,
}

pub fn analyse(
    coverage: &Coverage,
    campaigns: impl IntoIterator<Item = ImpressionShare>,
    competitors: Vec<Competitor>,
) -> Analysis<Summary, Row> {
    let mut campaigns: Vec<_> = campaigns.into_iter().filter(|campaign| campaign.impression_share > 0.0).collect();
    let adviser = Adviser::new(coverage, &campaigns);
    let note_on_groups = coverage.note_on_groups(campaigns.iter().map(AdRow::campaign));
    campaigns.retain(|campaign| coverage.selection.has(campaign.campaign()));
    let mean = |share: fn(&ImpressionShare) -> Option<f64>| {
        let mut mean = WeightedMean::default();
        campaigns.iter().for_each(|campaign| mean.add(share(campaign), eligible_impressions(campaign)));
        mean.get()
    };
    let totals = Totals {
        impression_share: mean(|campaign| Some(campaign.impression_share)),
        lost_to_budget: mean(|campaign| campaign.lost_to_budget),
        lost_to_rank: mean(|campaign| campaign.lost_to_rank),
        approximate: campaigns.iter().any(is_approximate),
        figures: campaigns.iter().map(|campaign| campaign.metrics).sum::<Tally>().figures(),
    };
    let competitors = rivals(&campaigns, competitors);

    let mut rows: Vec<Row> = campaigns.into_iter().map(|campaign| row(adviser.advice(&campaign), campaign)).collect();
    rows.sort_by_cached_key(|row| (Reverse((row.missed_spend, row.figures.cost)), row.campaign_id.clone()));
    let none = rows.is_empty() && coverage.complete;
    let blames_conversions = rows.iter().any(|row| row.advice == Some(Advice::ImproveConversionsFirst));
    Analysis::new(
        coverage.window,
        Summary { thresholds: THRESHOLDS, totals, competitors, competitors_left_out: 0 },
        rows,
    )
    .note_if(none, "No campaign has an impression share for these dates.")
    .with_note(note_on_groups.filter(|_| blames_conversions))
}

fn row(advice: Option<Advice>, campaign: ImpressionShare) -> Row {
    let tally = Tally::from(campaign.metrics);
    let missed_per_won = (1.0 - campaign.impression_share).max(0.0) / campaign.impression_share;
    Row {
        advice,
        missed_spend: Money::estimate(tally.cost.units() * missed_per_won),
        approximate: is_approximate(&campaign),
        impression_share: campaign.impression_share.into(),
        lost_to_budget: campaign.lost_to_budget.map(Share::from),
        lost_to_rank: campaign.lost_to_rank.map(Share::from),
        top_share: campaign.top_share.map(Share::from),
        absolute_top_share: campaign.absolute_top_share.map(Share::from),
        figures: tally.figures(),
        campaign_id: campaign.campaign_id,
        campaign: campaign.campaign_name,
    }
}

fn rivals(campaigns: &[ImpressionShare], competitors: Vec<Competitor>) -> Vec<Rival> {
    #[derive(Default)]
    struct Seen {
        means: [WeightedMean; 4],
        shared_impressions: i128,
        approximate: bool,
    }

    let campaigns: BTreeMap<_, _> = campaigns.iter().map(|campaign| (&campaign.campaign_id, campaign)).collect();
    let mut domains = BTreeMap::<String, Seen>::new();
    for rival in competitors {
        let Some(campaign) = campaigns.get(&rival.campaign_id) else { continue };
        let seen = domains.entry(rival.domain).or_default();
        let rates = [rival.impression_share, rival.overlap_rate, rival.position_above_rate, rival.outranking_share];
        for (mean, rate) in seen.means.iter_mut().zip(rates) {
            mean.add(rate, eligible_impressions(campaign));
        }
        let overlap = millionths(rival.overlap_rate.unwrap_or(0.0));
        seen.shared_impressions += i128::from(overlap) * i128::from(campaign.metrics.impressions);
        seen.approximate |= is_clamped(campaign.impression_share) || rival.impression_share.is_some_and(is_clamped);
    }

    let mut domains: Vec<_> = domains.into_iter().collect();
    domains.sort_by_key(|(_, seen)| Reverse(seen.shared_impressions));
    let rival = |(domain, Seen { means, approximate, .. })| {
        let [share, overlap_rate, position_above_rate, outranking_share] = means.map(|mean| mean.get());
        let impression_share = share.map(Share::from);
        Rival { domain, impression_share, overlap_rate, position_above_rate, outranking_share, approximate }
    };
    domains.into_iter().map(rival).collect()
}

fn eligible_impressions(campaign: &ImpressionShare) -> f64 {
    divide(campaign.metrics.impressions as f64, campaign.impression_share).unwrap_or(0.0)
}

fn is_approximate(campaign: &ImpressionShare) -> bool {
    [Some(campaign.impression_share), campaign.lost_to_budget, campaign.lost_to_rank]
        .into_iter()
        .flatten()
        .any(is_clamped)
}

fn is_clamped(share: f64) -> bool {
    matches!(share.into(), Share::Clamped(_))
}

impl From<f64> for Share {
    fn from(fraction: f64) -> Self {
        match fraction {
            UNDER_TEN_PERCENT => Self::Clamped("<10%"),
            OVER_NINETY_PERCENT => Self::Clamped(">90%"),
            _ => Self::Exact(round(fraction)),
        }
    }
}

#[cfg(test)]
mod tests;
