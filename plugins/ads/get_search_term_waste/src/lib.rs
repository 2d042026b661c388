mod analysis;
mod terms;
mod verdict;

use std::time::Duration;

use mortise_ads::datasets::{CampaignDay, SearchTerm};
use mortise_ads::{Outcome, Question, Source, limits, read_datasets};
use mortise_sdk::{Report, Result, plugin, tool};

use crate::analysis::{Row, Summary, analyse};
use crate::terms::Terms;

fn report() -> Report {
    Report::new("search_term_waste", Duration::from_hours(1)).requires::<SearchTerm>().optional::<CampaignDay>()
}

/// Finds search terms that cost several conversions' worth and brought next to none. It says which to add as negative
/// keywords, which keywords to pause, and which only to review, since they may be chance.
#[tool(title = "Search term waste", read_only, report = report())]
fn get_search_term_waste(#[serde(flatten)] question: Question) -> Result<Outcome<Summary, Row>> {
    let (mut source, terms) = Source::open(&question, |_| 0, |_, rows| Terms::collect(rows))?;
    let days = source.optional()?;
    source.finish(|coverage| analyse(coverage, &terms, days))
}

plugin! { tools: [get_search_term_waste], permissions: read_datasets(), limits: limits().memory("512 MiB") }
