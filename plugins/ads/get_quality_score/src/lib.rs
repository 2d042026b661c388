mod analysis;

use std::time::Duration;

use mortise_ads::datasets::{AdRanking, KeywordScore};
use mortise_ads::{DateRange, Outcome, Source, limits, read_datasets};
use mortise_sdk::{Report, Result, platform, plugin, tool};

use crate::analysis::{Row, Summary, analyse_ads, analyse_keywords};

fn report() -> Report {
    Report::new("quality_score", Duration::from_hours(6)).requires::<KeywordScore>().or::<AdRanking>()
}

/// Shows how much is spent on poorly rated keywords, and what to fix in each: ad relevance, landing page or expected
/// click rate. On a platform without a 1-10 quality score it gives the ads' rankings instead.
#[tool(title = "Quality score", read_only, report = report())]
fn get_quality_score(#[serde(rename = "dateRange")] range: DateRange) -> Result<Outcome<Summary, Row>> {
    if platform::supplies::<KeywordScore>() {
        Source::new(range).analyse(|_, keywords| analyse_keywords(keywords))
    } else {
        Source::new(range).analyse(|_, ads| analyse_ads(ads))
    }
}

plugin! { tools: [get_quality_score], permissions: read_datasets(), limits: limits() }
