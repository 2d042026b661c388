mod analysis;

use std::time::Duration;

use mortise_ads::datasets::{AssetGroup, CampaignChannel};
use mortise_ads::{Outcome, Paged, Paging, Question, Source, limits, read_datasets, view};
use mortise_sdk::{Report, Result, plugin, tool};

use crate::analysis::{Row, Summary, analyse};

fn report() -> Report {
    Report::new("pmax_breakdown", Duration::from_hours(2)).requires::<CampaignChannel>().optional::<AssetGroup>()
}

/// Shows where Performance Max money went, by channel (Search, Shopping, YouTube, Display and others) and by asset
/// group, and flags spend without conversions, disapproved asset groups and poor ad strength. Act on `findings`. What
/// is under `watch` may be chance.
#[tool(title = "Performance Max breakdown", read_only, report = report(), view = VIEW, listed_output_levels = 1)]
fn get_pmax_breakdown(
    #[serde(flatten)] question: Question,
    #[serde(flatten)] paging: Paging,
) -> Result<Paged<Outcome<Summary, Row>>> {
    let (mut source, channels) = Source::open(&question, |_| 0, |_, rows| Vec::from_iter(rows))?;
    let asset_groups = source.optional()?;
    source.finish((&paging, ()), |coverage| analyse(coverage, channels, asset_groups))
}

view!(pmax_breakdown_view);

plugin! {
    tools: [get_pmax_breakdown],
    resources: [pmax_breakdown_view],
    permissions: read_datasets(),
    limits: limits(),
}
