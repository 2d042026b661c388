mod analysis;

use std::time::Duration;

use mortise_ads::datasets::{AdRanking, KeywordScore};
use mortise_ads::{Outcome, Question, Source, limits, read_datasets};
use mortise_sdk::{Report, Result, platform, plugin, tool};

use crate::analysis::{Ratings, Row, Summary, analyse};

fn report() -> Report {
    Report::new("quality_score", Duration::from_hours(6)).requires::<KeywordScore>().or::<AdRanking>()
}

/// Shows how much is spent on poorly rated keywords, and what to fix in each: ad relevance, landing page or expected
/// click rate. On a platform without a 1-10 quality score it gives the ads' rankings instead.
#[tool(title = "Quality score", read_only, report = report())]
fn get_quality_score(#[serde(flatten)] question: Question) -> Result<Outcome<Summary, Row>> {
    let (source, ratings) = if platform::supplies::<KeywordScore>() {
        Source::open(&question, |_| 0, |_, keywords| Ratings::of_keywords(keywords))?
    } else {
        Source::open(&question, |_| 0, |_, ads| Ratings::of_ads(ads))?
    };
    source.finish(|coverage| analyse(coverage, ratings))
}

plugin! { tools: [get_quality_score], permissions: read_datasets(), limits: limits() }
