//! Finds the days that differ from the same weekday in the weeks before.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use mortise_ads::datasets::CampaignDay;
use mortise_ads::{Analysis, Date, Figures, Money, Period, Tally, change, divide, round};
use schemars::JsonSchema;
use serde::Serialize;

use crate::baseline::{MIN_WEEKS, WEEKS, expected, weekday, z_score};

/// How many days before the period the analysis needs.
pub const BASELINE_DAYS: u16 = 7 * WEEKS as u16;

const THRESHOLDS: Thresholds =
    Thresholds { z_score: 3.5, min_change: 0.2, baseline_weeks: WEEKS, min_baseline_weeks: MIN_WEEKS };
/// With fewer clicks than this on a usual day, a day without any can be chance.
const CLICKS_THAT_RULE_OUT_CHANCE: f64 = 7.0;

#[derive(Serialize, JsonSchema)]
pub struct Summary {
    thresholds: Thresholds,
    totals: Totals,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Thresholds {
    z_score: f64,
    /// The least change that is flagged, as a fraction of the usual value.
    min_change: f64,
    baseline_weeks: usize,
    min_baseline_weeks: usize,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Totals {
    /// The days with enough history to be judged.
    days_scored: usize,
    days_flagged: usize,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    #[schemars(with = "String")]
    date: Date,
    /// How far cost was off. If it was usual, the largest other deviation, at the account's usual price for that metric.
    at_stake: Money,
    /// The campaign that moved most in that metric and direction.
    likely_cause: Option<String>,
    #[serde(flatten)]
    main: Anomaly,
    spend_stopped: bool,
    /// What else stood out that day.
    other_metrics: Vec<Anomaly>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Anomaly {
    metric: Metric,
    value: f64,
    /// The median of the same weekday in the weeks before.
    expected: f64,
    /// As a fraction of that.
    change: Option<f64>,
    z_score: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Metric {
    Cost,
    Impressions,
    Clicks,
    Conversions,
}

/// The account's days and each campaign's, from the start of the baseline.
struct Series {
    account: Vec<Tally>,
    campaigns: BTreeMap<String, CampaignSeries>,
}

#[derive(Default)]
struct CampaignSeries {
    name: String,
    days: BTreeMap<usize, Tally>,
}

pub fn analyse(period: Period, days: impl IntoIterator<Item = CampaignDay>) -> Analysis<Summary, Row> {
    let baseline_days = usize::from(BASELINE_DAYS);
    let series = Series::new(Period::ending(period.end, period.days() + BASELINE_DAYS), days);
    // Days before the first delivery are missing history, not zeros.
    let first = series.account.iter().position(|day| day.cost > Money::ZERO || day.impressions > 0);
    let scored: Vec<(Date, Range<usize>)> = (period.dates().zip(baseline_days..))
        .filter_map(|(date, index)| Some((date, first?.max(index - baseline_days)..index)))
        .filter(|(_, history)| history.len() >= 7 * MIN_WEEKS)
        .collect();

    let days_scored = scored.len();
    let mut rows: Vec<Row> = scored.into_iter().filter_map(|(date, history)| series.judge(date, history)).collect();
    rows.sort_by_key(|row| Reverse((row.at_stake, row.date)));

    let all: Tally = series.account[baseline_days..].iter().copied().sum();
    let totals = Totals { days_scored, days_flagged: rows.len(), figures: all.figures() };
    let fewer_conversions = (rows.iter().flat_map(|row| row.other_metrics.iter().chain([&row.main])))
        .any(|anomaly| anomaly.metric == Metric::Conversions && anomaly.value < anomaly.expected);
    Analysis::new(Summary { thresholds: THRESHOLDS, totals }, rows)
        .note_if(
            days_scored < period.days().into(),
            "Days with under four weeks of history before them are not judged.",
        )
        .note_if(fewer_conversions, "Conversions are reported late, so a drop in the last few days may still fill in.")
}

impl Series {
    fn new(period: Period, days: impl IntoIterator<Item = CampaignDay>) -> Self {
        let mut series = Self { account: vec![Tally::default(); period.days().into()], campaigns: BTreeMap::new() };
        for day in days {
            let Some(index) = period.index_of(day.date) else { continue };
            series.account[index] += day.metrics;
            let campaign = series.campaigns.entry(day.campaign_id).or_default();
            campaign.name = day.campaign_name;
            *campaign.days.entry(index).or_default() += day.metrics;
        }
        series
    }

    /// Judges the day that follows `history`.
    fn judge(&self, date: Date, history: Range<usize>) -> Option<Row> {
        let (past, day) = (&self.account[history.clone()], &self.account[history.end]);
        let usual: Tally = past.iter().copied().sum();
        let spend_stopped = day.cost == Money::ZERO && always_spends(past);
        let mut anomalies: Vec<Anomaly> = [Metric::Cost, Metric::Impressions, Metric::Clicks, Metric::Conversions]
            .into_iter()
            .map(|metric| Anomaly::measure(metric, past, day, &usual))
            .filter(|anomaly| anomaly.stands_out() || (spend_stopped && anomaly.metric == Metric::Cost))
            .collect();
        // Money that was or was not spent is a fact. The other metrics' prices are estimates.
        anomalies.sort_by_key(|anomaly| Reverse((anomaly.metric == Metric::Cost, anomaly.at_stake(&usual))));
        let mut anomalies = anomalies.into_iter();
        let main = anomalies.next()?;
        let (at_stake, likely_cause) = (main.at_stake(&usual), self.likely_cause(&main, history));
        Some(Row { date, at_stake, likely_cause, main, spend_stopped, other_metrics: anomalies.collect() })
    }

    fn likely_cause(&self, anomaly: &Anomaly, history: Range<usize>) -> Option<String> {
        let direction = (anomaly.value - anomaly.expected).signum();
        let moves = self.campaigns.values().map(|campaign| {
            let value = |index| campaign.days.get(&index).map_or(0.0, |day| anomaly.metric.of(day));
            let past: Vec<f64> = history.clone().map(value).collect();
            ((value(history.end) - expected(&past)) * direction, &campaign.name)
        });
        moves.filter(|&(moved, _)| moved > 0.0).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name.clone())
    }
}

/// Whether no spend on the day after `past` would be more than chance or the account's schedule.
fn always_spends(past: &[Tally]) -> bool {
    let costs = Metric::Cost.series(past);
    let mut running_weekdays =
        (0..7).map(|offset| weekday(&costs, offset)).filter(|days| days.iter().any(|&c| c > 0.0));
    expected(&costs) > 0.0
        && (expected(&Metric::Clicks.series(past)) >= CLICKS_THAT_RULE_OUT_CHANCE
            || running_weekdays.all(|days| days.iter().all(|&cost| cost > 0.0)))
}

impl Anomaly {
    fn measure(metric: Metric, past: &[Tally], day: &Tally, usual: &Tally) -> Self {
        let (history, value) = (metric.series(past), metric.of(day));
        let expected = expected(&history);
        let unit = metric.one_event(usual);
        let events: Vec<f64> = history.iter().map(|value| value / unit).collect();
        let z_score = round(z_score(&events, value / unit));
        Self { metric, value, expected: round(expected), change: change(value, expected), z_score }
    }

    fn stands_out(&self) -> bool {
        self.z_score.abs() >= THRESHOLDS.z_score
            && self.change.is_none_or(|change| change.abs() >= THRESHOLDS.min_change)
    }

    fn at_stake(&self, usual: &Tally) -> Money {
        let price = divide(usual.cost.units(), self.metric.of(usual)).unwrap_or(0.0);
        Money::estimate((self.value - self.expected).abs() * price)
    }
}

impl Metric {
    fn of(self, day: &Tally) -> f64 {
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

#[cfg(test)]
mod tests;
