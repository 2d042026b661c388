mod analysis;

use std::time::Duration;

use mortise_ads::datasets::{AssetGroup, CampaignChannel};
use mortise_ads::{DateRange, Outcome, Source, limits, read_datasets};
use mortise_sdk::{Report, Result, plugin, tool};

use crate::analysis::{Row, Summary, analyse};

fn report() -> Report {
    Report::new("pmax_breakdown", Duration::from_hours(2)).requires::<CampaignChannel>().optional::<AssetGroup>()
}

/// Shows where Performance Max money went, by channel (Search, YouTube, Display and others) and by asset group, and
/// flags spend without conversions and poor ad strength.
#[tool(title = "Performance Max breakdown", read_only, report = report())]
fn get_pmax_breakdown(#[serde(rename = "dateRange")] range: DateRange) -> Result<Outcome<Summary, Row>> {
    let mut source = Source::new(range);
    let asset_groups = source.optional()?;
    source.analyse(|_, channels| analyse(channels, asset_groups))
}

plugin! { tools: [get_pmax_breakdown], permissions: read_datasets(), limits: limits() }
