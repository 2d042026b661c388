mod analysis;

use std::time::Duration;

use mortise_ads::datasets::{CampaignDay, SearchTerm};
use mortise_ads::{DateRange, Outcome, Source, limits, read_datasets};
use mortise_sdk::{Report, Result, plugin, tool};

use crate::analysis::{Row, Summary, analyse};

fn report() -> Report {
    Report::new("search_term_waste", Duration::from_hours(1)).requires::<SearchTerm>().optional::<CampaignDay>()
}

/// Finds search terms that cost more than a conversion should and brought none, and says which to add as negative
/// keywords and which to review.
#[tool(title = "Search term waste", read_only, report = report())]
fn get_search_term_waste(#[serde(rename = "dateRange")] range: DateRange) -> Result<Outcome<Summary, Row>> {
    let mut source = Source::new(range);
    let account = source.optional::<CampaignDay>()?.into_iter().map(|day| day.metrics).sum();
    source.analyse(|_, terms| analyse(terms, account))
}

plugin! { tools: [get_search_term_waste], permissions: read_datasets(), limits: limits().memory("512 MiB") }
