//! Decides whether one day stands out from the days before it, and in which metrics.

use std::cmp::Reverse;

use mortise_ads::evidence::Evidence;
use mortise_ads::{Money, Tally, change, divide, round};
use schemars::JsonSchema;
use serde::Serialize;

use crate::baseline::{MIN_WEEKS, WEEKS, expected, weekday, z_score};

pub const THRESHOLDS: Thresholds = Thresholds {
    z_score: 3.5,
    clear_z_score: 4.5,
    min_change: 0.2,
    baseline_weeks: WEEKS,
    min_baseline_weeks: MIN_WEEKS,
};
/// With fewer clicks than this on a usual day, a day without any can be chance.
const CLICKS_THAT_RULE_OUT_CHANCE: f64 = 7.0;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Thresholds {
    /// The standard deviations from which a day is worth watching, and from which it is clear.
    z_score: f64,
    clear_z_score: f64,
    /// The least change that is flagged, as a fraction of the usual value.
    min_change: f64,
    baseline_weeks: usize,
    min_baseline_weeks: usize,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Anomaly {
    pub metric: Metric,
    pub value: f64,
    /// The median of the same weekday in the weeks before.
    pub expected: f64,
    /// As a fraction of that.
    pub change: Option<f64>,
    z_score: f64,
    #[serde(skip)]
    pub evidence: Option<Evidence>,
    /// The deviation at the account's usual price for the metric.
    #[serde(skip)]
    pub at_stake: Money,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    Cost,
    Impressions,
    Clicks,
    Conversions,
}

/// What stands out on the last of `days`, the main thing first. `reported` is the share of that day's conversions
/// that is surely known by now.
pub fn anomalies(days: &[Tally], reported: f64) -> Vec<Anomaly> {
    let Some((day, past)) = days.split_last() else { return Vec::new() };
    let usual: Tally = past.iter().copied().sum();
    let counts_conversions = days.iter().rev().step_by(7).all(Tally::conversions_are_known);
    let mut anomalies: Vec<Anomaly> = [Metric::Cost, Metric::Impressions, Metric::Clicks, Metric::Conversions]
        .into_iter()
        .filter(|&metric| metric != Metric::Conversions || counts_conversions)
        .map(|metric| Anomaly::measure(metric, past, day, &usual, reported))
        .collect();
    anomalies[0].evidence = anomalies[0].evidence.max(spend_stopped(days));
    anomalies.retain(|anomaly| anomaly.evidence.is_some());
    // Money that was or was not spent is a fact. The other metrics' prices are estimates.
    anomalies.sort_by_key(|anomaly| Reverse((anomaly.metric == Metric::Cost, anomaly.at_stake)));
    anomalies
}

/// Whether the last of `days` spent nothing, and that is more than chance or the account's schedule.
pub fn spend_stopped(days: &[Tally]) -> Option<Evidence> {
    let (day, past) = days.split_last()?;
    let costs = Metric::Cost.series(past);
    if day.cost > Money::ZERO || expected(&costs) <= 0.0 {
        return None;
    }
    if expected(&Metric::Clicks.series(past)) >= CLICKS_THAT_RULE_OUT_CHANCE {
        return Some(Evidence::Clear);
    }
    let mut running_weekdays =
        (0..7).map(|offset| weekday(&costs, offset)).filter(|days| days.iter().any(|&cost| cost > 0.0));
    running_weekdays.all(|days| days.iter().all(|&cost| cost > 0.0)).then_some(Evidence::Watch)
}

impl Anomaly {
    fn measure(metric: Metric, past: &[Tally], day: &Tally, usual: &Tally, reported: f64) -> Self {
        let (history, value) = (metric.series(past), metric.of(day));
        let expected = expected(&history);
        let unit = metric.one_event(usual);
        let mut events: Vec<f64> = history.iter().map(|value| value / unit).collect();
        // A fall in conversions is measured from what would be known by now. It never turns into a rise.
        let is_fall_in_conversions = metric == Metric::Conversions && value < expected;
        let known = if is_fall_in_conversions { reported.max(value / expected) } else { 1.0 };
        events.iter_mut().for_each(|count| *count *= known);
        let z_score = round(z_score(&events, value / unit));

        let is_large = change(value, expected * known).is_none_or(|change| change.abs() >= THRESHOLDS.min_change);
        let evidence = if z_score.abs() >= THRESHOLDS.clear_z_score { Evidence::Clear } else { Evidence::Watch };
        let price = divide(usual.cost.units(), metric.of(usual)).unwrap_or(0.0);
        Self {
            metric,
            value,
            expected: round(expected),
            change: change(value, expected),
            z_score,
            evidence: (is_large && z_score.abs() >= THRESHOLDS.z_score).then_some(evidence),
            at_stake: Money::estimate((value - round(expected)).abs() * price),
        }
    }

    pub fn is_fall(&self) -> bool {
        self.value < self.expected
    }
}

impl Metric {
    pub fn of(self, day: &Tally) -> f64 {
        match self {
            Self::Cost => day.cost.units(),
            Self::Impressions => day.impressions as f64,
            Self::Clicks => day.clicks as f64,
            Self::Conversions => day.conversions(),
        }
    }

    fn series(self, days: &[Tally]) -> Vec<f64> {
        days.iter().map(|day| self.of(day)).collect()
    }

    /// How much of the metric one chance event brings. Cost comes click by click, or else by the impression.
    fn one_event(self, usual: &Tally) -> f64 {
        let events = if usual.clicks > 0 { usual.clicks } else { usual.impressions };
        let price = divide(usual.cost.units(), events as f64).filter(|&price| price > 0.0);
        price.filter(|_| self == Self::Cost).unwrap_or(1.0)
    }
}
