//! Finds the days that differ from the same weekday in the weeks before.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use mortise_ads::datasets::Campaign;
use mortise_ads::evidence::Evidence;
use mortise_ads::{Analysis, Coverage, Date, Figures, Money, ReportingDelay, Tally};
use schemars::JsonSchema;
use serde::Serialize;

use crate::anomaly::{Anomaly, Metric, THRESHOLDS, Thresholds, anomalies, spend_stopped};
use crate::baseline::MIN_WEEKS;
use crate::series::{BASELINE_DAYS, CampaignDays, DaysByCampaign, likely_cause, sum};

#[derive(Serialize, JsonSchema)]
pub struct Summary {
    thresholds: Thresholds,
    totals: Totals,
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
    /// Whether chance is ruled out, or the day is only worth watching.
    evidence: Evidence,
    #[schemars(with = "String")]
    date: Date,
    /// How far cost was off. If it was usual, the largest other deviation, at that metric's usual price.
    at_stake: Money,
    /// The campaign that moved most in that metric and direction.
    likely_cause: Option<String>,
    #[serde(flatten)]
    main: Anomaly,
    spend_stopped: bool,
    /// What else stood out that day.
    other_metrics: Vec<Anomaly>,
}

/// The selected campaigns, each with the day on which its schedule ends, and their sum on each day.
struct Account<'a> {
    coverage: &'a Coverage,
    campaigns: Vec<(&'a CampaignDays, Option<Date>)>,
    days: Vec<Tally>,
}

pub fn analyse(coverage: &Coverage, campaigns: DaysByCampaign, states: &[Campaign]) -> Analysis<Summary, Row> {
    let (period, baseline_days) = (coverage.dates.period, usize::from(BASELINE_DAYS));
    let ends = BTreeMap::from_iter(states.iter().filter_map(|state| Some((&state.campaign_id, state.ends_on?))));
    let selected = campaigns.iter().filter(|(id, campaign)| coverage.selection.has((id, &campaign.name)));
    let campaigns = Vec::from_iter(selected.map(|(id, campaign)| (campaign, ends.get(id).copied())));
    let days = sum(campaigns.iter().map(|&(campaign, _)| campaign), 0..baseline_days + usize::from(period.days()));
    let account = Account { coverage, campaigns, days };

    // Days before the first delivery are missing history, not zeros. And a missing row would look like a fall.
    let first = account.days.iter().position(|day| day.cost > Money::ZERO || day.impressions > 0);
    let scored: Vec<(Date, Range<usize>)> = (period.dates().zip(baseline_days..))
        .filter_map(|(date, index)| Some((date, first?.max(index - baseline_days)..index)))
        .filter(|(_, history)| coverage.complete && history.len() >= 7 * MIN_WEEKS)
        .collect();

    let days_scored = scored.len();
    let mut rows: Vec<Row> = scored.into_iter().filter_map(|(date, history)| account.judge(date, history)).collect();
    rows.sort_by_key(|row| Reverse((row.evidence, row.at_stake, row.date)));

    let all: Tally = account.days[baseline_days..].iter().copied().sum();
    let totals = Totals { days_scored, days_flagged: rows.len(), figures: all.figures() };
    let fewer_conversions = (rows.iter().flat_map(|row| row.other_metrics.iter().chain([&row.main])))
        .any(|anomaly| anomaly.metric == Metric::Conversions && anomaly.is_fall());
    Analysis::new(Summary { thresholds: THRESHOLDS, totals }, rows)
        .note_if(
            coverage.complete && days_scored < period.days().into(),
            "Days with under four weeks of history before them are not judged.",
        )
        .note_if(fewer_conversions, "Conversions are reported late, so a drop in the last few days may still fill in.")
}

impl Account<'_> {
    /// Judges the day that follows `history`.
    fn judge(&self, date: Date, history: Range<usize>) -> Option<Row> {
        let days = &self.days[history.start..=history.end];
        let reported = self.coverage.dates.reported_share(date, ReportingDelay::LONG);
        let mut found = anomalies(days, reported);

        // A campaign that ended as planned explains a fall. So a fall must also show in the other campaigns alone.
        let running = self.campaigns.iter().filter(|(_, end)| end.is_none_or(|end| end > date));
        let running = Vec::from_iter(running.map(|&(campaign, _)| campaign));
        if running.len() < self.campaigns.len() && found.iter().any(Anomaly::is_fall) {
            let others = anomalies(&sum(running.iter().copied(), history.start..history.end + 1), reported);
            found.retain(|it| !it.is_fall() || others.iter().any(|other| other.metric == it.metric && other.is_fall()));
        }

        let evidence = found.iter().filter_map(|anomaly| anomaly.evidence).max()?;
        let main = found.remove(0);
        let likely_cause = match main.is_fall() {
            true => likely_cause(running, &main, history),
            false => likely_cause(self.campaigns.iter().map(|&(campaign, _)| campaign), &main, history),
        };
        let (at_stake, spend_stopped) = (main.at_stake, spend_stopped(days).is_some());
        Some(Row { date, evidence, at_stake, likely_cause, main, spend_stopped, other_metrics: found })
    }
}

#[cfg(test)]
mod tests;
