//! Compares a period with the one before, and ranks each campaign's problems by the money at stake.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use mortise_ads::datasets::{Campaign, CampaignDay};
use mortise_ads::{Analysis, Figures, Money, Period, Tally, change};
use schemars::JsonSchema;
use serde::Serialize;

const CPA_RISE: f64 = 0.2;
const MIN_PREVIOUS_CONVERSIONS: f64 = 5.0;
/// A whole week, so that a campaign that rests at weekends is not taken for a stalled one.
const SILENT_DAYS: u16 = 7;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    thresholds: Thresholds,
    totals: Figures,
    previous_dates: Period,
    previous_totals: Figures,
    change: Change,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Thresholds {
    /// The rise in cost per conversion that is flagged, as a fraction.
    cpa_rise: f64,
    /// The conversions that the previous period needs for its cost per conversion to mean something.
    min_previous_conversions: f64,
    /// The cost from which a campaign without conversions is flagged.
    no_conversions_from_cost: Money,
    /// A running campaign with no impression in this many last days is not serving.
    silent_days: u16,
}

/// Against the previous period, as fractions: 0.25 is a quarter more.
#[derive(Serialize, JsonSchema)]
struct Change {
    cost: Option<f64>,
    conversions: Option<f64>,
    cpa: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    campaign: String,
    findings: Vec<Finding>,
    /// The largest amount that one of the findings puts at stake.
    at_stake: Money,
    #[serde(flatten)]
    figures: Figures,
    change: Change,
    /// Whether it runs today; null if the platform does not say.
    active: Option<bool>,
    campaign_id: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Finding {
    SpendWithoutConversions,
    CpaUp,
    NotServing,
    AdsDisapproved,
    LimitedByBudget,
}

#[derive(Default)]
struct History {
    name: String,
    state: Option<Campaign>,
    now: Tally,
    before: Tally,
    served_lately: bool,
}

pub fn analyse(
    period: Period,
    days: impl IntoIterator<Item = CampaignDay>,
    states: Vec<Campaign>,
) -> Analysis<Summary, Row> {
    let (previous, lately) = (period.previous(), Period::ending(period.end, SILENT_DAYS));
    let mut campaigns = BTreeMap::<String, History>::new();
    for day in days {
        let history = campaigns.entry(day.campaign_id).or_default();
        history.name = day.campaign_name;
        history.served_lately |= lately.contains(day.date) && day.metrics.impressions > 0;
        if period.contains(day.date) {
            history.now += day.metrics;
        } else if previous.contains(day.date) {
            history.before += day.metrics;
        }
    }
    for state in states {
        let history = campaigns.entry(state.campaign_id.clone()).or_default();
        history.name.clone_from(&state.campaign_name);
        history.state = Some(state);
    }

    let now: Tally = campaigns.values().map(|history| history.now).sum();
    let before: Tally = campaigns.values().map(|history| history.before).sum();
    let notable = now.notable_cost();
    let mut rows: Vec<Row> = campaigns.into_iter().filter_map(|(id, history)| history.into_row(id, notable)).collect();
    rows.sort_by_key(|row| Reverse((row.at_stake, !row.findings.is_empty(), row.figures.cost)));

    let should_have_converted = rows.iter().any(|row| row.findings.contains(&Finding::SpendWithoutConversions));
    let summary = Summary {
        thresholds: Thresholds {
            cpa_rise: CPA_RISE,
            min_previous_conversions: MIN_PREVIOUS_CONVERSIONS,
            no_conversions_from_cost: notable,
            silent_days: SILENT_DAYS,
        },
        totals: now.figures(),
        previous_dates: previous,
        previous_totals: before.figures(),
        change: Change::between(&now, &before),
    };
    Analysis::new(summary, rows).note_if(
        should_have_converted && !now.converted(),
        "The whole account spent without one conversion. Check conversion tracking before cutting any campaign.",
    )
}

impl History {
    /// A campaign that did nothing in either period, and should not have, gets no row.
    fn into_row(self, campaign_id: String, notable: Money) -> Option<Row> {
        let findings = self.findings(notable);
        let delivered = self.now.max(self.before) > Tally::default();
        (delivered || !findings.is_empty()).then(|| Row {
            campaign_id,
            campaign: self.name,
            active: self.state.map(|state| state.active),
            at_stake: findings.iter().map(|&(_, amount)| amount).max().unwrap_or_default(),
            findings: findings.into_iter().map(|(finding, _)| finding).collect(),
            figures: self.now.figures(),
            change: Change::between(&self.now, &self.before),
        })
    }

    fn findings(&self, notable: Money) -> Vec<(Finding, Money)> {
        let mut findings = Vec::new();
        if self.state.as_ref().is_none_or(|state| !state.other_goal) {
            let barren = self.now.spent_without_converting(notable);
            findings.extend(barren.then_some((Finding::SpendWithoutConversions, self.now.cost)));
            findings.extend(self.cost_of_cpa_rise().map(|extra| (Finding::CpaUp, extra)));
        }

        let Some(state) = self.state.as_ref().filter(|state| state.active) else { return findings };
        if state.blocked || !self.served_lately {
            findings.push((Finding::NotServing, self.now.cost.max(self.before.cost)));
        }
        // No figure says what these two cost, so they rank after the findings that have an amount.
        findings.extend(state.ads_disapproved.then_some((Finding::AdsDisapproved, Money::ZERO)));
        findings.extend(state.limited_by_budget.then_some((Finding::LimitedByBudget, Money::ZERO)));
        findings
    }

    /// What this period's conversions cost beyond the previous period's price.
    fn cost_of_cpa_rise(&self) -> Option<Money> {
        let (cpa, previous_cpa) = (self.now.cpa()?, self.before.cpa()?);
        let flagged = self.before.conversions() >= MIN_PREVIOUS_CONVERSIONS && change(cpa, previous_cpa)? >= CPA_RISE;
        flagged.then(|| Money::estimate((cpa - previous_cpa) * self.now.conversions()))
    }
}

impl Change {
    fn between(now: &Tally, before: &Tally) -> Self {
        Self {
            cost: change(now.cost.units(), before.cost.units()),
            conversions: change(now.conversions(), before.conversions()),
            cpa: now.cpa().zip(before.cpa()).and_then(|(now, before)| change(now, before)),
        }
    }
}

#[cfg(test)]
mod tests;
