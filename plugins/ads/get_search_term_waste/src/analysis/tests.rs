use mortise_ads::datasets::Metrics;
use mortise_ads::testing::{assert_row_order_is_irrelevant, money, random_metrics, spent};

use super::*;

fn term(term: &str, campaign: &str, metrics: Metrics) -> SearchTerm {
    SearchTerm { term: term.into(), campaign_name: campaign.into(), excluded: false, metrics }
}

fn by_own_cpa(terms: impl IntoIterator<Item = SearchTerm>) -> Analysis<Summary, Row> {
    analyse(terms, Tally::default())
}

fn actions(report: &Analysis<Summary, Row>) -> Vec<(&str, Action, Money)> {
    report.rows.iter().map(|row| (&*row.term, row.action, row.cost)).collect()
}

#[test]
fn terms_are_judged_by_the_average_cost_per_conversion() {
    // 1,000 for 100 conversions: review from 10, exclude from 30.
    let report = by_own_cpa([
        term("good", "a", spent(920.02, 100.0)),
        term("just under", "a", spent(9.99, 0.0)),
        term("one cpa", "a", spent(10.0, 0.0)),
        term("nearly three", "a", spent(29.99, 0.0)),
        term("three", "a", spent(30.0, 0.0)),
    ]);
    assert_eq!(
        actions(&report),
        [
            ("three", Action::Exclude, money(30.0)),
            ("nearly three", Action::Review, money(29.99)),
            ("one cpa", Action::Review, money(10.0)),
        ]
    );
    assert_eq!((report.summary.totals.wasted_cost, report.summary.totals.wasted_share), (money(69.99), Some(0.07)));
}

#[test]
fn the_accounts_cost_per_conversion_comes_before_the_terms_own() {
    let terms = [term("good", "a", spent(1.0, 100.0)), term("dear", "a", spent(50.0, 0.0))];
    let report = analyse(terms, spent(400.0, 10.0).into());
    assert_eq!(actions(&report), [("dear", Action::Review, money(50.0))]);
}

#[test]
fn a_term_is_summed_over_campaigns_and_letter_case_first() {
    let report = by_own_cpa([
        term("good", "a", spent(88.0, 10.0)),
        term("Free Shoes ", "a", spent(5.0, 0.0)),
        term("free shoes", "b", spent(7.0, 0.0)),
    ]);
    assert_eq!(actions(&report), [("free shoes", Action::Review, money(12.0))]);
    assert_eq!(report.rows[0].campaigns, ["b", "a"]);
}

#[test]
fn a_fraction_of_a_conversion_anywhere_clears_a_term() {
    let rows = [("good", 10.0, 100.0), ("assist", 500.0, 0.0), ("assist", 1.0, 0.01)];
    assert!(
        by_own_cpa(rows.map(|(text, cost, conversions)| term(text, "a", spent(cost, conversions)))).rows.is_empty()
    );
}

#[test]
fn only_spend_that_is_not_yet_excluded_is_waste() {
    let report = by_own_cpa([
        term("good", "a", spent(10.0, 100.0)),
        SearchTerm { excluded: true, ..term("dealt with", "a", spent(50.0, 0.0)) },
        SearchTerm { excluded: true, ..term("half done", "a", spent(20.0, 0.0)) },
        term("half done", "b", spent(20.0, 0.0)),
    ]);
    assert_eq!(actions(&report), [("half done", Action::Exclude, money(20.0))]);
    assert_eq!(report.summary.totals.figures.cost, money(100.0));
}

#[test]
fn without_any_conversion_terms_rank_by_cost_and_none_is_condemned() {
    let report = by_own_cpa([term("small", "a", spent(1.0, 0.0)), term("large", "a", spent(900.0, 0.0))]);
    assert_eq!(actions(&report), [("large", Action::Review, money(900.0)), ("small", Action::Review, money(1.0))]);
    assert!(report.notes[0].contains("tracking"));
}

#[test]
fn row_order_is_irrelevant() {
    assert_row_order_is_irrelevant(
        |random| SearchTerm {
            excluded: random.u8(..9) == 0,
            ..term(&random.u8(..150).to_string(), &random.u8(..6).to_string(), random_metrics(random))
        },
        by_own_cpa,
    );
}
