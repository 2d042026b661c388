mod analysis;
mod plan;
mod pool;
mod trade;

use std::time::Duration;

use mortise_ads::datasets::{Budget, SeparateSpend};
use mortise_ads::{Format, Outcome, Paged, Paging, Question, Source, limits, read_datasets, view};
use mortise_sdk::{Report, Result, plugin, tool};

use crate::analysis::{Row, Summary, analyse, as_file};

fn report() -> Report {
    Report::new("budget_optimizer", Duration::from_mins(30)).requires::<Budget>().optional::<SeparateSpend>()
}

/// Proposes daily budgets that move money from the worst campaigns to good ones that their budget holds back. The
/// changes add up to zero, none is over 20%, and a budget that changed in the last week is left alone. It
/// changes nothing in the account.
#[tool(title = "Budget optimizer", read_only, report = report(), view = VIEW, listed_output_levels = 1)]
fn get_budget_optimizer(
    #[serde(flatten)] question: Question,
    /// `csv` gives the changes as a file for Google Ads Editor.
    format: Option<Format>,
    #[serde(flatten)] paging: Paging,
) -> Result<Paged<Outcome<Summary, Row>>> {
    let format = Format::checked(format)?;
    let (mut source, budgets) = Source::open(&question, |_| 0, |_, rows| Vec::from_iter(rows))?;
    source.separate_spend()?;
    source.finish((&paging, format), |coverage| match format {
        Format::Json => analyse(coverage, budgets),
        Format::Csv => as_file(coverage, budgets),
    })
}

view!(budget_optimizer_view);

plugin! {
    tools: [get_budget_optimizer],
    resources: [budget_optimizer_view],
    permissions: read_datasets(),
    limits: limits(),
}
