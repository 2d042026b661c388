//! Shows the plan, and what it should bring.

use std::cmp::Reverse;

use mortise_ads::datasets::Budget;
use mortise_ads::{Analysis, Figures, MAX_ROWS, Money, Tally, divide, minor_unit, round};
use schemars::JsonSchema;
use serde::Serialize;

use crate::plan::{Decision, Reason, THRESHOLDS, Thresholds, plan};
use crate::pool::{Pool, pools};

const MAX_NAMES: usize = 3;

#[derive(Serialize, JsonSchema)]
pub struct Summary {
    thresholds: Thresholds,
    totals: Totals,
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
    daily_spend: Money,
    #[serde(flatten)]
    figures: Figures,
    lost_to_budget: Option<f64>,
    expected_conversions_change: f64,
    budget_id: String,
}

pub fn analyse(budgets: impl IntoIterator<Item = Budget>, days: u16, currency: &str) -> Analysis<Summary, Row> {
    let pools = pools(budgets);
    let decisions = plan(&pools, days, minor_unit(currency));
    let all: Tally = pools.iter().map(|pool| pool.tally).sum();
    let mut rows: Vec<Row> =
        pools.into_iter().zip(decisions).map(|(pool, decision)| row(pool, decision, days)).collect();
    rows.sort_by_key(|row| Reverse((row.change.max(Money::ZERO - row.change), row.figures.cost)));

    let changed = rows.iter().filter(|row| row.change != Money::ZERO).count();
    let totals = Totals {
        daily_budget: rows.iter().filter_map(|row| row.daily_budget).sum(),
        proposed_daily_budget: rows.iter().filter_map(|row| row.proposed_daily_budget).sum(),
        moved_per_day: rows.iter().map(|row| row.change.max(Money::ZERO)).sum(),
        expected_conversions_change: round(rows.iter().map(|row| row.expected_conversions_change).sum()),
        figures: all.figures(),
    };
    Analysis::new(Summary { thresholds: THRESHOLDS, totals }, rows)
        .note_if(changed == 0, "No move is worth making. Each row's reason says why.")
        .note_if(
            changed > MAX_ROWS,
            "More budgets change than are listed, so the listed changes alone may not balance.",
        )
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
        budget_id: pool.id,
        name,
        daily_budget,
        proposed_daily_budget: daily_budget.map(|budget| budget + change),
        change,
        reason: decision.reason,
        expected_conversions_change: round(pool.tally.conversions() * (spend_factor.powf(THRESHOLDS.elasticity) - 1.0)),
        daily_spend: Money::estimate(daily_spend),
        lost_to_budget: pool.lost_to_budget.get(),
        figures: pool.tally.figures(),
    }
}

#[cfg(test)]
mod tests;
