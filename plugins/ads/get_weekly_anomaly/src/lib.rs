mod analysis;
mod anomaly;
mod baseline;
mod series;

use std::time::Duration;

use mortise_ads::datasets::{Campaign, CampaignDay, SeparateSpend};
use mortise_ads::{Outcome, Question, Source, limits, read_datasets};
use mortise_sdk::{Report, Result, plugin, tool};

use crate::analysis::{Row, Summary, analyse};
use crate::series::{BASELINE_DAYS, days_by_campaign};

fn report() -> Report {
    Report::new("weekly_anomaly", Duration::from_hours(1))
        .requires::<CampaignDay>()
        .optional::<Campaign>()
        .optional::<SeparateSpend>()
}

/// Finds days whose cost, impressions, clicks or conversions stand out from the same weekday in the eight weeks
/// before, with the campaign most likely behind each. A day whose `evidence` is `watch` may be chance.
#[tool(title = "Weekly anomalies", read_only, report = report())]
fn get_weekly_anomaly(#[serde(flatten)] question: Question) -> Result<Outcome<Summary, Row>> {
    let (mut source, days) = Source::open(&question, |_| BASELINE_DAYS, days_by_campaign)?;
    let states = source.optional()?;
    source.separate_spend()?;
    source.finish(|coverage| analyse(coverage, days, &states))
}

plugin! { tools: [get_weekly_anomaly], permissions: read_datasets(), limits: limits() }
