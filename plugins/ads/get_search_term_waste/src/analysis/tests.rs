use fastrand::Rng;
use mortise_ads::Selection;
use mortise_ads::datasets::{Metrics, SearchTerm};
use mortise_ads::testing::{assert_row_order_is_irrelevant, coverage, factor, money, poisson, random_metrics, spent};

use super::*;

/// A term whose clicks cost 1 each.
fn term(term: &str, campaign: &str, cost: f64, conversions: f64) -> SearchTerm {
    let metrics = Metrics { clicks: cost as u64, ..spent(cost, conversions) };
    SearchTerm { term: term.into(), campaign_name: campaign.into(), metrics, ..SearchTerm::default() }
}

/// Sets the campaign's cost per conversion at 10.
fn good(campaign: &str) -> SearchTerm {
    term("good", campaign, 100_000.0, 10_000.0)
}

fn report(coverage: &Coverage, rows: impl IntoIterator<Item = SearchTerm>) -> Analysis<Summary, Row> {
    analyse(coverage, &Terms::collect(rows.into_iter()), vec![], Format::Json)
}

fn by_own_cpa(rows: impl IntoIterator<Item = SearchTerm>) -> Analysis<Summary, Row> {
    report(&coverage(30), rows)
}

fn actions(report: &Analysis<Summary, Row>) -> Vec<(&str, Action, Money)> {
    report.rows.iter().map(|row| (&*row.term, row.action, row.cost)).collect()
}

#[test]
fn a_term_is_judged_by_its_cost_and_needs_enough_clicks() {
    let few_clicks = |clicks, term: SearchTerm| SearchTerm { metrics: Metrics { clicks, ..term.metrics }, ..term };
    let plain = |cost, conversions| term("it", "a", cost, conversions);
    for (row, expected) in [
        (plain(10.0, 0.0), None),
        (plain(29.0, 0.0), None),
        (plain(31.0, 0.0), Some(Action::Review)),
        (plain(59.0, 0.0), Some(Action::Review)),
        (plain(61.0, 0.0), Some(Action::Exclude)),
        (few_clicks(2, plain(500.0, 0.0)), Some(Action::Review)),
        (few_clicks(29, plain(500.0, 0.0)), Some(Action::Review)),
        (few_clicks(31, plain(500.0, 0.0)), Some(Action::Exclude)),
        (plain(5000.0, 0.01), Some(Action::Exclude)),
        (plain(5000.0, 30.0), Some(Action::Exclude)),
        (plain(5000.0, 60.0), None),
        (plain(35.0, 0.9), None),
        (SearchTerm { is_keyword: true, ..plain(61.0, 0.0) }, Some(Action::PauseKeyword)),
        (SearchTerm { metrics: Metrics { conversions_unknown: true, ..spent(5000.0, 0.0) }, ..plain(0.0, 0.0) }, None),
    ] {
        assert_eq!(by_own_cpa([good("a"), row.clone()]).rows.first().map(|row| row.action), expected, "{row:?}");
    }
}

#[test]
fn a_term_whose_few_orders_pay_for_it_is_no_waste() {
    for (revenue, is_listed) in [(9000, false), (90, true)] {
        let mut dear = term("it", "a", 800.0, 3.0);
        dear.metrics.conversion_value_micros = Some(revenue * 1_000_000);
        assert_eq!(!by_own_cpa([good("a"), dear]).rows.is_empty(), is_listed, "{revenue}");
    }
}

#[test]
fn a_keyword_is_not_paused_for_what_the_term_did_in_another_campaign() {
    let keyword = SearchTerm { is_keyword: true, ..term("it", "b", 2.0, 0.0) };
    let report = by_own_cpa([good("a"), good("b"), term("it", "a", 200.0, 0.0), keyword]);
    assert_eq!(actions(&report), [("it", Action::Exclude, money(200.0))]);
}

#[test]
fn a_term_is_judged_by_its_own_campaign() {
    let dear = term("fine", "dear", 10_000.0, 100.0);
    let rows = [good("cheap"), dear, term("one", "cheap", 200.0, 0.0), term("other", "dear", 200.0, 0.0)];
    assert_eq!(actions(&by_own_cpa(rows)), [("one", Action::Exclude, money(200.0))]);
}

#[test]
fn in_a_campaign_that_never_converts_a_term_is_only_reviewed() {
    let report = by_own_cpa([good("a"), term("it", "barren", 900.0, 0.0)]);
    assert_eq!(actions(&report), [("it", Action::Review, money(900.0))]);
}

#[test]
fn a_campaigns_whole_delivery_comes_before_its_terms_sum() {
    let terms = Terms::collect([term("good", "a", 100.0, 100.0), term("dear", "a", 50.0, 0.0)].into_iter());
    let metrics = Metrics { clicks: 1050, ..spent(1050.0, 100.0) };
    let whole = CampaignDay { campaign_name: "a".into(), metrics, ..CampaignDay::default() };
    assert_eq!(
        actions(&analyse(&coverage(30), &terms, vec![whole], Format::Json)),
        [("dear", Action::Review, money(50.0))]
    );
}

#[test]
fn a_term_is_summed_over_campaigns_and_letter_case_first() {
    let rows = [good("a"), good("b"), term("Free Shoes ", "a", 15.0, 0.0), term("free shoes", "b", 20.0, 0.0)];
    let report = by_own_cpa(rows.clone());
    assert_eq!(actions(&report), [("free shoes", Action::Review, money(35.0))]);
    assert_eq!(
        (&report.rows[0].campaigns[..], report.rows[0].expected_conversions),
        (&["b".into(), "a".into()][..], Some(3.5))
    );

    let only_b = self::report(&Coverage { selection: Selection::Exactly("b".into()), ..coverage(30) }, rows);
    assert_eq!((only_b.rows.len(), only_b.summary.totals.figures.cost), (0, money(100_020.0)));
}

#[test]
fn a_campaign_where_the_term_converts_is_not_named() {
    let report = by_own_cpa([good("a"), good("b"), term("it", "a", 20.0, 2.0), term("it", "b", 5000.0, 0.0)]);
    assert_eq!(actions(&report), [("it", Action::Exclude, money(5000.0))]);
    assert_eq!(report.rows[0].campaigns, ["b"]);
}

#[test]
fn only_spend_that_is_not_yet_excluded_is_waste() {
    let report = by_own_cpa([
        good("a"),
        good("b"),
        SearchTerm { excluded: true, ..term("dealt with", "a", 500.0, 0.0) },
        SearchTerm { excluded: true, ..term("half done", "a", 200.0, 0.0) },
        term("half done", "b", 200.0, 0.0),
    ]);
    assert_eq!(actions(&report), [("half done", Action::Exclude, money(200.0))]);
    assert_eq!(report.summary.totals.figures.cost, money(200_900.0));
}

#[test]
fn without_any_conversion_terms_rank_by_cost_and_none_is_condemned() {
    let report = by_own_cpa([term("small", "a", 1.0, 0.0), term("large", "a", 900.0, 0.0)]);
    assert_eq!(actions(&report), [("large", Action::Review, money(900.0)), ("small", Action::Review, money(1.0))]);
    assert!(report.notes[0].contains("tracking"));
}

#[test]
fn with_rows_missing_no_term_is_waste() {
    let report = report(&Coverage { complete: false, ..coverage(30) }, [good("a"), term("it", "a", 900.0, 0.0)]);
    assert_eq!((report.rows.len(), report.summary.totals.wasted_share), (0, None));
}

/// Accounts of 200 terms, each of which costs between one and twenty conversions' worth. One in twenty never converts.
#[test]
fn it_excludes_terms_that_never_convert_and_hardly_any_ordinary_ones() {
    let (mut ordinary, mut reviewed, mut excluded, mut useless, mut caught) = (0, 0, 0, 0, 0);
    for seed in 0..100 {
        let mut random = Rng::with_seed(seed);
        let rows = Vec::from_iter((0..200).map(|index| {
            let cost = 20.0 * 20f64.powf(random.f64());
            let rate = if index < 10 { 0.0 } else { factor(&mut random, 0.4) / 20.0 };
            term(&index.to_string(), "a", cost.round(), poisson(&mut random, cost * rate) as f64)
        }));
        let is_useless = |row: &&Row| row.term.len() == 1;
        let report = by_own_cpa(rows.clone());
        assert_eq!(report.rows_left_out, 0);
        let count = |action, useless| {
            report.rows.iter().filter(|row| row.action == action && is_useless(row) == useless).count()
        };
        ordinary += 190;
        (reviewed, excluded) = (reviewed + count(Action::Review, false), excluded + count(Action::Exclude, false));
        useless += rows[..10].iter().filter(|row| row.metrics.clicks >= 140).count();
        caught += report
            .rows
            .iter()
            .filter(|row| is_useless(row) && row.clicks >= 140 && row.action == Action::Exclude)
            .count();
    }
    println!("of {ordinary} ordinary terms, {reviewed} to review and {excluded} to exclude");
    println!("{caught} of {useless} useless terms excluded");
    assert!(excluded * 200 < ordinary && reviewed * 20 < ordinary && caught * 100 >= useless * 95);
}

#[test]
fn row_order_is_irrelevant() {
    assert_row_order_is_irrelevant(
        |random| SearchTerm {
            excluded: random.u8(..9) == 0,
            metrics: random_metrics(random),
            ..term(&random.u8(..150).to_string(), &random.u8(..6).to_string(), 0.0, 0.0)
        },
        by_own_cpa,
    );
}
