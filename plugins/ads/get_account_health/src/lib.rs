mod analysis;

use std::time::Duration;

use mortise_ads::datasets::{Campaign, CampaignDay};
use mortise_ads::{DateRange, Outcome, Source, limits, read_datasets};
use mortise_sdk::{Report, Result, plugin, tool};

use crate::analysis::{Row, Summary, analyse};

fn report() -> Report {
    Report::new("account_health", Duration::from_mins(15)).requires::<CampaignDay>().optional::<Campaign>()
}

/// Start here for "how are my ads doing?". Gives an ad account's cost, clicks and conversions against the previous
/// period, and its campaigns with their problems: spend without conversions, a rising cost per conversion, not
/// serving, disapproved ads, limited by budget.
#[tool(title = "Account health", read_only, report = report())]
fn get_account_health(#[serde(rename = "dateRange")] range: DateRange) -> Result<Outcome<Summary, Row>> {
    let mut source = Source::new(range).with_history(range.days());
    let states = source.optional()?;
    source.analyse(|scope, days| analyse(scope.period, days, states))
}

plugin! { tools: [get_account_health], permissions: read_datasets(), limits: limits() }
