//! How often findings are wrong, on seeded accounts. The manual's rates are what these print with `--nocapture`.

use fastrand::Rng;
use mortise_ads::datasets::{CampaignDay, Metrics};
use mortise_ads::testing::{YESTERDAY, coverage, factor, poisson};
use mortise_ads::{ReportingDelay, millionths, shift};

use super::*;
use crate::history::histories;

const ACCOUNTS: usize = 1000;
/// The conversions of an account's middle campaign in one period.
const SIZES: [f64; 5] = [2.0, 15.0, 30.0, 100.0, 1000.0];
const DELAYS: [(&str, Option<ReportingDelay>); 3] =
    [("none", None), ("usual", Some(ReportingDelay::USUAL)), ("long", Some(ReportingDelay::LONG))];

/// Two periods of a campaign that spends the same in both. Its rate drifts 10% from one to the next, on top of `rise`.
fn campaign(
    random: &mut Rng,
    (days, delay): (u16, Option<ReportingDelay>),
    id: usize,
    [conversions, cpa, rise]: [f64; 3],
) -> Vec<CampaignDay> {
    let (dates, daily_cost) = (coverage(days).dates, conversions * cpa / f64::from(days));
    let costs = [cpa * rise * factor(random, 0.1), cpa * factor(random, 0.1)];
    let day = |back: u16| {
        let date = shift(YESTERDAY, -i32::from(back));
        let reported = delay.map_or(1.0, |delay| dates.reported_share(date, delay));
        let conversions = poisson(random, daily_cost / costs[usize::from(back / days)] * reported) as f64;
        let metrics = Metrics { cost_micros: millionths(daily_cost), conversions, ..Metrics::default() };
        CampaignDay { date, campaign_id: id.to_string(), metrics, ..CampaignDay::default() }
    };
    (0..2 * days).map(day).collect()
}

/// The rows for twenty campaigns that differ in size and in cost per conversion. The first is given by `first`.
fn account(random: &mut Rng, setting: (u16, Option<ReportingDelay>), size: f64, first: Option<[f64; 3]>) -> Vec<Row> {
    let mut days = Vec::new();
    for id in 0..20 {
        let usual = [size * factor(random, 0.7), 30.0 * factor(random, 0.4), 1.0];
        days.extend(campaign(random, setting, id, first.filter(|_| id == 0).unwrap_or(usual)));
    }
    let coverage = coverage(setting.0);
    analyse(&coverage, histories(coverage.dates, &mut days.into_iter()), vec![], vec![]).rows
}

fn percent(count: usize, of: usize) -> f64 {
    100.0 * count as f64 / of as f64
}

#[test]
fn an_unchanged_account_seldom_gets_a_clear_finding() {
    for days in [7, 30] {
        for (name, delay) in DELAYS {
            let (mut random, mut alarmed, mut watched) = (Rng::with_seed(days.into()), [0; SIZES.len()], 0);
            for index in (0..SIZES.len()).cycle().take(ACCOUNTS) {
                let rows = account(&mut random, (days, delay), SIZES[index], None);
                alarmed[index] += usize::from(rows.iter().any(|row| !row.findings.is_empty()));
                watched += rows.iter().filter(|row| !row.watch.is_empty()).count();
            }
            let (clear, watched) = (percent(alarmed.iter().sum(), ACCOUNTS), percent(watched, ACCOUNTS * 20));
            println!("unchanged, {days} days, delay {name}: {clear:.1}% of accounts clear, {watched:.1}% watched");
            let worst_size = percent(alarmed.into_iter().max().unwrap(), ACCOUNTS / SIZES.len());
            assert!(clear <= 6.0 && worst_size <= 10.0 && watched <= 15.0, "{alarmed:?}");
        }
    }
}

#[test]
fn a_cost_per_conversion_that_doubled_from_a_hundred_conversions_is_noticed() {
    for days in [7, 30] {
        for (name, delay) in DELAYS {
            let (mut random, mut noticed, mut clear) = (Rng::with_seed(days.into()), 0, 0);
            for &size in SIZES.iter().cycle().take(ACCOUNTS) {
                let rows = account(&mut random, (days, delay), size, Some([100.0, 30.0, 2.0]));
                let row = rows.iter().find(|row| row.campaign_id == "0").unwrap();
                clear += usize::from(row.findings == [Finding::CpaUp]);
                noticed += usize::from(row.findings == [Finding::CpaUp] || row.watch == [Finding::CpaUp]);
            }
            let (noticed, clear) = (percent(noticed, ACCOUNTS), percent(clear, ACCOUNTS));
            println!("doubled, {days} days, delay {name}: {noticed:.1}% at least watched; {clear:.1}% clear");
            assert!(noticed >= 90.0 && clear >= 20.0);
        }
    }
}
