mod analysis;

use std::time::Duration;

use mortise_ads::datasets::{AdRanking, KeywordScore};
use mortise_ads::{Outcome, Paged, Paging, Question, Source, limits, read_datasets, view};
use mortise_sdk::{Report, Result, platform, plugin, tool};

use crate::analysis::{Ratings, Row, Summary, analyse};

fn report() -> Report {
    Report::new("quality_score", Duration::from_hours(6)).requires::<KeywordScore>().or::<AdRanking>()
}

/// Shows how much is spent on poorly rated keywords, and what to fix in each: ad relevance, landing page or expected
/// click rate. On a platform without a 1-10 quality score it gives the ads' rankings instead.
#[tool(title = "Quality score", read_only, report = report(), view = VIEW, listed_output_levels = 1)]
fn get_quality_score(
    #[serde(flatten)] question: Question,
    #[serde(flatten)] paging: Paging,
) -> Result<Paged<Outcome<Summary, Row>>> {
    let (source, ratings) = if platform::supplies::<KeywordScore>() {
        Source::open(&question, |_| 0, |_, keywords| Ratings::of_keywords(keywords))?
    } else {
        Source::open(&question, |_| 0, |_, ads| Ratings::of_ads(ads))?
    };
    source.finish((&paging, ()), |coverage| analyse(coverage, ratings))
}

view!(quality_score_view);

plugin! {
    tools: [get_quality_score],
    resources: [quality_score_view],
    permissions: read_datasets(),
    limits: limits(),
}
