//! Pairs the budgets that should gain with those that should give, the best with the worst.

use std::collections::BTreeMap;

use mortise_ads::evidence::{Evidence, Measure, WATCH_Z};

use crate::plan::{Reason, THRESHOLDS};
use crate::pool::Pool;

/// A budget that could move.
pub struct Offer<'a> {
    pub index: usize,
    pool: &'a Pool,
    /// How much it can still gain or give.
    micros: i64,
    stands_out_clearly: bool,
    /// Why it stays, if it ends up in no transfer.
    pub obstacle: Reason,
}

/// Micros a day from one budget to another. Both are indexes of pools.
pub struct Transfer {
    pub taker: usize,
    pub giver: usize,
    pub micros: i64,
}

impl<'a> Offer<'a> {
    pub fn new(index: usize, pool: &'a Pool, micros: i64, evidence: Option<Evidence>) -> Self {
        let stands_out_clearly = evidence == Some(Evidence::Clear);
        Self { index, pool, micros, stands_out_clearly, obstacle: Reason::NothingToTradeWith }
    }
}

pub fn trade(takers: &mut [Offer], givers: &mut [Offer], measure: Measure, step: i64) -> Vec<Transfer> {
    let performance = |offer: &Offer| measure.of(&offer.pool.tally);
    takers.sort_by(|a, b| performance(b).total_cmp(&performance(a)));
    givers.sort_by(|a, b| performance(a).total_cmp(&performance(b)));
    // What each capped campaign can still take in from other campaigns.
    let mut headrooms = BTreeMap::new();
    let mut transfers = Vec::new();
    for taker in takers {
        for giver in givers.iter_mut() {
            let mut micros = taker.micros.min(giver.micros);
            if micros == 0 || performance(taker) < performance(giver) * (1.0 + THRESHOLDS.min_advantage) {
                continue;
            }
            // Among many equal budgets the best and the worst always differ, so one must also stand out from all.
            let differ = (taker.stands_out_clearly || giver.stands_out_clearly)
                && measure.z(&taker.pool.tally, &giver.pool.tally, 1) >= WATCH_Z;
            if !differ {
                (taker.obstacle, giver.obstacle) = (Reason::CouldBeChance, Reason::CouldBeChance);
                continue;
            }
            if let Some(whole) = taker.pool.campaign_headroom_micros
                && taker.pool.campaigns != giver.pool.campaigns
            {
                let headroom = headrooms.entry(&taker.pool.campaigns).or_insert(whole.max(0) / step * step);
                micros = micros.min(*headroom);
                *headroom -= micros;
            }
            if micros == 0 {
                taker.obstacle = Reason::CappedByCampaign;
                continue;
            }
            taker.micros -= micros;
            giver.micros -= micros;
            transfers.push(Transfer { taker: taker.index, giver: giver.index, micros });
        }
    }
    transfers
}
