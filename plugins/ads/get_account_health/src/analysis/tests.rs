use mortise_ads::datasets::{CampaignDay, Metrics};
use mortise_ads::testing::{YESTERDAY, assert_row_order_is_irrelevant, coverage, money, random_metrics, spent};
use mortise_ads::{CampaignGroups, Selection, shift};

use super::*;
use crate::history::histories;

const BARREN: &[Finding] = &[Finding::SpendWithoutConversions];
const NOTHING: &[Finding] = &[];

fn day(name: &str, days_back: i32, metrics: Metrics) -> CampaignDay {
    let (campaign_id, campaign_name) = (name.into(), name.into());
    CampaignDay { date: shift(YESTERDAY, -days_back), campaign_id, campaign_name, metrics, ..CampaignDay::default() }
}

fn state(name: &str, active: bool) -> Campaign {
    Campaign { campaign_id: name.into(), campaign_name: name.into(), active, ..Campaign::default() }
}

fn report(coverage: &Coverage, days: Vec<CampaignDay>, states: Vec<Campaign>) -> Analysis<Summary, Row> {
    analyse(coverage, histories(coverage.dates, &mut days.into_iter()), states, vec![])
}

fn week(days: Vec<CampaignDay>, states: Vec<Campaign>) -> Analysis<Summary, Row> {
    report(&coverage(7), days, states)
}

/// The clear findings of the campaign "a", and what is to be watched.
fn verdict(report: &Analysis<Summary, Row>) -> (&[Finding], &[Finding]) {
    let row = report.rows.iter().find(|row| row.campaign == "a").unwrap();
    (&row.findings, &row.watch)
}

/// These days, in an account whose nineteen other campaigns pay 10 a conversion. A month's oldest day is 29 days back,
/// by when every conversion has been reported.
fn among_peers(days: &[CampaignDay]) -> Vec<CampaignDay> {
    (0..19).map(|peer| day(&peer.to_string(), 29, spent(1000.0, 100.0))).chain(days.iter().cloned()).collect()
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
        day("dearer", 6, spent(900.0, 30.0)),
        day("dearer", 7, spent(900.0, 90.0)),
        day("barren", 6, spent(1500.0, 0.0)),
        day("stalled", 7, spent(4000.0, 40.0)),
    ];
    let capped = Campaign { limited_by_budget: true, ..state("capped", true) };
    let report = week(days, vec![state("stalled", true), state("long gone", false), capped]);
    let rows: Vec<_> = report.rows.iter().map(|row| (&*row.campaign, &*row.findings, row.at_stake)).collect();
    assert_eq!(
        rows,
        [
            ("stalled", &[Finding::NotServing][..], money(4000.0)),
            ("barren", &[Finding::SpendWithoutConversions], money(1500.0)),
            ("dearer", &[Finding::CpaUp], money(600.0)),
            ("capped", &[Finding::LimitedByBudget], Money::ZERO),
            ("fine", &[], Money::ZERO),
        ]
    );
}

#[test]
fn a_rise_in_cost_per_conversion_is_judged_by_how_many_conversions_show_it() {
    let up = &[Finding::CpaUp][..];
    for (before, now, expected) in [
        (15.0, 12.0, (NOTHING, NOTHING)),
        (4.0, 1.0, (NOTHING, NOTHING)),
        (30.0, 15.0, (NOTHING, up)),
        (100.0, 50.0, (up, NOTHING)),
        (100_000.0, 85_000.0, (NOTHING, NOTHING)),
    ] {
        let days = [day("a", 30, spent(before * 10.0, before)), day("a", 29, spent(before * 10.0, now))];
        assert_eq!(verdict(&report(&coverage(30), among_peers(&days), vec![])), expected, "{before} {now}");
    }
}

#[test]
fn conversions_that_may_still_be_reported_are_no_rise() {
    for (days_back, flagged) in [(0, false), (6, true)] {
        let days = vec![day("a", 13, spent(10_000.0, 1000.0)), day("a", days_back, spent(10_000.0, 700.0))];
        assert_eq!(!verdict(&week(days, vec![])).0.is_empty(), flagged, "{days_back}");
    }
}

#[test]
fn spend_without_conversions_is_judged_by_its_cost() {
    for (cost, conversions, expected) in [
        (10.0, 0.0, (NOTHING, NOTHING)),
        (29.0, 0.0, (NOTHING, NOTHING)),
        (31.0, 0.0, (NOTHING, BARREN)),
        (61.0, 0.0, (BARREN, NOTHING)),
        (5000.0, 0.01, (BARREN, NOTHING)),
        (5000.0, 2.0, (BARREN, NOTHING)),
        (5000.0, 20.0, (NOTHING, NOTHING)),
    ] {
        let days = among_peers(&[day("a", 29, spent(cost, conversions))]);
        assert_eq!(verdict(&report(&coverage(30), days, vec![])), expected, "{cost} {conversions}");
    }
}

#[test]
fn a_campaigns_own_past_is_its_yardstick_unless_that_was_as_bad() {
    for (before, now, expected) in [
        (spent(400.0, 6.0), spent(70.0, 0.0), NOTHING),
        (spent(20.0, 50.0), spent(20.0, 0.0), BARREN),
        (spent(5000.0, 0.01), spent(5000.0, 0.01), BARREN),
    ] {
        let days = among_peers(&[day("a", 30, before), day("a", 29, now)]);
        assert_eq!(verdict(&report(&coverage(30), days, vec![])), (expected, NOTHING), "{before:?}");
    }
}

#[test]
fn a_campaign_is_compared_with_those_of_its_own_goal_and_group() {
    let days = [day("a", 29, spent(100.0, 0.0)), day("also dear", 29, spent(9000.0, 90.0))];
    assert_eq!(verdict(&report(&coverage(30), among_peers(&days), vec![])).0, BARREN);

    let with_goal = days.clone().map(|day| CampaignDay { goal: Some("purchase".into()), ..day });
    assert_eq!(verdict(&report(&coverage(30), among_peers(&with_goal), vec![])), (NOTHING, NOTHING));
    let groups = CampaignGroups::new([("dear".into(), vec!["a".into()])].into());
    assert_eq!(verdict(&report(&Coverage { groups, ..coverage(30) }, among_peers(&days), vec![])), (NOTHING, NOTHING));
}

#[test]
fn unknown_conversions_are_not_zero() {
    let unknown = Metrics { conversions_unknown: true, ..spent(5000.0, 0.0) };
    let report = report(&coverage(30), among_peers(&[day("a", 29, unknown), day("a", 30, spent(900.0, 90.0))]), vec![]);
    assert_eq!(verdict(&report), (NOTHING, NOTHING));
    assert_eq!((report.rows[0].figures.conversions, report.rows[0].change.conversions), (None, None));
    assert_eq!((report.summary.totals.cost, report.summary.totals.cpa), (money(24_000.0), Some(10.0)));
}

#[test]
fn with_rows_missing_only_what_the_platform_states_is_a_finding() {
    let days = among_peers(&[day("a", 30, spent(900.0, 90.0)), day("barren", 29, spent(5000.0, 0.0))]);
    let states = vec![Campaign { ads_disapproved: true, ..state("a", true) }];
    let report = report(&Coverage { complete: false, ..coverage(30) }, days, states);
    let findings = Vec::from_iter(report.rows.iter().flat_map(|row| row.findings.iter().chain(&row.watch)));
    assert_eq!((findings, report.summary.change.cost), (vec![&Finding::AdsDisapproved], None));
}

#[test]
fn a_filter_narrows_the_totals_but_not_the_yardstick() {
    let coverage = Coverage { selection: Selection::Exactly("a".into()), ..coverage(30) };
    let report = report(&coverage, among_peers(&[day("a", 29, spent(61.0, 0.0))]), vec![]);
    assert_eq!((verdict(&report).0, report.rows.len(), report.summary.totals.cost), (BARREN, 1, money(61.0)));
    assert!(report.notes.is_empty());
}

#[test]
fn a_campaign_with_another_goal_is_not_judged_by_conversions() {
    let report = week(vec![day("a", 0, spent(50.0, 0.0))], vec![Campaign { other_goal: true, ..state("a", true) }]);
    assert!(report.rows[0].findings.is_empty() && report.notes.is_empty());
}

#[test]
fn a_week_of_silence_is_clear_only_where_there_used_to_be_impressions() {
    let stalled = &[Finding::NotServing][..];
    for (last_day, impressions, expected) in
        [(6, 100, (NOTHING, NOTHING)), (7, 100, (stalled, NOTHING)), (7, 3, (NOTHING, stalled))]
    {
        let days = vec![day("a", last_day, Metrics { impressions, ..spent(50.0, 1.0) })];
        assert_eq!(verdict(&report(&coverage(30), days, vec![state("a", true)])), expected);
    }
}

#[test]
fn silence_in_a_period_long_past_says_nothing_of_today() {
    let mut coverage = coverage(30);
    coverage.dates.yesterday = shift(YESTERDAY, 20);
    let report = report(&coverage, vec![day("a", 7, spent(50.0, 1.0))], vec![state("a", true)]);
    assert_eq!(verdict(&report), (NOTHING, NOTHING));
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
