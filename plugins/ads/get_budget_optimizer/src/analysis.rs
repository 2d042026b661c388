//! Shows the plan, and what it should bring.

use std::cmp::Reverse;

use mortise_ads::datasets::Budget;
use mortise_ads::evidence::Evidence;
use mortise_ads::{
    Analysis, CampaignKey, Coverage, Date, EditorFile, Figures, MAX_ROWS, Money, Tally, Window, divide, round,
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::plan::{Decision, Reason, THRESHOLDS, Thresholds, plan};
use crate::pool::{Pool, pools};

const MAX_NAMES: usize = 3;

#[derive(Serialize, JsonSchema)]
pub struct Summary {
    thresholds: Thresholds,
    totals: Totals,
    #[serde(skip_serializing_if = "Option::is_none")]
    csv: Option<EditorFile>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Totals {
    daily_budget: Money,
    /// Always the same as `dailyBudget`.
    proposed_daily_budget: Money,
    moved_per_day: Money,
    /// An estimate, over a period as long as this one.
    expected_conversions_change: f64,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    /// The campaigns or ad sets that spend it.
    name: String,
    /// Null for a lifetime budget.
    daily_budget: Option<Money>,
    change: Money,
    reason: Reason,
    proposed_daily_budget: Option<Money>,
    /// How sure it is that the budget performs unlike the others. Null if the difference could well be chance.
    evidence: Option<Evidence>,
    /// The connection's group that it was compared within.
    group: Option<String>,
    /// The least that the platform accepts, where that is known.
    min_daily_budget: Option<Money>,
    /// The day of its last change, if that is recent.
    #[schemars(with = "Option<String>")]
    changed_on: Option<Date>,
    daily_spend: Money,
    #[serde(flatten)]
    figures: Figures,
    lost_to_budget: Option<f64>,
    expected_conversions_change: f64,
    budget_id: String,
    /// Whether it is the budget of one whole campaign, and neither shared nor an ad set's.
    #[serde(skip)]
    is_one_campaigns: bool,
}

pub fn analyse(coverage: &Coverage, budgets: impl IntoIterator<Item = Budget>) -> Analysis<Summary, Row> {
    let pools = pools(coverage, budgets);
    let decisions = plan(coverage, &pools);
    let campaigns = pools.iter().flat_map(|pool| &pool.campaigns).map(CampaignKey::parts);
    let note_on_groups = coverage.note_on_groups(campaigns).filter(|_| pools.len() > 1);
    let all: Tally = pools.iter().filter(|pool| pool.selected).map(|pool| pool.tally).sum();
    let is_filtered = pools.iter().any(|pool| !pool.selected);
    let selected = pools.into_iter().zip(decisions).filter(|(pool, _)| pool.selected);
    let mut rows = Vec::from_iter(selected.map(|(pool, decision)| row(pool, decision, coverage.dates.period.days())));
    rows.sort_by_key(|row| Reverse((row.change.max(Money::ZERO - row.change), row.figures.cost)));

    let changed = rows.iter().filter(|row| row.change != Money::ZERO).count();
    let totals = Totals {
        daily_budget: rows.iter().filter_map(|row| row.daily_budget).sum(),
        proposed_daily_budget: rows.iter().filter_map(|row| row.proposed_daily_budget).sum(),
        moved_per_day: rows.iter().map(|row| row.change.max(Money::ZERO)).sum(),
        expected_conversions_change: round(rows.iter().map(|row| row.expected_conversions_change).sum()),
        figures: all.figures(),
    };
    let more_could_move = rows.iter().any(|row| row.reason == Reason::NextRound);
    Analysis::new(coverage.window, Summary { thresholds: THRESHOLDS, totals, csv: None }, rows)
        .note_if(changed == 0 && coverage.complete, "No move is worth making. Each row's reason says why.")
        .note_if(
            is_filtered,
            "Only the budgets that match `campaign` trade with each other. Leave it out for the whole plan.",
        )
        .note_if(
            more_could_move,
            "More budgets could move than fit in one list. These are the largest moves, and they balance. Apply them, \
             and a later run gives the rest.",
        )
        .note_if(
            changed > 0 && !coverage.dates.ends_yesterday(),
            "The budgets are today's, but they are judged on these earlier dates. Prefer a period up to yesterday.",
        )
        .with_note(note_on_groups)
}

/// The budgets that change, as a file for Google Ads Editor.
pub fn as_file(coverage: &Coverage, budgets: impl IntoIterator<Item = Budget>) -> Analysis<Summary, Row> {
    // The rows that change come first, and a plan changes no more than this many.
    let plan = analyse(&Coverage { window: Window { skipped: 0, most: MAX_ROWS }, ..coverage.clone() }, budgets);
    let (mut file, mut left_out) = (EditorFile::new(&["Campaign", "Campaign Daily Budget"]), 0);
    for row in plan.rows.iter().filter(|row| row.change != Money::ZERO) {
        match row.proposed_daily_budget.filter(|_| row.is_one_campaigns) {
            Some(budget) => file.push(&[&row.name, &budget.units().to_string()]),
            None => left_out += 1,
        }
    }
    let by_hand = format!(
        "The file lacks {left_out} of the changes, to budgets that are shared. Call again without `format` to see \
         those, and make them by hand, or the plan does not balance."
    );
    let mut analysis = Analysis::of_file(file, |file| Summary { csv: Some(file), ..plan.summary });
    analysis.notes.splice(..0, plan.notes);
    analysis.note_if(left_out > 0, &by_hand)
}

fn row(pool: Pool, decision: Decision, days: u16) -> Row {
    let change = Money::from_micros(decision.change_micros);
    let daily_budget = pool.daily_micros.map(Money::from_micros);
    let daily_spend = pool.tally.cost.units() / f64::from(days);
    let spend_factor = divide(daily_spend + change.units(), daily_spend).unwrap_or(1.0);
    let mut name = pool.names.iter().take(MAX_NAMES).cloned().collect::<Vec<_>>().join(", ");
    if pool.names.len() > MAX_NAMES {
        name += &format!(" and {} more", pool.names.len() - MAX_NAMES);
    }
    Row {
        is_one_campaigns: pool.campaigns.len() == 1 && pool.campaigns.iter().all(|campaign| campaign.name == name),
        budget_id: pool.id,
        name,
        daily_budget,
        proposed_daily_budget: daily_budget.map(|budget| budget + change),
        change,
        reason: decision.reason,
        evidence: decision.evidence,
        group: pool.groups.iter().flatten().cloned().reduce(|groups, group| groups + ", " + &group),
        min_daily_budget: pool.min_daily_micros.map(Money::from_micros),
        changed_on: pool.changed_on.filter(|_| decision.reason == Reason::RecentlyChanged),
        expected_conversions_change: round(pool.tally.conversions() * (spend_factor.powf(THRESHOLDS.elasticity) - 1.0)),
        daily_spend: Money::estimate(daily_spend),
        lost_to_budget: pool.lost_to_budget.get(),
        figures: pool.tally.figures(),
    }
}

#[cfg(test)]
mod tests;
