//! Compares a period with the one before, and ranks each campaign's problems by the money at stake.

use std::cmp::Reverse;

use mortise_ads::datasets::{Campaign, SeparateSpend};
use mortise_ads::evidence::{Evidence, FEW_CONVERSIONS, WATCH_AT_CPAS, WATCH_Z, clear_z};
use mortise_ads::{Analysis, Change, Coverage, Figures, Money, Period, Tally, round};
use schemars::JsonSchema;
use serde::Serialize;

use crate::findings::{CPA_RISE, Finding, Problem, Yardsticks};
use crate::history::{Histories, History, SILENT_DAYS};
use crate::separate::{SeparateCampaign, separate_campaigns};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    thresholds: Thresholds,
    totals: Figures,
    previous_dates: Period,
    previous_totals: Figures,
    change: Change,
    #[serde(skip_serializing_if = "Option::is_none")]
    cost_with_separate_campaigns: Option<Money>,
    /// Such as GMV Max. They are not in `totals`.
    #[serde(skip_serializing_if = "Option::is_none")]
    separate_campaigns: Option<Vec<SeparateCampaign>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Thresholds {
    /// The least rise in cost per conversion that is flagged, as a fraction.
    cpa_rise: f64,
    /// The conversions that the previous period needs for its cost per conversion to mean something.
    min_previous_conversions: f64,
    /// The standard deviations from which a rise is worth watching, and from which it is clear.
    watch_z_score: f64,
    clear_z_score: f64,
    /// About the cost from which an average campaign without conversions is worth watching.
    no_conversions_from_cost: Money,
    /// A running campaign with no impression in this many last days is not serving.
    silent_days: u16,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    campaign: String,
    /// Problems that the platform states, or that chance does not explain.
    findings: Vec<Finding>,
    /// Signs of problems that may still be chance. Look again later, or over more days, before acting.
    watch: Vec<Finding>,
    /// The largest amount that one of these puts at stake.
    at_stake: Money,
    #[serde(flatten)]
    figures: Figures,
    change: Change,
    previous_cost: Money,
    /// Whether it runs today; null if the platform does not say.
    active: Option<bool>,
    campaign_id: String,
}

pub fn analyse(
    coverage: &Coverage,
    mut campaigns: Histories,
    states: Vec<Campaign>,
    separate: Vec<SeparateSpend>,
) -> Analysis<Summary, Row> {
    for state in states {
        let history = campaigns.entry(state.campaign_id.clone()).or_default();
        history.name.clone_from(&state.campaign_name);
        history.state = Some(state);
    }
    let yardsticks = Yardsticks::new(coverage, &campaigns);
    let selected =
        Vec::from_iter(campaigns.iter().filter(|(id, campaign)| coverage.selection.has((id, &campaign.name))));
    let now: Tally = selected.iter().map(|(_, campaign)| campaign.now.tally).sum();
    let before: Tally = selected.iter().map(|(_, campaign)| campaign.before.tally).sum();

    let mut judged =
        Vec::from_iter(selected.iter().map(|&(id, campaign)| (id, campaign, yardsticks.problems(id, campaign))));
    // A campaign that did nothing in either period, and should not have, gets no row.
    judged.retain(|(_, campaign, problems)| campaign.whole().tally > Tally::default() || !problems.is_empty());
    judged.sort_by_cached_key(|(_, campaign, problems)| {
        let clear = problems.iter().filter(|problem| problem.evidence == Evidence::Clear);
        Reverse((at_stake(clear), at_stake(problems), !problems.is_empty(), campaign.now.tally.cost))
    });
    let rows = Vec::from_iter(judged.iter().map(|(id, campaign, problems)| row(coverage, id, campaign, problems)));

    let separate = separate_campaigns(coverage, separate);
    let separate_cost = separate.iter().map(|campaign| campaign.cost).reduce(|sum, cost| sum + cost);
    let summary = Summary {
        thresholds: Thresholds {
            cpa_rise: CPA_RISE,
            min_previous_conversions: FEW_CONVERSIONS,
            watch_z_score: WATCH_Z,
            clear_z_score: round(clear_z(yardsticks.tested)),
            no_conversions_from_cost: Money::estimate(yardsticks.account.tally.cpa().unwrap_or(0.0) * WATCH_AT_CPAS),
            silent_days: SILENT_DAYS,
        },
        totals: now.figures(),
        previous_dates: coverage.dates.period.previous(),
        previous_totals: before.figures(),
        change: Change::between(coverage.complete, &now, &before),
        cost_with_separate_campaigns: separate_cost.map(|cost| now.cost + cost),
        separate_campaigns: separate_cost.map(|_| separate),
    };
    let nothing_converted = campaigns.values().all(|campaign| !campaign.now.tally.converted());
    let describes_today = rows
        .iter()
        .flat_map(|row| &row.findings)
        .any(|finding| matches!(finding, Finding::NotServing | Finding::AdsDisapproved | Finding::LimitedByBudget));
    Analysis::new(coverage.window, summary, rows)
        .note_if(
            coverage.complete && yardsticks.tested > 0 && nothing_converted,
            "The whole account spent without one conversion. Check conversion tracking before cutting any campaign.",
        )
        .note_if(
            describes_today && !coverage.dates.ends_yesterday(),
            "not_serving, ads_disapproved and limited_by_budget describe the campaigns today, not on these dates.",
        )
}

fn at_stake<'a>(problems: impl IntoIterator<Item = &'a Problem>) -> Money {
    problems.into_iter().map(|problem| problem.at_stake).max().unwrap_or_default()
}

fn row(coverage: &Coverage, id: &str, campaign: &History, problems: &[Problem]) -> Row {
    let with = |evidence| problems.iter().filter(move |problem| problem.evidence == evidence).map(|p| p.finding);
    Row {
        campaign_id: id.to_owned(),
        campaign: campaign.name.clone(),
        findings: with(Evidence::Clear).collect(),
        watch: with(Evidence::Watch).collect(),
        at_stake: at_stake(problems),
        figures: campaign.now.tally.figures(),
        change: Change::between(coverage.complete, &campaign.now.tally, &campaign.before.tally),
        previous_cost: campaign.before.tally.cost,
        active: campaign.state.as_ref().map(|state| state.active),
    }
}

#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
