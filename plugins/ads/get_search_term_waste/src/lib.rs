mod analysis;
mod negatives;
mod terms;
mod verdict;

use std::time::Duration;

use mortise_ads::datasets::{CampaignDay, SearchTerm};
use mortise_ads::{Format, Outcome, Paged, Paging, Question, Source, limits, read_datasets, view};
use mortise_sdk::{Report, Result, plugin, tool};

use crate::analysis::{Row, Summary, analyse};
use crate::terms::Terms;

fn report() -> Report {
    Report::new("search_term_waste", Duration::from_hours(1)).requires::<SearchTerm>().optional::<CampaignDay>()
}

/// Finds search terms that cost several conversions' worth and brought next to none. It says which to add as negative
/// keywords, which keywords to pause, and which only to review, since they may be chance.
#[tool(title = "Search term waste", read_only, report = report(), view = VIEW, listed_output_levels = 1)]
fn get_search_term_waste(
    #[serde(flatten)] question: Question,
    /// `csv` gives all negative keywords as a file for Google Ads Editor.
    format: Option<Format>,
    #[serde(flatten)] paging: Paging,
) -> Result<Paged<Outcome<Summary, Row>>> {
    let format = Format::checked(format)?;
    let (mut source, terms) = Source::open(&question, |_| 0, |_, rows| Terms::collect(rows))?;
    let days = source.optional()?;
    source.finish((&paging, format), |coverage| analyse(coverage, &terms, days, format))
}

view!(search_term_waste_view);

plugin! {
    tools: [get_search_term_waste],
    resources: [search_term_waste_view],
    permissions: read_datasets(),
    limits: limits().memory("512 MiB"),
}
