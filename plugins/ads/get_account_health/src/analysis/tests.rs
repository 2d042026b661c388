use mortise_ads::datasets::Metrics;
use mortise_ads::testing::{assert_row_order_is_irrelevant, money, random_metrics, spent};
use mortise_ads::{Date, shift};

use super::*;

const END: Date = Date::constant(2026, 12, 24);

fn day(name: &str, days_back: i32, metrics: Metrics) -> CampaignDay {
    CampaignDay { date: shift(END, -days_back), campaign_id: name.into(), campaign_name: name.into(), metrics }
}

fn state(name: &str, active: bool) -> Campaign {
    Campaign { campaign_id: name.into(), campaign_name: name.into(), active, ..Campaign::default() }
}

fn week(days: Vec<CampaignDay>, states: Vec<Campaign>) -> Analysis<Summary, Row> {
    analyse(Period::ending(END, 7), days, states)
}

#[test]
fn each_day_counts_in_its_own_period() {
    let days = [(-1, 1.0), (0, 2.0), (6, 4.0), (7, 8.0), (13, 16.0), (14, 32.0)];
    let report = week(days.map(|(back, cost)| day("a", back, spent(cost, 1.0))).into(), vec![]);
    assert_eq!(report.summary.totals.cost, money(6.0));
    assert_eq!(report.summary.previous_totals.cost, money(24.0));
    assert_eq!(report.summary.change.cost, Some(-0.75));
}

#[test]
fn findings_rank_by_money_at_stake() {
    let days = vec![
        day("fine", 0, spent(9000.0, 90.0)),
        day("capped", 0, spent(10.0, 1.0)),
        day("dearer", 0, spent(600.0, 10.0)),
        day("dearer", 7, spent(500.0, 10.0)),
        day("barren", 0, spent(150.0, 0.0)),
        day("stalled", 7, spent(400.0, 4.0)),
    ];
    let capped = Campaign { limited_by_budget: true, ..state("capped", true) };
    let report = week(days, vec![state("stalled", true), state("long gone", false), capped]);
    let rows: Vec<_> = report.rows.iter().map(|row| (&*row.campaign, &*row.findings, row.at_stake)).collect();
    assert_eq!(
        rows,
        [
            ("stalled", &[Finding::NotServing][..], money(400.0)),
            ("barren", &[Finding::SpendWithoutConversions], money(150.0)),
            ("dearer", &[Finding::CpaUp], money(100.0)),
            ("capped", &[Finding::LimitedByBudget], Money::ZERO),
            ("fine", &[], Money::ZERO),
        ]
    );
}

#[test]
fn a_small_or_thinly_evidenced_cpa_rise_is_no_finding() {
    let days = vec![
        day("small", 0, spent(599.0, 10.0)),
        day("small", 7, spent(500.0, 10.0)),
        day("thin", 0, spent(900.0, 4.0)),
        day("thin", 7, spent(100.0, 4.0)),
    ];
    assert!(week(days, vec![]).rows.iter().all(|row| row.findings.is_empty()));
}

#[test]
fn spend_without_conversions_counts_from_one_conversions_cost_or_a_twentieth_of_all() {
    // The account spends 1,000 in each case.
    for (conversions, cost, flagged) in
        [(100.0, 9.99, false), (100.0, 10.0, true), (1.0, 49.99, false), (1.0, 50.0, true)]
    {
        let report = week(vec![day("a", 0, spent(1000.0 - cost, conversions)), day("b", 0, spent(cost, 0.0))], vec![]);
        assert_eq!(report.rows[0].findings == [Finding::SpendWithoutConversions], flagged, "{conversions} {cost}");
    }
}

#[test]
fn a_campaign_with_another_goal_is_not_judged_by_conversions() {
    let report = week(vec![day("a", 0, spent(50.0, 0.0))], vec![Campaign { other_goal: true, ..state("a", true) }]);
    assert!(report.rows[0].findings.is_empty() && report.notes.is_empty());
}

#[test]
fn a_campaign_that_stalled_a_week_ago_is_found_in_a_longer_range() {
    for (last_day, findings) in [(6, &[][..]), (7, &[Finding::NotServing])] {
        let report = analyse(Period::ending(END, 30), [day("a", last_day, spent(50.0, 1.0))], vec![state("a", true)]);
        assert_eq!(report.rows[0].findings, findings);
    }
}

#[test]
fn no_conversions_anywhere_points_at_tracking() {
    let report = week(vec![day("a", 0, spent(50.0, 0.0))], vec![]);
    assert!(report.notes[0].contains("tracking"));
    assert_eq!(report.summary.totals.cpa, None);
    assert!(week(vec![day("a", 0, spent(50.0, 0.01))], vec![]).notes.is_empty());
}

#[test]
fn totals_count_the_rows_left_out() {
    let report = week((0..120).map(|n| day(&n.to_string(), 0, spent(0.1, 1.0))).collect(), vec![]);
    assert_eq!((report.rows.len(), report.rows_left_out, report.summary.totals.cost), (50, 70, money(12.0)));
}

#[test]
fn row_order_is_irrelevant() {
    assert_row_order_is_irrelevant(
        |random| day(&random.u8(..80).to_string(), random.i32(0..14), random_metrics(random)),
        |days| week(days, vec![]),
    );
}
