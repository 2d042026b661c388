//! Decides which budgets should gain or give, and how much at most.

use std::collections::{BTreeMap, BTreeSet};

use mortise_ads::evidence::{Evidence, Measure};
use mortise_ads::{Coverage, MAX_ROWS, Tally, millionths, minor_unit, shift};
use schemars::JsonSchema;
use serde::Serialize;

use crate::pool::Pool;
use crate::trade::{Offer, Transfer, trade};

/// Where the adapter does not know of changes, a budget whose mean spend is this much over its amount has been cut.
const OVERSPENT_SHARE: f64 = 1.15;
/// A budget of which less than this is spent gains nothing. Any impressions that it lost were lost to an earlier amount.
const LEAST_SPENT_SHARE: f64 = 0.5;

pub const THRESHOLDS: Thresholds = Thresholds {
    max_change: 0.2,
    binds_above_lost_share: 0.1,
    binds_from_spend_share: 0.95,
    min_conversions: 15.0,
    min_cpas_spent: 3.0,
    // At these limits a raise lowers the marginal return by 5% and a cut lifts it by 7%, so this gap outlasts both.
    min_advantage: 0.15,
    elasticity: 0.7,
    days_after_change: 7,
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
    pub min_advantage: f64,
    /// The assumed power: conversions grow with spend raised to it.
    pub elasticity: f64,
    /// A budget stays until the period has this many days after its last change.
    days_after_change: u16,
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
    RecentlyChanged,
    AtMinimumBudget,
    CappedByCampaign,
    CouldBeChance,
    ConversionsUnknown,
    RowsMissing,
    NextRound,
}

#[derive(Clone, Copy)]
pub struct Decision {
    pub change_micros: i64,
    pub reason: Reason,
    /// How sure it is that the budget performs unlike the others of its goal and group.
    pub evidence: Option<Evidence>,
}

/// The budgets with one goal and group, as the yardstick for each of them.
struct Peers {
    all: Tally,
    count: usize,
    measure: Measure,
}

/// One decision per pool. Changes are multiples of the currency's step, add up to zero within each goal and group, and
/// are few enough for all to be listed.
pub fn plan(coverage: &Coverage, pools: &[Pool]) -> Vec<Decision> {
    let stay = |reason| Decision { change_micros: 0, reason, evidence: None };
    if !coverage.complete {
        return vec![stay(Reason::RowsMissing); pools.len()];
    }
    let with_revenue = BTreeSet::from_iter(
        pools.iter().filter(|pool| pool.tally.has_revenue()).map(|pool| (&pool.goals, &pool.groups)),
    );
    let mut comparable = BTreeMap::<_, Vec<usize>>::new();
    for (index, pool) in pools.iter().enumerate() {
        // Conversions that have no value cannot be weighed against revenue, so such budgets trade only with each other.
        let kind = (&pool.goals, &pool.groups);
        let lacks_revenue = pool.tally.converted() && !pool.tally.has_revenue() && with_revenue.contains(&kind);
        comparable.entry((kind, lacks_revenue)).or_default().push(index);
    }
    // Each budget may stand out in either direction. Two budgets are only one comparison, though.
    let tested = 2 * pools.len().saturating_sub(1);
    let step = minor_unit(&coverage.currency);

    let (mut decisions, mut transfers) = (vec![stay(Reason::NothingToTradeWith); pools.len()], Vec::new());
    for members in comparable.values() {
        let peers = Peers::new(members.iter().map(|&index| &pools[index].tally));
        let (mut takers, mut givers) = (Vec::new(), Vec::new());
        for &index in members.iter().filter(|&&index| pools[index].selected) {
            let pool = &pools[index];
            let evidence = Evidence::of_z(peers.z(&pool.tally).abs(), tested);
            decisions[index].evidence = evidence;
            match wanted_change(coverage, pool, &peers) {
                Ok(micros) => {
                    let side = if micros > 0 { &mut takers } else { &mut givers };
                    side.push(Offer::new(index, pool, micros.abs() / step * step, evidence));
                }
                Err(reason) => decisions[index].reason = reason,
            }
        }
        transfers.extend(trade(&mut takers, &mut givers, peers.measure, step));
        for offer in takers.iter().chain(&givers) {
            decisions[offer.index].reason = offer.obstacle;
        }
    }
    apply(transfers, &mut decisions);
    decisions
}

/// Makes the largest transfers that touch no more budgets than a result lists. Each balances, so any choice does.
fn apply(mut transfers: Vec<Transfer>, decisions: &mut [Decision]) {
    transfers.sort_by_key(|transfer| -transfer.micros);
    let mut changed = 0;
    for Transfer { taker, giver, micros } in transfers {
        let untouched = Vec::from_iter([taker, giver].into_iter().filter(|&index| decisions[index].change_micros == 0));
        if changed + untouched.len() > MAX_ROWS {
            untouched.into_iter().for_each(|index| decisions[index].reason = Reason::NextRound);
            continue;
        }
        changed += untouched.len();
        for (index, change, reason) in
            [(taker, micros, Reason::BeatsAverageAndHeldBack), (giver, -micros, Reason::BelowAverage)]
        {
            decisions[index].change_micros += change;
            decisions[index].reason = reason;
        }
    }
}

impl Peers {
    fn new<'a>(tallies: impl Iterator<Item = &'a Tally> + Clone) -> Self {
        let count = tallies.clone().filter(|tally| tally.known_cost().units() > 0.0).count();
        Self { all: tallies.clone().copied().sum(), count, measure: Measure::fair_to(tallies) }
    }

    /// By how many standard deviations one of them performs better than the others.
    fn z(&self, tally: &Tally) -> f64 {
        self.measure.z(tally, &self.all.without(tally), self.count.saturating_sub(1))
    }
}

/// The most micros a day that a budget should gain (positive) or give (negative), or why it stays.
fn wanted_change(coverage: &Coverage, pool: &Pool, peers: &Peers) -> Result<i64, Reason> {
    let period = coverage.dates.period;
    let days = f64::from(period.days());
    let budget = pool.daily_micros.ok_or(Reason::LifetimeBudget)?;
    let daily_spend = millionths(pool.tally.cost.units() / days) as f64;
    let settled_by = shift(period.end, -i32::from(THRESHOLDS.days_after_change));
    require(pool.changed_on.is_none_or(|day| day <= settled_by), Reason::RecentlyChanged)?;
    require(pool.changes_known || daily_spend <= budget as f64 * OVERSPENT_SHARE, Reason::RecentlyChanged)?;
    require(!pool.learning, Reason::Learning)?;
    require(pool.tally.conversions_are_known(), Reason::ConversionsUnknown)?;
    let average_cpa = peers.all.cpa().ok_or(Reason::TooLittleData)?;
    let cap = (budget as f64 * THRESHOLDS.max_change) as i64;
    let spends_it = daily_spend >= budget as f64 * THRESHOLDS.binds_from_spend_share;
    let proven = pool.tally.conversions() >= THRESHOLDS.min_conversions;

    if peers.measure.of(&pool.tally) >= peers.measure.of(&peers.all) {
        require(proven, Reason::TooLittleData)?;
        let held_back = pool.lost_to_budget.get().map_or(spends_it, |lost| lost > THRESHOLDS.binds_above_lost_share);
        require(held_back && daily_spend >= budget as f64 * LEAST_SPENT_SHARE, Reason::NotHeldBack)?;
        Ok(pool.missed_spend.map_or(cap, |missed| millionths(missed.units() / days).clamp(0, cap.max(0))))
    } else {
        require(proven || pool.tally.cost.units() >= average_cpa * THRESHOLDS.min_cpas_spent, Reason::TooLittleData)?;
        require(spends_it, Reason::Underspent)?;
        let above_minimum = budget.saturating_sub(pool.min_daily_micros.unwrap_or(0));
        require(above_minimum > 0, Reason::AtMinimumBudget)?;
        Ok(-cap.min(above_minimum))
    }
}

fn require(condition: bool, otherwise: Reason) -> Result<(), Reason> {
    condition.then_some(()).ok_or(otherwise)
}
