use fastrand::Rng;
use mortise_ads::datasets::{CampaignDay, Metrics};
use mortise_ads::testing::{
    YESTERDAY as END, assert_row_order_is_irrelevant, coverage, money, normal, poisson, random_metrics,
};
use mortise_ads::{millionths, shift};

use super::*;
use crate::series::days_by_campaign;

fn day(campaign: &str, days_back: i32, metrics: Metrics) -> CampaignDay {
    CampaignDay {
        date: shift(END, -days_back),
        campaign_id: campaign.into(),
        campaign_name: campaign.into(),
        metrics,
        ..CampaignDay::default()
    }
}

/// A campaign that pays 2 a click. `clicks` is given the days back from the end; a day without clicks has no row.
fn campaign(name: &str, clicks: impl Fn(i32) -> u64) -> Vec<CampaignDay> {
    let metrics = |clicks| Metrics {
        cost_micros: clicks as i64 * 2_000_000,
        impressions: clicks * 20,
        clicks,
        ..Metrics::default()
    };
    (0..63).filter(|&back| clicks(back) > 0).map(|back| day(name, back, metrics(clicks(back)))).collect()
}

fn report(coverage: &Coverage, days: Vec<CampaignDay>, states: &[Campaign]) -> Analysis<Summary, Row> {
    analyse(coverage, days_by_campaign(coverage.dates, &mut days.into_iter()), states, None)
}

fn week(days: Vec<CampaignDay>) -> Analysis<Summary, Row> {
    report(&coverage(7), days, &[])
}

#[test]
fn a_spike_is_priced_and_traced_to_its_campaign() {
    let days = [campaign("large", |_| 900), campaign("runaway", |back| if back == 2 { 700 } else { 100 })].concat();
    let [row] = &week(days).rows[..] else { panic!("one day should stand out") };
    assert_eq!((row.date, row.at_stake, row.likely_cause.as_deref()), (shift(END, -2), money(1200.0), Some("runaway")));
    let cost = &row.main;
    assert_eq!((cost.metric, cost.value, cost.expected, cost.change), (Metric::Cost, 3200.0, 2000.0, Some(0.6)));
}

#[test]
fn conversions_that_vanish_at_the_usual_spend_are_priced_at_their_usual_cost() {
    let mut days = campaign("a", |_| 500);
    days[1..].iter_mut().for_each(|day| day.metrics.conversions = 40.0);
    let report = week(days);
    assert_eq!((report.rows[0].main.metric, report.rows[0].at_stake), (Metric::Conversions, money(1000.0)));
    assert!(report.notes[0].contains("reported late"));
}

#[test]
fn quiet_or_dark_weekends_and_small_changes_are_ordinary() {
    assert!(week(campaign("a", |back| if back % 7 < 2 { 100 } else { 1000 })).rows.is_empty());
    assert!(week(campaign("a", |back| if back % 7 < 2 { 0 } else { 1000 })).rows.is_empty());
    assert!(week(campaign("a", |back| if back == 0 { 11_900 } else { 10_000 })).rows.is_empty());
}

#[test]
fn spend_falling_to_zero_is_flagged_even_in_a_tiny_account() {
    let report = week(campaign("a", |back| u64::from(back != 0)));
    assert!(matches!(&report.rows[..], [Row { date: END, spend_stopped: true, .. }]));
}

#[test]
fn days_before_the_first_delivery_are_no_zeros() {
    let report = week(campaign("a", |back| if back < 30 { 500 } else { 0 }));
    assert_eq!((report.summary.totals.days_scored, report.rows.len()), (2, 0));
    assert!(report.notes[0].contains("four weeks"));
    assert_eq!(week(vec![]).summary.totals.days_scored, 0);
}

#[test]
fn conversions_that_may_still_be_reported_are_no_fall() {
    for (days_back, flagged) in [(0, 0), (6, 1)] {
        let mut days = campaign("a", |_| 5000);
        days.iter_mut().for_each(|day| day.metrics.conversions = 400.0);
        days[days_back].metrics.conversions = 240.0;
        assert_eq!(week(days).rows.len(), flagged, "{days_back}");
    }
}

#[test]
fn unknown_conversions_and_missing_rows_are_no_fall() {
    let mut days = campaign("a", |_| 500);
    days[1..].iter_mut().for_each(|day| day.metrics.conversions = 40.0);
    assert_eq!(report(&Coverage { complete: false, ..coverage(7) }, days.clone(), &[]).summary.totals.days_scored, 0);
    days[0].metrics.conversions_unknown = true;
    assert!(week(days).rows.is_empty());
}

#[test]
fn a_campaign_that_ended_as_planned_is_no_outage_and_hides_none() {
    let flight = campaign("flight", |back| if back > 3 { 900 } else { 0 });
    let states = [Campaign { campaign_id: "flight".into(), ends_on: Some(shift(END, -4)), ..Campaign::default() }];
    assert_eq!(week(flight.clone()).rows.len(), 4);
    assert!(report(&coverage(7), flight.clone(), &states).rows.is_empty());

    let rows =
        report(&coverage(7), [flight, campaign("other", |back| 100 * u64::from(back != 1))].concat(), &states).rows;
    let days = Vec::from_iter(rows.iter().map(|row| (row.date, row.likely_cause.as_deref())));
    assert_eq!(days, [(shift(END, -1), Some("other"))]);
}

/// Accounts of 3 to 5,000 clicks a day, three weekly rhythms, and 5% to 15% of daily noise on top of chance.
#[test]
fn it_finds_planted_anomalies_and_leaves_ordinary_days_alone() {
    let rhythms = [[1.0; 7], [1.0, 1.1, 1.1, 1.0, 0.9, 0.5, 0.4], [1.0, 1.0, 1.0, 1.0, 1.0, 0.0, 0.0]];
    let (mut planted, mut found, mut ordinary, mut false_alarms) = (0, 0, 0, 0);
    let (mut found_clearly, mut falsely_alarmed_reports) = (0, 0);
    for seed in 0..360 {
        let mut random = Rng::with_seed(seed as u64);
        let level = [3.0, 20.0, 200.0, 5000.0][seed % 4];
        let (rhythm, noise) = (rhythms[seed / 4 % 3], [0.05, 0.1, 0.15][seed / 12 % 3]);
        let mut anomalous = Vec::new();
        let days = (0..86).map(|back| {
            let usual = level * rhythm[back as usize % 7];
            let mut factor = 1.0;
            if back < 30 && usual > 0.0 && random.u8(..15) == 0 {
                // Among a handful of clicks, only a large jump can be told from chance.
                factor = if usual < 50.0 { 3.0 + 25.0 / usual } else { [0.0, 0.3, 2.5][random.usize(..3)] };
                anomalous.push(shift(END, -back));
            }
            let mean = usual * factor * (noise * normal(&mut random)).exp();
            let clicks = poisson(&mut random, mean);
            let metrics = Metrics {
                cost_micros: millionths(clicks as f64 * 1.2 * (0.05 * normal(&mut random)).exp()),
                impressions: poisson(&mut random, mean * 20.0),
                clicks,
                conversions: poisson(&mut random, clicks as f64 * 0.04) as f64,
                ..Metrics::default()
            };
            day("a", back, metrics)
        });
        let rows = report(&coverage(30), days.collect(), &[]).rows;
        let hits = rows.iter().filter(|row| anomalous.contains(&row.date)).count();
        let clear = || rows.iter().filter(|row| row.evidence == Evidence::Clear);
        found_clearly += clear().filter(|row| anomalous.contains(&row.date)).count();
        falsely_alarmed_reports += usize::from(clear().any(|row| !anomalous.contains(&row.date)));
        planted += anomalous.len();
        found += hits;
        ordinary += 30 - anomalous.len();
        false_alarms += rows.len() - hits;
    }
    println!("found {found} of {planted} planted; flagged {false_alarms} of {ordinary} ordinary days");
    println!("{found_clearly} were clear; {falsely_alarmed_reports} of 360 reports had a clear ordinary day");
    assert!(found_clearly * 100 >= planted * 90 && falsely_alarmed_reports * 20 <= 360);
    assert!(planted > 500 && found * 100 >= planted * 95);
    assert!(false_alarms * 100 < ordinary);
}

#[test]
fn row_order_is_irrelevant() {
    assert_row_order_is_irrelevant(
        |random| day(&random.u8(..9).to_string(), random.i32(0..63), random_metrics(random)),
        week,
    );
}

#[test]
fn a_day_that_is_no_anomaly_is_still_traced_to_its_campaigns() {
    let tuesday = shift(END, -2);
    let dips = |by: u64| move |back: i32| if back == 2 { 1000 - by } else { 1000 };
    let days = [campaign("steady", |_| 1000), campaign("a little", dips(5)), campaign("more", dips(40))].concat();
    let (coverage, asked) = (coverage(7), AskedDay { date: tuesday, changes: Vec::new() });
    let ended = [Campaign { campaign_id: "more".into(), ends_on: Some(tuesday), ..Campaign::default() }];
    let explain = |coverage: &Coverage| {
        analyse(coverage, days_by_campaign(coverage.dates, &mut days.clone().into_iter()), &ended, Some(&asked))
    };
    let Analysis { rows, summary: Summary { days: series, movers, .. }, .. } = explain(&coverage);
    let day = &series[4];
    assert_eq!((rows.len(), day.date, day.cost, day.expected_cost), (0, tuesday, money(5910.0), Some(money(6000.0))));
    assert_eq!((day.moved_by.as_deref(), series[5].moved_by.as_deref()), (Some("more"), None));
    let moves = Vec::from_iter(movers.iter().flatten().map(|it| (&*it.campaign, it.difference, it.changes.len())));
    assert_eq!(moves, [("more", money(-80.0), 1), ("a little", money(-10.0), 0)]);
    assert!(explain(&Coverage { complete: false, ..coverage }).summary.movers.is_none());
}
