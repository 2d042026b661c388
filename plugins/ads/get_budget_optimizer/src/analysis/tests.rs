use std::collections::BTreeMap;

use fastrand::Rng;
use mortise_ads::datasets::Metrics;
use mortise_ads::testing::{YESTERDAY, assert_row_order_is_irrelevant, coverage, factor, money, poisson, spent};
use mortise_ads::{CampaignGroups, MAX_ROWS, Selection, millionths, minor_unit, shift};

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

fn report(budgets: impl IntoIterator<Item = Budget>) -> Analysis<Summary, Row> {
    analyse(&coverage(DAYS), budgets)
}

fn decision(budgets: impl IntoIterator<Item = Budget>, id: &str) -> (f64, Reason) {
    let row = report(budgets).rows.into_iter().find(|row| row.budget_id == id).unwrap();
    (row.change.units(), row.reason)
}

#[test]
fn money_moves_from_worst_to_best_with_falling_returns() {
    assert_eq!(decision([good(), bad()], "good"), (20.0, Reason::BeatsAverageAndHeldBack));
    assert_eq!(decision([good(), bad()], "bad"), (-20.0, Reason::BelowAverage));
    // 50 x (1.2^0.7 - 1) + 20 x (0.9^0.7 - 1)
    let expected = report([good(), bad()]).summary.totals.expected_conversions_change;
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
        (
            Budget {
                daily_micros: Some(millionths(500.0)),
                impression_share: Some(0.5),
                lost_to_budget: Some(0.25),
                ..good()
            },
            Reason::NotHeldBack,
        ),
        (Budget { goal: Some("leads".into()), ..good() }, Reason::NothingToTradeWith),
        (budget("good", 200.0, 22.0), Reason::NothingToTradeWith),
        (budget("good", 200.0, 26.0), Reason::CouldBeChance),
        (Budget { changed_on: Some(shift(YESTERDAY, -6)), ..good() }, Reason::RecentlyChanged),
        (Budget { campaign_headroom_micros: Some(0), ..good() }, Reason::CappedByCampaign),
        (
            Budget { metrics: Metrics { conversions_unknown: true, ..good().metrics }, ..good() },
            Reason::ConversionsUnknown,
        ),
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
fn revenue_decides_and_budgets_without_any_are_kept_apart() {
    let worth = |value, budget: Budget| Budget {
        metrics: Metrics { conversion_value_micros: Some(millionths(value)), ..budget.metrics },
        ..budget
    };
    assert_eq!(decision([worth(500.0, good()), worth(9000.0, bad())], "good").0, -20.0);
    assert_eq!(decision([worth(500.0, good()), worth(9000.0, bad()), budget("small", 2.0, 1.0)], "good").0, -20.0);
    assert_eq!(decision([worth(0.0, good()), worth(9000.0, bad())], "good"), (0.0, Reason::NothingToTradeWith));
}

#[test]
fn a_shared_budget_counts_once() {
    let half = |name: &str| Budget { name: name.into(), metrics: spent(500.0, 25.0), ..good() };
    let report = report([half("a"), half("b"), bad()]);
    assert_eq!(report.summary.totals.daily_budget, money(300.0));
    assert_eq!((&*report.rows[1].name, report.rows[1].change), ("a, b", money(20.0)));
}

#[test]
fn a_budget_moves_again_after_a_week_on_its_new_amount() {
    assert_eq!(decision([Budget { changed_on: Some(shift(YESTERDAY, -7)), ..good() }, bad()], "good").0, 20.0);
}

#[test]
fn a_cut_that_the_adapter_does_not_report_shows_in_the_spend() {
    let cut = Budget { daily_micros: Some(millionths(160.0)), ..bad() };
    assert_eq!(decision([good(), cut.clone()], "bad"), (0.0, Reason::RecentlyChanged));
    assert_eq!(decision([good(), Budget { changes_known: true, ..cut }], "bad"), (-20.0, Reason::BelowAverage));
}

#[test]
fn a_cut_stops_at_the_platforms_minimum() {
    for (minimum, expected) in [(190.0, (-10.0, Reason::BelowAverage)), (200.0, (0.0, Reason::AtMinimumBudget))] {
        assert_eq!(
            decision([good(), Budget { min_daily_micros: Some(millionths(minimum)), ..bad() }], "bad"),
            expected
        );
    }
}

#[test]
fn a_campaigns_cap_limits_what_its_ad_sets_take_from_outside_it() {
    let capped = |budget| Budget {
        campaign_name: Some("capped".into()),
        campaign_headroom_micros: Some(millionths(5.0)),
        ..budget
    };
    let twin = Budget { budget_id: "twin".into(), ..good() };
    assert_eq!(report([capped(good()), capped(twin), bad()]).summary.totals.moved_per_day, money(5.0));
    assert_eq!(report([capped(good()), capped(bad())]).summary.totals.moved_per_day, money(20.0));
}

#[test]
fn money_stays_within_the_connections_groups() {
    let with_groups = |text: &str| {
        let groups = CampaignGroups::new([("brand".into(), vec![text.into()])].into());
        let report = analyse(&Coverage { groups, ..coverage(DAYS) }, [good(), bad()]);
        (report.summary.totals.moved_per_day, report.notes.concat())
    };
    assert_eq!(with_groups("GOOD"), (Money::ZERO, "No move is worth making. Each row's reason says why.".into()));
    assert!(with_groups("misspelt").1.contains("No campaign here is in the groups"));
    assert!(report([good(), bad()]).notes[0].contains("names no campaign groups"));
}

#[test]
fn money_moves_only_among_the_campaigns_asked_about_and_never_on_missing_rows() {
    let budgets = [budget("uk good", 100.0, 50.0), budget("uk bad", 200.0, 20.0), budget("us worst", 200.0, 1.0)];
    let uk = analyse(&Coverage { selection: Selection::Containing("uk".into()), ..coverage(DAYS) }, budgets.clone());
    let changes = Vec::from_iter(uk.rows.iter().map(|row| (&*row.name, row.change.units())));
    assert_eq!(changes, [("uk bad", -20.0), ("uk good", 20.0)]);
    let partial = analyse(&Coverage { complete: false, ..coverage(DAYS) }, budgets);
    assert!(partial.rows.iter().all(|row| (row.change, row.reason) == (Money::ZERO, Reason::RowsMissing)));
}

#[test]
fn where_more_could_move_than_are_listed_the_listed_moves_balance() {
    let takers = (0..30).map(|n| budget(&format!("good {n}"), 150.0, 150.0));
    let report = report(takers.chain((0..50).map(|n| budget(&format!("bad {n}"), 90.0, 10.0))));
    let listed = |sign: f64| report.rows.iter().map(|row| (row.change.units() * sign).max(0.0)).sum::<f64>();
    let moved = report.summary.totals.moved_per_day.units();
    assert!(moved >= 450.0 && report.notes[0].contains("More budgets"));
    assert_eq!([listed(1.0), listed(-1.0)], [moved; 2]);
}

/// Twenty budgets that are spent in full, and are all as good as each other but for drift and chance.
#[test]
fn equal_campaigns_seldom_get_a_plan() {
    let (mut random, accounts) = (Rng::with_seed(1), 1000);
    let has_plan = |conversions: &&f64| {
        let mut equal = |id: u8| {
            let mean = **conversions * factor(&mut random, 0.1);
            budget(&id.to_string(), 100.0, poisson(&mut random, mean) as f64)
        };
        report((0..20).map(&mut equal)).summary.totals.moved_per_day > Money::ZERO
    };
    let planned = [15.0, 30.0, 100.0, 1000.0].iter().cycle().take(accounts).filter(has_plan).count();
    println!("{planned} of {accounts} accounts of equal campaigns got a plan");
    assert!(planned * 100 <= accounts * 7);
}

fn random_budget(random: &mut Rng) -> Budget {
    let daily = f64::from(random.u32(1..90_000)) / 100.0;
    Budget {
        goal: Some(random.u8(..3).to_string()),
        min_daily_micros: Some(millionths(daily * random.f64() * 1.1)),
        learning: random.u8(..12) == 0,
        impression_share: random.bool().then(|| random.f64()),
        lost_to_budget: Some(random.f64() / 2.0),
        metrics: spent(daily * f64::from(DAYS) * (0.85 + random.f64() / 3.0), random.f64() * 90.0),
        ..budget(&random.u16(..300).to_string(), daily, 0.0)
    }
}

#[test]
fn any_plan_keeps_each_goals_total_the_cap_the_minimum_and_the_currencys_step() {
    let mut moves = 0;
    for seed in 0..300 {
        let mut random = Rng::with_seed(seed);
        let coverage = Coverage { currency: ["EUR", "JPY"][random.usize(..2)].into(), ..coverage(DAYS) };
        let step = minor_unit(&coverage.currency);
        let pools = pools(&coverage, (0..random.usize(..120)).map(|_| random_budget(&mut random)));
        let mut balances = BTreeMap::<_, i64>::new();
        let decisions = plan(&coverage, &pools);
        assert!(decisions.iter().filter(|decision| decision.change_micros != 0).count() <= MAX_ROWS, "seed {seed}");
        for (pool, Decision { change_micros, .. }) in pools.iter().zip(decisions) {
            let proposed = pool.daily_micros.map(|budget| budget + change_micros);
            assert!(change_micros >= 0 || proposed >= pool.min_daily_micros, "seed {seed}");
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
    assert_row_order_is_irrelevant(random_budget, report);
}
