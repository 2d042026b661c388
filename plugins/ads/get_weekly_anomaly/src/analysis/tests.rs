use fastrand::Rng;
use mortise_ads::datasets::Metrics;
use mortise_ads::testing::{assert_row_order_is_irrelevant, money, random_metrics};
use mortise_ads::{millionths, shift};

use super::*;

const END: Date = Date::constant(2026, 12, 24);

fn day(campaign: &str, days_back: i32, metrics: Metrics) -> CampaignDay {
    CampaignDay { date: shift(END, -days_back), campaign_id: campaign.into(), campaign_name: campaign.into(), metrics }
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

fn week(days: Vec<CampaignDay>) -> Analysis<Summary, Row> {
    analyse(Period::ending(END, 7), days)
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

fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

fn poisson(random: &mut Rng, mean: f64) -> u64 {
    if mean > 60.0 {
        return (mean + mean.sqrt() * normal(random)).round() as u64;
    }
    let mut time = 0.0;
    let arrivals = std::iter::repeat_with(|| {
        time -= (1.0 - random.f64()).ln();
        time
    });
    arrivals.take_while(|&time| time < mean).count() as u64
}

/// Accounts of 3 to 5,000 clicks a day, three weekly rhythms, and 5% to 15% of daily noise on top of chance.
#[test]
fn it_finds_planted_anomalies_and_leaves_ordinary_days_alone() {
    let rhythms = [[1.0; 7], [1.0, 1.1, 1.1, 1.0, 0.9, 0.5, 0.4], [1.0, 1.0, 1.0, 1.0, 1.0, 0.0, 0.0]];
    let (mut planted, mut found, mut ordinary, mut false_alarms) = (0, 0, 0, 0);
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
                conversion_value_micros: None,
            };
            day("a", back, metrics)
        });
        let rows = analyse(Period::ending(END, 30), days).rows;
        let hits = rows.iter().filter(|row| anomalous.contains(&row.date)).count();
        planted += anomalous.len();
        found += hits;
        ordinary += 30 - anomalous.len();
        false_alarms += rows.len() - hits;
    }
    println!("found {found} of {planted} planted; flagged {false_alarms} of {ordinary} ordinary days");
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
