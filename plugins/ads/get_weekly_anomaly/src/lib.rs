mod analysis;
mod baseline;

use std::time::Duration;

use mortise_ads::datasets::CampaignDay;
use mortise_ads::{DateRange, Outcome, Source, limits, read_datasets};
use mortise_sdk::{Report, Result, plugin, tool};

use crate::analysis::{BASELINE_DAYS, Row, Summary, analyse};

fn report() -> Report {
    Report::new("weekly_anomaly", Duration::from_hours(1)).requires::<CampaignDay>()
}

/// Finds days whose cost, impressions, clicks or conversions stand out from the same weekday in the eight weeks
/// before, with the campaign most likely behind each.
#[tool(title = "Weekly anomalies", read_only, report = report())]
fn get_weekly_anomaly(#[serde(rename = "dateRange")] range: DateRange) -> Result<Outcome<Summary, Row>> {
    Source::new(range).with_history(BASELINE_DAYS).analyse(|scope, days| analyse(scope.period, days))
}

plugin! { tools: [get_weekly_anomaly], permissions: read_datasets(), limits: limits() }
