mod analysis;
mod findings;
mod history;
mod separate;

use std::time::Duration;

use mortise_ads::datasets::{Campaign, CampaignDay, SeparateSpend};
use mortise_ads::{Outcome, Paged, Paging, Question, Source, limits, read_datasets, view};
use mortise_sdk::{Report, Result, plugin, tool};

use crate::analysis::{Row, Summary, analyse};
use crate::history::{days_before, histories};

fn report() -> Report {
    Report::new("account_health", Duration::from_mins(15))
        .requires::<CampaignDay>()
        .optional::<Campaign>()
        .optional::<SeparateSpend>()
}

/// Start here for "how are my ads doing?". Gives an ad account's cost, clicks and conversions against the previous
/// period, and its campaigns with their problems: spend without conversions, a rising cost per conversion, not
/// serving, disapproved ads, limited by budget. Act on `findings`. What is under `watch` may be chance.
#[tool(title = "Account health", read_only, report = report(), view = VIEW, listed_output_levels = 1)]
fn get_account_health(
    #[serde(flatten)] question: Question,
    #[serde(flatten)] paging: Paging,
) -> Result<Paged<Outcome<Summary, Row>>> {
    let (mut source, histories) = Source::open(&question, days_before, histories)?;
    let (states, separate) = (source.optional()?, source.separate_spend()?);
    source.finish((&paging, ()), |coverage| analyse(coverage, histories, states, separate))
}

view!(account_health_view);

plugin! {
    tools: [get_account_health],
    resources: [account_health_view],
    permissions: read_datasets(),
    limits: limits(),
}
