//! Decides how much daily budget moves, from the worst performers to the best.

use std::collections::BTreeMap;

use mortise_ads::{Money, Tally, divide, millionths};
use schemars::JsonSchema;
use serde::Serialize;

use crate::pool::Pool;

pub const THRESHOLDS: Thresholds = Thresholds {
    max_change: 0.2,
    binds_above_lost_share: 0.1,
    binds_from_spend_share: 0.95,
    min_conversions: 15.0,
    min_cpas_spent: 3.0,
    // At these limits a raise lowers the marginal return by 5% and a cut lifts it by 7%, so this gap outlasts both.
    min_advantage: 0.15,
    elasticity: 0.7,
};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Thresholds {
    /// The most that one budget moves, as a fraction.
    pub max_change: f64,
    /// A budget holds a campaign back above this share of impressions lost to it.
    binds_above_lost_share: f64,
    /// Where that is unknown, and for a cut to free anything, this much of it must be spent.
    binds_from_spend_share: f64,
    /// The conversions that a raise needs as evidence.
    min_conversions: f64,
    /// A cut needs as many, or a spend of this many times the average cost per conversion.
    min_cpas_spent: f64,
    /// How much better a budget must perform than one that it takes from.
    min_advantage: f64,
    /// The assumed power: conversions grow with spend raised to it.
    pub elasticity: f64,
}

/// Why a budget moves or stays.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    BeatsAverageAndHeldBack,
    BelowAverage,
    LifetimeBudget,
    Learning,
    TooLittleData,
    NotHeldBack,
    Underspent,
    NothingToTradeWith,
}

#[derive(Clone, Copy)]
pub struct Decision {
    pub change_micros: i64,
    pub reason: Reason,
}

/// A budget that could move: by how much at most, and how well it performs.
struct Offer {
    index: usize,
    micros: i64,
    performance: f64,
}

/// One decision per pool. Changes are multiples of `step` micros, and add up to zero within each goal.
pub fn plan(pools: &[Pool], days: u16, step: i64) -> Vec<Decision> {
    let mut by_goal = BTreeMap::<_, Vec<usize>>::new();
    for (index, pool) in pools.iter().enumerate() {
        by_goal.entry(&pool.goals).or_default().push(index);
    }
    let mut decisions = vec![Decision { change_micros: 0, reason: Reason::NothingToTradeWith }; pools.len()];
    for members in by_goal.values() {
        let peers = Peers::new(members.iter().map(|&index| pools[index].tally).collect());
        let (mut takers, mut givers) = (Vec::new(), Vec::new());
        for &index in members {
            let performance = peers.performance(&pools[index].tally);
            match wanted_change(&pools[index], &peers, days.into()) {
                Ok(micros) => {
                    let side = if micros > 0 { &mut takers } else { &mut givers };
                    side.push(Offer { index, micros: micros.abs() / step * step, performance });
                }
                Err(reason) => decisions[index].reason = reason,
            }
        }
        trade(takers, givers, &mut decisions);
    }
    decisions
}

/// The budgets with one goal, as the yardstick for each of them.
struct Peers {
    all: Tally,
    by_value: bool,
}

impl Peers {
    fn new(tallies: Vec<Tally>) -> Self {
        // Revenue is the better measure, but unfair to a budget whose conversions carry no value.
        let by_value = tallies.iter().all(|tally| !tally.converted() || tally.value > Some(Money::ZERO));
        Self { all: tallies.into_iter().sum(), by_value }
    }

    /// Revenue or conversions per unit spent.
    fn performance(&self, tally: &Tally) -> f64 {
        let gain = if self.by_value { tally.value.unwrap_or_default().units() } else { tally.conversions() };
        divide(gain, tally.cost.units()).unwrap_or(0.0)
    }
}

/// The most micros a day that a budget should gain (positive) or give (negative), or why it stays.
fn wanted_change(pool: &Pool, peers: &Peers, days: f64) -> Result<i64, Reason> {
    let budget = pool.daily_micros.ok_or(Reason::LifetimeBudget)?;
    require(!pool.learning, Reason::Learning)?;
    let average_cpa = peers.all.cpa().ok_or(Reason::TooLittleData)?;
    let cap = (budget as f64 * THRESHOLDS.max_change) as i64;
    let daily_spend = millionths(pool.tally.cost.units() / days);
    let spends_it = daily_spend as f64 >= budget as f64 * THRESHOLDS.binds_from_spend_share;
    let proven = pool.tally.conversions() >= THRESHOLDS.min_conversions;

    if peers.performance(&pool.tally) >= peers.performance(&peers.all) {
        require(proven, Reason::TooLittleData)?;
        let held_back = pool.lost_to_budget.get().map_or(spends_it, |lost| lost > THRESHOLDS.binds_above_lost_share);
        require(held_back, Reason::NotHeldBack)?;
        Ok(pool.missed_spend.map_or(cap, |missed| millionths(missed.units() / days).clamp(0, cap.max(0))))
    } else {
        require(proven || pool.tally.cost.units() >= average_cpa * THRESHOLDS.min_cpas_spent, Reason::TooLittleData)?;
        require(spends_it, Reason::Underspent)?;
        Ok(-cap)
    }
}

fn require(condition: bool, otherwise: Reason) -> Result<(), Reason> {
    condition.then_some(()).ok_or(otherwise)
}

fn trade(mut takers: Vec<Offer>, mut givers: Vec<Offer>, decisions: &mut [Decision]) {
    takers.sort_by(|a, b| b.performance.total_cmp(&a.performance));
    givers.sort_by(|a, b| a.performance.total_cmp(&b.performance));
    for taker in &mut takers {
        for giver in &mut givers {
            let micros = taker.micros.min(giver.micros);
            if micros == 0 || taker.performance < giver.performance * (1.0 + THRESHOLDS.min_advantage) {
                continue;
            }
            for (offer, change, reason) in
                [(&mut *taker, micros, Reason::BeatsAverageAndHeldBack), (giver, -micros, Reason::BelowAverage)]
            {
                offer.micros -= micros;
                decisions[offer.index].change_micros += change;
                decisions[offer.index].reason = reason;
            }
        }
    }
}
