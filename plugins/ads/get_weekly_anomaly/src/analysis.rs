//! Gives spend by day, and finds the days that differ from the same weekday in the weeks before.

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
use crate::movers::{AskedDay, Mover, movers};
use crate::series::{BASELINE_DAYS, DaysByCampaign, SelectedCampaign, likely_cause, sum, usual_cost};

#[derive(Serialize, JsonSchema)]
pub struct Summary {
    thresholds: Thresholds,
    totals: Totals,
    days: Vec<Day>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    day: Option<Date>,
    /// The campaigns that moved spend on `day`, most first.
    #[serde(skip_serializing_if = "Option::is_none")]
    movers: Option<Vec<Mover>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Day {
    #[schemars(with = "String")]
    date: Date,
    cost: Money,
    /// The median of the same weekday in the weeks before. Null in the account's first week, or if rows are missing.
    expected_cost: Option<Money>,
    clicks: u64,
    conversions: Option<f64>,
    /// The campaign that did most to move the cost from what was expected.
    moved_by: Option<String>,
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

/// The selected campaigns, and their sum on each day.
struct Account<'a> {
    coverage: &'a Coverage,
    campaigns: Vec<SelectedCampaign<'a>>,
    days: Vec<Tally>,
}

pub fn analyse(
    coverage: &Coverage,
    campaigns: DaysByCampaign,
    states: &[Campaign],
    asked: Option<&AskedDay>,
) -> Analysis<Summary, Row> {
    let (period, baseline_days) = (coverage.dates.period, usize::from(BASELINE_DAYS));
    let ends = BTreeMap::from_iter(states.iter().filter_map(|state| Some((&state.campaign_id, state.ends_on?))));
    let selected = campaigns.iter().filter(|(id, campaign)| coverage.selection.has((id, &campaign.name)));
    let campaigns =
        Vec::from_iter(selected.map(|(id, days)| SelectedCampaign { id, days, ends_on: ends.get(id).copied() }));
    let days = sum(campaigns.iter().map(|campaign| campaign.days), 0..baseline_days + usize::from(period.days()));
    let account = Account { coverage, campaigns, days };

    // Days before the first delivery are missing history, not zeros. And a missing row would look like a fall.
    let first = account.days.iter().position(|day| day.cost > Money::ZERO || day.impressions > 0);
    let history = |index: usize| first.unwrap_or(index).clamp(index - baseline_days, index)..index;
    let all_days = || period.dates().zip((baseline_days..).map(history));
    let scored = Vec::from_iter(all_days().filter(|(_, history)| coverage.complete && history.len() >= 7 * MIN_WEEKS));
    let days = all_days().map(|(date, history)| account.day(date, history)).collect();
    let movers = asked.filter(|_| coverage.complete).and_then(|asked| {
        Some(movers(&account.campaigns, history(baseline_days + period.index_of(asked.date)?), asked))
    });

    let days_scored = scored.len();
    let mut rows: Vec<Row> = scored.into_iter().filter_map(|(date, history)| account.judge(date, history)).collect();
    rows.sort_by_key(|row| Reverse((row.evidence, row.at_stake, row.date)));

    let all: Tally = account.days[baseline_days..].iter().copied().sum();
    let totals = Totals { days_scored, days_flagged: rows.len(), figures: all.figures() };
    let fewer_conversions = (rows.iter().flat_map(|row| row.other_metrics.iter().chain([&row.main])))
        .any(|anomaly| anomaly.metric == Metric::Conversions && anomaly.is_fall());
    Analysis::new(
        coverage.window,
        Summary { thresholds: THRESHOLDS, totals, days, day: asked.map(|asked| asked.date), movers },
        rows,
    )
    .note_if(
        coverage.complete && days_scored < period.days().into(),
        "Days with under four weeks of history before them are not judged.",
    )
    .note_if(fewer_conversions, "Conversions are reported late, so a drop in the last few days may still fill in.")
}

impl Account<'_> {
    /// The figures of the day that follows `history`.
    fn day(&self, date: Date, history: Range<usize>) -> Day {
        let Figures { cost, clicks, conversions, .. } = self.days[history.end].figures();
        let is_known = self.coverage.complete && history.len() >= 7;
        let expected_cost = is_known.then(|| usual_cost(history.clone(), |index| self.days[index].cost));
        let moved_by = expected_cost.filter(|expected| *expected != cost).and_then(|expected| {
            let moves = self.campaigns.iter().map(|SelectedCampaign { days, .. }| {
                let (own, usual) = (days.cost(history.end), days.usual_cost(history.clone()));
                (if cost > expected { own - usual } else { usual - own }, &days.name)
            });
            moves.max().filter(|(moved, _)| *moved > Money::ZERO).map(|(_, name)| name.clone())
        });
        Day { date, cost, expected_cost, clicks, conversions, moved_by }
    }

    /// Judges the day that follows `history`.
    fn judge(&self, date: Date, history: Range<usize>) -> Option<Row> {
        let days = &self.days[history.start..=history.end];
        let reported = self.coverage.dates.reported_share(date, ReportingDelay::LONG);
        let mut found = anomalies(days, reported);

        // A campaign that ended as planned explains a fall. So a fall must also show in the other campaigns alone.
        let running = self.campaigns.iter().filter(|campaign| campaign.ends_on.is_none_or(|end| end > date));
        let running = Vec::from_iter(running.map(|campaign| campaign.days));
        if running.len() < self.campaigns.len() && found.iter().any(Anomaly::is_fall) {
            let others = anomalies(&sum(running.iter().copied(), history.start..history.end + 1), reported);
            found.retain(|it| !it.is_fall() || others.iter().any(|other| other.metric == it.metric && other.is_fall()));
        }

        let evidence = found.iter().filter_map(|anomaly| anomaly.evidence).max()?;
        let main = found.remove(0);
        let likely_cause = match main.is_fall() {
            true => likely_cause(running, &main, history),
            false => likely_cause(self.campaigns.iter().map(|campaign| campaign.days), &main, history),
        };
        let (at_stake, spend_stopped) = (main.at_stake, spend_stopped(days).is_some());
        Some(Row { date, evidence, at_stake, likely_cause, main, spend_stopped, other_metrics: found })
    }
}

#[cfg(test)]
mod tests;
