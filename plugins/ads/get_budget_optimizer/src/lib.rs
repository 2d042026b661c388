mod analysis;
mod plan;
mod pool;

use std::time::Duration;

use mortise_ads::datasets::Budget;
use mortise_ads::{DateRange, Outcome, Source, limits, read_datasets};
use mortise_sdk::{Report, Result, plugin, tool};

use crate::analysis::{Row, Summary, analyse};

fn report() -> Report {
    Report::new("budget_optimizer", Duration::from_mins(30)).requires::<Budget>()
}

/// Proposes daily budgets that move money from the worst campaigns to good ones that their budget holds back. The
/// total stays the same and no budget moves by more than 20%. It changes nothing in the account.
#[tool(title = "Budget optimizer", read_only, report = report())]
fn get_budget_optimizer(#[serde(rename = "dateRange")] range: DateRange) -> Result<Outcome<Summary, Row>> {
    Source::new(range).analyse(|scope, budgets| analyse(budgets, scope.period.days(), &scope.currency))
}

plugin! { tools: [get_budget_optimizer], permissions: read_datasets(), limits: limits() }
