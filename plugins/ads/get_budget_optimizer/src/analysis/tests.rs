use std::collections::BTreeMap;

use fastrand::Rng;
use mortise_ads::datasets::Metrics;
use mortise_ads::millionths;
use mortise_ads::testing::{assert_row_order_is_irrelevant, money, spent};

use super::*;

const DAYS: u16 = 10;

/// A daily budget that is spent in full.
fn budget(id: &str, daily: f64, conversions: f64) -> Budget {
    let metrics = spent(daily * f64::from(DAYS), conversions);
    Budget {
        budget_id: id.into(),
        name: id.into(),
        daily_micros: Some(millionths(daily)),
        metrics,
        ..Budget::default()
    }
}

fn good() -> Budget {
    budget("good", 100.0, 50.0)
}

fn bad() -> Budget {
    budget("bad", 200.0, 20.0)
}

fn decision(budgets: impl IntoIterator<Item = Budget>, id: &str) -> (f64, Reason) {
    let row = analyse(budgets, DAYS, "EUR").rows.into_iter().find(|row| row.budget_id == id).unwrap();
    (row.change.units(), row.reason)
}

#[test]
fn money_moves_from_worst_to_best_with_falling_returns() {
    assert_eq!(decision([good(), bad()], "good"), (20.0, Reason::BeatsAverageAndHeldBack));
    assert_eq!(decision([good(), bad()], "bad"), (-20.0, Reason::BelowAverage));
    // 50 x (1.2^0.7 - 1) + 20 x (0.9^0.7 - 1)
    let expected = analyse([good(), bad()], DAYS, "EUR").summary.totals.expected_conversions_change;
    assert!((expected - 5.384).abs() < 0.001, "{expected}");
}

#[test]
fn a_raise_stops_at_the_demand_that_was_missed() {
    let good = Budget { impression_share: Some(0.8), lost_to_budget: Some(0.12), ..good() };
    assert_eq!(decision([good, bad()], "good").0, 15.0);
}

#[test]
fn what_should_be_left_alone_is() {
    for (good, reason) in [
        (Budget { daily_micros: None, ..good() }, Reason::LifetimeBudget),
        (Budget { learning: true, ..good() }, Reason::Learning),
        (budget("good", 10.0, 14.0), Reason::TooLittleData),
        (Budget { metrics: spent(940.0, 50.0), ..good() }, Reason::NotHeldBack),
        (Budget { impression_share: Some(0.5), lost_to_budget: Some(0.1), ..good() }, Reason::NotHeldBack),
        (Budget { goal: Some("leads".into()), ..good() }, Reason::NothingToTradeWith),
        (budget("good", 200.0, 22.0), Reason::NothingToTradeWith),
    ] {
        assert_eq!(decision([good, bad()], "good"), (0.0, reason));
    }
}

#[test]
fn an_unspent_or_barely_tried_budget_is_not_cut() {
    assert_eq!(decision([good(), Budget { metrics: spent(1000.0, 5.0), ..bad() }], "bad"), (0.0, Reason::Underspent));
    assert_eq!(decision([good(), budget("bad", 2.0, 0.0)], "bad"), (0.0, Reason::TooLittleData));
}

#[test]
fn revenue_decides_where_every_budget_reports_it() {
    let worth = |value, budget: Budget| Budget {
        metrics: Metrics { conversion_value_micros: Some(millionths(value)), ..budget.metrics },
        ..budget
    };
    assert_eq!(decision([worth(500.0, good()), worth(9000.0, bad())], "good").0, -20.0);
    assert_eq!(decision([worth(0.0, good()), worth(9000.0, bad())], "good").0, 20.0);
}

#[test]
fn a_shared_budget_counts_once() {
    let half = |name: &str| Budget { name: name.into(), metrics: spent(500.0, 25.0), ..good() };
    let report = analyse([half("a"), half("b"), bad()], DAYS, "EUR");
    assert_eq!(report.summary.totals.daily_budget, money(300.0));
    assert_eq!((&*report.rows[1].name, report.rows[1].change), ("a, b", money(20.0)));
}

fn random_budget(random: &mut Rng) -> Budget {
    let daily = f64::from(random.u32(1..90_000)) / 100.0;
    Budget {
        goal: Some(random.u8(..3).to_string()),
        learning: random.u8(..12) == 0,
        impression_share: random.bool().then(|| random.f64()),
        lost_to_budget: Some(random.f64() / 2.0),
        metrics: spent(daily * f64::from(DAYS) * (0.85 + random.f64() / 3.0), random.f64() * 90.0),
        ..budget(&random.u16(..300).to_string(), daily, 0.0)
    }
}

#[test]
fn any_plan_keeps_each_goals_total_the_cap_and_the_currencys_step() {
    let mut moves = 0;
    for seed in 0..300 {
        let mut random = Rng::with_seed(seed);
        let step = minor_unit(["EUR", "JPY"][random.usize(..2)]);
        let pools = pools((0..random.usize(..120)).map(|_| random_budget(&mut random)));
        let mut balances = BTreeMap::<_, i64>::new();
        for (pool, Decision { change_micros, .. }) in pools.iter().zip(plan(&pools, DAYS, step)) {
            assert!(change_micros.abs() * 5 <= pool.daily_micros.unwrap(), "seed {seed}");
            assert_eq!(change_micros % step, 0, "seed {seed}");
            assert!(!pool.learning || change_micros == 0, "seed {seed}");
            *balances.entry(&pool.goals).or_default() += change_micros;
            moves += usize::from(change_micros != 0);
        }
        assert!(balances.values().all(|&balance| balance == 0), "seed {seed}");
    }
    assert!(moves > 3000, "only {moves} budgets moved, which proves little");
}

#[test]
fn row_order_is_irrelevant() {
    assert_row_order_is_irrelevant(random_budget, |budgets| analyse(budgets, DAYS, "EUR"));
}
