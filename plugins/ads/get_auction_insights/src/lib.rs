mod analysis;

use std::time::Duration;

use mortise_ads::datasets::{Competitor, ImpressionShare};
use mortise_ads::{DateRange, Outcome, Source, limits, read_datasets};
use mortise_sdk::{Report, Result, plugin, tool};

use crate::analysis::{Row, Summary, analyse};

fn report() -> Report {
    Report::new("auction_insights", Duration::from_hours(6)).requires::<ImpressionShare>().optional::<Competitor>()
}

/// Shows the share of search auctions that each campaign wins, whether it loses the rest to budget or to rank, and
/// the competitors where the platform names them.
#[tool(title = "Auction insights", read_only, report = report())]
fn get_auction_insights(#[serde(rename = "dateRange")] range: DateRange) -> Result<Outcome<Summary, Row>> {
    let mut source = Source::new(range);
    let competitors = source.optional()?;
    source.analyse(|_, campaigns| analyse(campaigns, competitors))
}

plugin! { tools: [get_auction_insights], permissions: read_datasets(), limits: limits() }
