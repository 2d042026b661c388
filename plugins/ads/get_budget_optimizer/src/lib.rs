mod analysis;
mod plan;
mod pool;
mod trade;

use std::time::Duration;

use mortise_ads::datasets::{Budget, SeparateSpend};
use mortise_ads::{Outcome, Question, Source, limits, read_datasets};
use mortise_sdk::{Report, Result, plugin, tool};

use crate::analysis::{Row, Summary, analyse};

fn report() -> Report {
    Report::new("budget_optimizer", Duration::from_mins(30)).requires::<Budget>().optional::<SeparateSpend>()
}

/// Proposes daily budgets that move money from the worst campaigns to good ones that their budget holds back. The
/// listed changes add up to zero, none is over 20%, and a budget that changed in the last week is left alone. It
/// changes nothing in the account.
#[tool(title = "Budget optimizer", read_only, report = report())]
fn get_budget_optimizer(#[serde(flatten)] question: Question) -> Result<Outcome<Summary, Row>> {
    let (mut source, budgets) = Source::open(&question, |_| 0, |_, rows| Vec::from_iter(rows))?;
    source.separate_spend()?;
    source.finish(|coverage| analyse(coverage, budgets))
}

plugin! { tools: [get_budget_optimizer], permissions: read_datasets(), limits: limits() }
