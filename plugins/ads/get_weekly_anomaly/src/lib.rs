mod analysis;
mod anomaly;
mod baseline;
mod movers;
mod series;

use std::time::Duration;

use mortise_ads::datasets::{Campaign, CampaignChange, CampaignDay, SeparateSpend};
use mortise_ads::{Date, Outcome, Paged, Paging, Period, Question, Source, limits, read_datasets, view};
use mortise_sdk::{Error, Report, Result, platform, plugin, tool};

use crate::analysis::{Row, Summary, analyse};
use crate::movers::{AskedDay, changes_period};
use crate::series::{BASELINE_DAYS, days_by_campaign};

fn report() -> Report {
    Report::new("weekly_anomaly", Duration::from_hours(1))
        .requires::<CampaignDay>()
        .optional::<Campaign>()
        .optional::<CampaignChange>()
        .optional::<SeparateSpend>()
}

/// Gives spend by day, and the days whose cost, impressions, clicks or conversions stand out from the same weekday in
/// the eight weeks before. A day whose `evidence` is `watch` may be chance. For "why did spend fall on Tuesday?", give
/// `day`.
#[tool(title = "Weekly anomalies", read_only, report = report(), view = VIEW, listed_output_levels = 1)]
fn get_weekly_anomaly(
    #[serde(flatten)] question: Question,
    /// A day to explain, YYYY-MM-DD. `movers` then has its campaigns, with their changes of status or budget.
    day: Option<String>,
    #[serde(flatten)] paging: Paging,
) -> Result<Paged<Outcome<Summary, Row>>> {
    let (question, day) = question.with_day(&day)?;
    let (mut source, days) = Source::open(&question, |_| BASELINE_DAYS, days_by_campaign)?;
    let states = source.optional()?;
    source.separate_spend()?;
    let asked = day.map(|date| asked_day(&mut source, date)).transpose()?;
    let lacks_changes = day.is_some() && !platform::supplies::<CampaignChange>();
    source.finish((&paging, day), |coverage| {
        analyse(coverage, days, &states, asked.as_ref()).note_if(
            lacks_changes,
            "This platform does not tell of changes to statuses and budgets, so none are shown.",
        )
    })
}

fn asked_day(source: &mut Source, date: Date) -> Result<AskedDay> {
    let Period { start, end } = source.period();
    if !source.period().contains(date) {
        return Err(Error::invalid_arguments(format!("`day` must be in the period, which is {start} to {end}.")));
    }
    Ok(AskedDay { date, changes: source.optional_within(changes_period(date))? })
}

// `scripts/setup` installs uPlot.
view!(
    weekly_anomaly_view,
    style: "../../node_modules/uplot/dist/uPlot.min.css",
    scripts: ["../../node_modules/uplot/dist/uPlot.iife.min.js", "../day-chart.js"]
);

plugin! {
    tools: [get_weekly_anomaly],
    resources: [weekly_anomaly_view],
    permissions: read_datasets(),
    limits: limits(),
}
