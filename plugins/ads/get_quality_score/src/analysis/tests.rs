use mortise_ads::datasets::Metrics;
use mortise_ads::testing::{assert_row_order_is_irrelevant, coverage, money, random_metrics, spent};

use super::*;

fn keyword(text: &str, score: Option<u8>, metrics: Metrics) -> KeywordScore {
    KeywordScore { keyword: text.into(), score, metrics, ..KeywordScore::default() }
}

fn analyse_keywords(keywords: impl IntoIterator<Item = KeywordScore>) -> Analysis<Summary, Row> {
    analyse(&coverage(30), Ratings::of_keywords(keywords))
}

#[test]
fn the_score_is_weighted_by_the_impressions_of_rated_keywords() {
    let seen = |impressions| Metrics { impressions, ..spent(1.0, 0.0) };
    let keywords = [keyword("a", Some(10), seen(300)), keyword("b", Some(2), seen(100)), keyword("c", None, seen(900))];
    let totals = analyse_keywords(keywords).summary.totals;
    assert_eq!((totals.weighted_score, totals.rated, totals.unrated, totals.low), (Some(8.0), 2, 1, 1));
}

#[test]
fn low_scores_come_first_with_their_fix() {
    let report = analyse_keywords([
        keyword("seven", Some(7), spent(50.0, 1.0)),
        keyword("six", Some(6), spent(20.0, 1.0)),
        keyword("five", Some(5), spent(15.0, 1.0)),
        KeywordScore { landing_page: Some(Rating::BelowAverage), ..keyword("four", Some(4), spent(10.0, 1.0)) },
        keyword("one", Some(1), spent(5.0, 1.0)),
        keyword("dormant", Some(2), Metrics::default()),
    ]);
    let names: Vec<_> = report.rows.iter().map(|row| &*row.subject.name).collect();
    assert_eq!(names, ["four", "one", "seven", "six", "five", "dormant"]);
    assert_eq!(report.rows[0].subject.below_average, ["landing_page"]);
    let costs: Vec<_> = report.summary.bands.iter().map(|band| band.cost).collect();
    assert_eq!(costs, [15.0, 35.0, 50.0, 0.0].map(money));
}

#[test]
fn rankings_get_bands_but_never_a_score() {
    use Rating::{AboveAverage, Average, BelowAverage};
    for (quality, conversion_rate, band) in [
        (Some(AboveAverage), Some(BelowAverage), Some(Band::Low)),
        (Some(AboveAverage), Some(Average), Some(Band::Middle)),
        (Some(AboveAverage), None, Some(Band::High)),
        (None, None, None),
    ] {
        let ad = AdRanking { quality, conversion_rate, metrics: spent(1.0, 0.0), ..AdRanking::default() };
        let report = analyse(&coverage(30), Ratings::of_ads([ad]));
        assert_eq!(report.rows.first().map(|row| row.subject.band), band);
        assert_eq!(report.summary.totals.weighted_score, None);
    }
}

#[test]
fn row_order_is_irrelevant() {
    assert_row_order_is_irrelevant(
        |random| {
            let score = random.bool().then(|| random.u8(1..=10));
            keyword(&random.u8(..30).to_string(), score, random_metrics(random))
        },
        analyse_keywords,
    );
}
