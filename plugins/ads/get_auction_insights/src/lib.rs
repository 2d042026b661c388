mod advice;
mod analysis;

use std::time::Duration;

use mortise_ads::datasets::{Competitor, ImpressionShare};
use mortise_ads::{Outcome, Paged, Paging, Question, Source, limits, read_datasets, view};
use mortise_sdk::{Report, Result, plugin, tool};

use crate::analysis::{Row, Summary, analyse};

fn report() -> Report {
    Report::new("auction_insights", Duration::from_hours(6)).requires::<ImpressionShare>().optional::<Competitor>()
}

/// Shows the share of search auctions that each campaign wins, whether it loses the rest to budget or to rank, and
/// the competitors where the platform names them. It advises more budget only for a campaign that converts well.
#[tool(title = "Auction insights", read_only, report = report(), view = VIEW, listed_output_levels = 1)]
fn get_auction_insights(
    #[serde(flatten)] question: Question,
    #[serde(flatten)] paging: Paging,
) -> Result<Paged<Outcome<Summary, Row>>> {
    let (mut source, campaigns) = Source::open(&question, |_| 0, |_, rows| Vec::from_iter(rows))?;
    let competitors = source.optional()?;
    source.finish((&paging, ()), |coverage| analyse(coverage, campaigns, competitors))
}

view!(auction_insights_view);

plugin! {
    tools: [get_auction_insights],
    resources: [auction_insights_view],
    permissions: read_datasets(),
    limits: limits(),
}
