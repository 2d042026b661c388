//! Decides what is wrong with a campaign, and how sure that is.

use std::collections::BTreeMap;

use mortise_ads::evidence::{Evidence, Expected, FEW_CONVERSIONS, Sample};
use mortise_ads::{Coverage, Money, divide};
use schemars::JsonSchema;
use serde::Serialize;

use crate::history::{Delay, Delivery, Histories, History, SILENT_DAYS, days_before};

/// The least rise in cost per conversion that matters, however sure it is.
pub const CPA_RISE: f64 = 0.2;
/// Where a campaign has converted before, its peers' cost per conversion counts as this many more conversions of its
/// own. That is the right weight if campaigns' rates differ by about half.
const WEIGHT_OF_PEERS: f64 = 4.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    SpendWithoutConversions,
    CpaUp,
    NotServing,
    AdsDisapproved,
    LimitedByBudget,
}

pub struct Problem {
    pub finding: Finding,
    pub evidence: Evidence,
    pub at_stake: Money,
}

/// What a campaign is judged against: the campaigns that aim at conversions, over both periods.
pub struct Yardsticks<'a> {
    coverage: &'a Coverage,
    pub account: Delivery,
    /// By the connection's group and the campaign's goal.
    peers: BTreeMap<(Option<&'a str>, Option<&'a str>), Delivery>,
    /// How many campaigns could have a finding by chance.
    pub tested: usize,
}

impl<'a> Yardsticks<'a> {
    pub fn new(coverage: &'a Coverage, campaigns: &'a Histories) -> Self {
        let mut yardsticks = Self { coverage, account: Delivery::default(), peers: BTreeMap::new(), tested: 0 };
        for (id, campaign) in campaigns.iter().filter(|(_, campaign)| campaign.aims_at_conversions()) {
            let peers = (coverage.groups.of((id, &campaign.name)), campaign.goal());
            *yardsticks.peers.entry(peers).or_default() += campaign.whole();
            yardsticks.account += campaign.whole();
            yardsticks.tested += usize::from(campaign.now.tally.known_cost() > Money::ZERO);
        }
        yardsticks
    }

    pub fn problems(&self, id: &str, campaign: &'a History) -> Vec<Problem> {
        let mut problems = Vec::new();
        if self.coverage.complete && campaign.aims_at_conversions() {
            // Both say that conversions fell short, so only the surer is given.
            let shortfalls = [self.cpa_rise(campaign), self.no_conversions(id, campaign)];
            problems.extend(shortfalls.into_iter().flatten().max_by_key(|problem| problem.evidence));
        }

        let Some(state) = campaign.state.as_ref().filter(|state| state.active) else { return problems };
        let stalled = if state.blocked { Some(Evidence::Clear) } else { self.silence(campaign) };
        let at_stake = campaign.now.tally.cost.max(campaign.before.tally.cost);
        problems.extend(stalled.map(|evidence| Problem { finding: Finding::NotServing, evidence, at_stake }));
        // The platform states these two. No figure says what they cost, so they rank after those with an amount.
        let stated = |finding| Problem { finding, evidence: Evidence::Clear, at_stake: Money::ZERO };
        problems.extend(state.ads_disapproved.then(|| stated(Finding::AdsDisapproved)));
        problems.extend(state.limited_by_budget.then(|| stated(Finding::LimitedByBudget)));
        problems
    }

    fn no_conversions(&self, id: &str, campaign: &'a History) -> Option<Problem> {
        let conversions = campaign.now.tally.conversions();
        let evidence = allowing_for_delay(|delay| {
            Evidence::of_no_conversions(self.expected(id, campaign, delay), conversions, self.tested)
        })
        .filter(|_| !campaign.now.tally.pays_for_itself())?;
        Some(Problem { finding: Finding::SpendWithoutConversions, evidence, at_stake: campaign.now.tally.known_cost() })
    }

    /// How many conversions the campaign's spend should have brought, by the best yardstick that there is.
    fn expected(&self, id: &str, campaign: &'a History, delay: Delay) -> Expected {
        let (cost, own) = (campaign.now.sample(delay).exposure, campaign.before.sample(delay));
        let others = |all: &Delivery| all.without(&campaign.whole()).sample(delay);
        let peers = others(&self.peers[&(self.coverage.groups.of((id, &campaign.name)), campaign.goal())]);
        let Some(by_peers) = Expected::at_rate_of(peers, cost) else {
            return (Expected::at_rate_of(own, cost))
                .or_else(|| Expected::at_rate_of(others(&self.account), cost).map(Expected::roughly))
                .unwrap_or_else(|| Expected::from_clicks(campaign.now.tally.known_clicks()));
        };
        // A previous period that itself brought next to nothing is no excuse for this one.
        let was_negligible = own.conversions < FEW_CONVERSIONS
            && Expected::at_rate_of(peers, own.exposure).is_none_or(|then| then.is_negligible(own.conversions));
        let own_with_peers = Sample {
            conversions: own.conversions + WEIGHT_OF_PEERS,
            exposure: own.exposure + WEIGHT_OF_PEERS * peers.exposure / peers.conversions,
        };
        Expected::at_rate_of(own_with_peers, cost).filter(|_| !was_negligible).unwrap_or(by_peers)
    }

    /// At stake is what this period's conversions cost beyond the previous period's price.
    fn cpa_rise(&self, campaign: &History) -> Option<Problem> {
        let (now, before) = (campaign.now.tally, campaign.before.tally);
        if now.conversions() < 1.0 || before.conversions() < FEW_CONVERSIONS {
            return None;
        }
        let evidence = allowing_for_delay(|delay| {
            let (now, before) = (campaign.now.sample(delay), campaign.before.sample(delay));
            let rise = divide(now.exposure / now.conversions, before.exposure / before.conversions)? - 1.0;
            Evidence::of_z(-now.z_against(before, 1), self.tested).filter(|_| rise >= CPA_RISE)
        })?;
        let at_stake = Money::estimate((now.cpa()? - before.cpa()?) * now.conversions());
        Some(Problem { finding: Finding::CpaUp, evidence, at_stake })
    }

    /// For a running campaign that had no impression in the last week. That is clear only if it used to have enough
    /// to rule out chance: a new campaign, or one with a few searches a month, is only worth watching.
    fn silence(&self, campaign: &History) -> Option<Evidence> {
        // The state is today's, so it says nothing of a week long past.
        if campaign.recent_impressions > 0 || !self.coverage.complete || !self.coverage.dates.ends_yesterday() {
            return None;
        }
        let days = self.coverage.dates.period.days();
        let earlier_days = days + days_before(days) - SILENT_DAYS;
        let earlier = Sample { conversions: campaign.earlier_impressions as f64, exposure: earlier_days.into() };
        let chance =
            Expected::at_rate_of(earlier, SILENT_DAYS.into()).map_or(1.0, |week| week.chance_of_shortfall(0.0));
        Evidence::of_chance(chance, self.tested).or(Some(Evidence::Watch))
    }
}

/// A finding is clear only if it holds even when conversions come very late. To be watched, it must hold when they
/// come as late as usual.
fn allowing_for_delay(test: impl Fn(Delay) -> Option<Evidence>) -> Option<Evidence> {
    match test(Delay::Long) {
        Some(Evidence::Clear) => Some(Evidence::Clear),
        _ => test(Delay::Usual).map(|_| Evidence::Watch),
    }
}
