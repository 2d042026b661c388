//! The account's days and each campaign's, from the start of the baseline.

use std::collections::BTreeMap;
use std::ops::Range;

use mortise_ads::datasets::CampaignDay;
use mortise_ads::{Date, Dates, Money, Tally};

use crate::anomaly::Anomaly;
use crate::baseline::{WEEKS, expected};

/// How many days before the period the analysis needs.
pub const BASELINE_DAYS: u16 = 7 * WEEKS as u16;

/// By campaign id.
pub type DaysByCampaign = BTreeMap<String, CampaignDays>;

#[derive(Default)]
pub struct CampaignDays {
    pub name: String,
    /// By how many days after the start of the baseline they fall.
    days: BTreeMap<usize, Tally>,
}

/// A campaign that the report is about.
pub struct SelectedCampaign<'a> {
    pub id: &'a str,
    pub days: &'a CampaignDays,
    /// The last day of its schedule.
    pub ends_on: Option<Date>,
}

impl CampaignDays {
    pub fn cost(&self, index: usize) -> Money {
        self.days.get(&index).map_or(Money::ZERO, |day| day.cost)
    }

    pub fn usual_cost(&self, history: Range<usize>) -> Money {
        usual_cost(history, |index| self.cost(index))
    }
}

/// What the day that follows `history` usually costs: the median of its weekday, or in a first week the day before.
pub fn usual_cost(history: Range<usize>, cost: impl Fn(usize) -> Money) -> Money {
    if history.len() < 7 {
        return cost(history.end - 1);
    }
    let mut costs = Vec::from_iter(history.rev().skip(6).step_by(7).map(cost));
    costs.sort_unstable();
    (costs[(costs.len() - 1) / 2] + costs[costs.len() / 2]).scaled(0.5)
}

pub fn days_by_campaign(dates: Dates, days: &mut dyn Iterator<Item = CampaignDay>) -> DaysByCampaign {
    let span = dates.period.extended_back(BASELINE_DAYS);
    let mut campaigns = DaysByCampaign::new();
    for day in days {
        let Some(index) = span.index_of(day.date) else { continue };
        let campaign = campaigns.entry(day.campaign_id).or_default();
        campaign.name = day.campaign_name;
        *campaign.days.entry(index).or_default() += day.metrics;
    }
    campaigns
}

/// The sum of the campaigns on each day of `indexes`.
pub fn sum<'a>(campaigns: impl IntoIterator<Item = &'a CampaignDays>, indexes: Range<usize>) -> Vec<Tally> {
    let mut sums = vec![Tally::default(); indexes.len()];
    for (index, tally) in campaigns.into_iter().flat_map(|campaign| campaign.days.range(indexes.clone())) {
        sums[index - indexes.start] += *tally;
    }
    sums
}

/// The campaign that moved most in the anomaly's metric and direction, on the day that follows `history`.
pub fn likely_cause<'a>(
    campaigns: impl IntoIterator<Item = &'a CampaignDays>,
    anomaly: &Anomaly,
    history: Range<usize>,
) -> Option<String> {
    let direction = (anomaly.value - anomaly.expected).signum();
    let moves = campaigns.into_iter().map(|campaign| {
        let value = |index| campaign.days.get(&index).map_or(0.0, |day| anomaly.metric.of(day));
        let past: Vec<f64> = history.clone().map(value).collect();
        ((value(history.end) - expected(&past)) * direction, &campaign.name)
    });
    moves.filter(|&(moved, _)| moved > 0.0).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name.clone())
}
