//! Sums of metrics, and the ratios worked out from them.

use std::iter::Sum;
use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::datasets::Metrics;
use crate::money::{Money, UNIT, millionths};

/// Where conversions are unknown for more than this share of the cost, the rest says too little about the whole.
const MAX_UNKNOWN_SHARE: f64 = 0.1;

/// A sum of metrics. It holds whole numbers only, so the order of the rows cannot change it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    pub cost: Money,
    pub impressions: u64,
    pub clicks: u64,
    conversion_millionths: i64,
    /// `None` until a row says what its conversions were worth.
    pub value: Option<Money>,
    /// The parts of `cost` and `clicks` for which the platform did not say what they brought.
    unknown_cost: Money,
    unknown_clicks: u64,
}

// A tally as a result shows it. Money is in whole currency units, and a ratio with nothing to divide by is null.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Figures {
    pub cost: Money,
    /// Null if the platform gave no figure for any of the cost.
    pub conversions: Option<f64>,
    pub cpa: Option<f64>,
    pub roas: Option<f64>,
    pub conversion_value: Option<Money>,
    pub clicks: u64,
    pub impressions: u64,
    pub ctr: Option<f64>,
    pub cpc: Option<f64>,
    pub cvr: Option<f64>,
    /// The part of the cost whose conversions the platform did not give. It is left out of `cpa` and `cvr`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_with_unknown_conversions: Option<Money>,
}

/// Against the period before, as fractions. Null if rows are missing.
#[derive(Default, Serialize, JsonSchema)]
pub struct Change {
    pub cost: Option<f64>,
    pub conversions: Option<f64>,
    pub cpa: Option<f64>,
}

impl Change {
    /// `complete` is whether all the rows of both periods arrived.
    pub fn between(complete: bool, now: &Tally, before: &Tally) -> Self {
        if !complete {
            return Self::default();
        }
        let known = now.conversions_are_known() && before.conversions_are_known();
        Self {
            cost: change(now.cost.units(), before.cost.units()),
            conversions: change(now.conversions(), before.conversions()).filter(|_| known),
            cpa: now.cpa().zip(before.cpa()).and_then(|(now, before)| change(now, before)),
        }
    }
}

impl Tally {
    pub fn conversions(&self) -> f64 {
        self.conversion_millionths as f64 / UNIT as f64
    }

    pub fn converted(&self) -> bool {
        self.conversion_millionths > 0
    }

    /// The cost for which the platform said what it brought.
    pub fn known_cost(&self) -> Money {
        self.cost - self.unknown_cost
    }

    pub fn known_clicks(&self) -> u64 {
        self.clicks.saturating_sub(self.unknown_clicks)
    }

    /// Whether the platform gave conversions for nearly all of the cost.
    pub fn conversions_are_known(&self) -> bool {
        self.unknown_cost.units() <= self.cost.units() * MAX_UNKNOWN_SHARE
    }

    /// Whether its revenue covers its cost. Such spend is no waste, however few conversions brought that revenue.
    pub fn pays_for_itself(&self) -> bool {
        self.value.is_some_and(|value| value > Money::ZERO && value >= self.cost)
    }

    /// Whether it has revenue above zero.
    pub fn has_revenue(&self) -> bool {
        self.value.is_some_and(|value| value > Money::ZERO)
    }

    /// What remains of this sum when one of its parts is taken out.
    pub fn without(&self, part: &Self) -> Self {
        Self {
            cost: self.cost - part.cost,
            impressions: self.impressions.saturating_sub(part.impressions),
            clicks: self.clicks.saturating_sub(part.clicks),
            conversion_millionths: self.conversion_millionths.saturating_sub(part.conversion_millionths),
            value: self.value.map(|value| value - part.value.unwrap_or_default()),
            unknown_cost: self.unknown_cost - part.unknown_cost,
            unknown_clicks: self.unknown_clicks.saturating_sub(part.unknown_clicks),
        }
    }

    pub fn cpa(&self) -> Option<f64> {
        divide(self.known_cost().units(), self.conversions())
    }

    pub fn roas(&self) -> Option<f64> {
        divide(self.value?.units(), self.cost.units())
    }

    /// This tally's part of the cost of `whole`.
    pub fn cost_share(&self, whole: &Self) -> Option<f64> {
        ratio(self.cost.units(), whole.cost.units())
    }

    pub fn figures(&self) -> Figures {
        let all_unknown = self.unknown_cost > Money::ZERO && self.known_cost() == Money::ZERO;
        Figures {
            cost: self.cost,
            conversions: (!all_unknown).then(|| self.conversions()),
            cpa: self.cpa().map(round),
            roas: self.roas().map(round),
            conversion_value: self.value,
            clicks: self.clicks,
            impressions: self.impressions,
            ctr: ratio(self.clicks as f64, self.impressions as f64),
            cpc: ratio(self.cost.units(), self.clicks as f64),
            cvr: ratio(self.conversions(), self.known_clicks() as f64),
            cost_with_unknown_conversions: (self.unknown_cost > Money::ZERO).then_some(self.unknown_cost),
        }
    }
}

impl From<Metrics> for Tally {
    fn from(metrics: Metrics) -> Self {
        let (cost, unknown) = (Money::from_micros(metrics.cost_micros), metrics.conversions_unknown);
        Self {
            cost,
            impressions: metrics.impressions,
            clicks: metrics.clicks,
            conversion_millionths: if unknown { 0 } else { millionths(metrics.conversions) },
            value: metrics.conversion_value_micros.map(Money::from_micros),
            unknown_cost: if unknown { cost } else { Money::ZERO },
            unknown_clicks: if unknown { metrics.clicks } else { 0 },
        }
    }
}

impl<T: Into<Tally>> AddAssign<T> for Tally {
    fn add_assign(&mut self, other: T) {
        let other = other.into();
        self.cost += other.cost;
        self.impressions = self.impressions.saturating_add(other.impressions);
        self.clicks = self.clicks.saturating_add(other.clicks);
        self.conversion_millionths = self.conversion_millionths.saturating_add(other.conversion_millionths);
        self.value = self.value.into_iter().chain(other.value).reduce(|sum, value| sum + value);
        self.unknown_cost += other.unknown_cost;
        self.unknown_clicks = self.unknown_clicks.saturating_add(other.unknown_clicks);
    }
}

impl<T: Into<Tally>> Sum<T> for Tally {
    fn sum<I: Iterator<Item = T>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}

/// A quotient, or `None` when there is nothing to divide by.
pub fn divide(numerator: f64, denominator: f64) -> Option<f64> {
    (denominator > 0.0).then(|| numerator / denominator)
}

/// A quotient as a result shows it.
pub fn ratio(numerator: f64, denominator: f64) -> Option<f64> {
    divide(numerator, denominator).map(round)
}

/// How far `now` is from `before`, as a fraction of `before`.
pub fn change(now: f64, before: f64) -> Option<f64> {
    ratio(now - before, before)
}

/// Rounds to the four decimals that a result shows.
pub fn round(number: f64) -> f64 {
    // Adding zero turns -0.0 into 0.0.
    (number * 1e4).round() / 1e4 + 0.0
}

/// A weighted mean that, like a [`Tally`], does not depend on the order of its parts.
#[derive(Clone, Copy, Debug, Default)]
pub struct WeightedMean {
    sum: i128,
    weight: i128,
}

impl WeightedMean {
    /// Counts `value` in, unless it is unknown.
    pub fn add(&mut self, value: Option<f64>, weight: f64) {
        if let Some(value) = value {
            let weight = i128::from(millionths(weight));
            self.sum = self.sum.saturating_add(i128::from(millionths(value)) * weight);
            self.weight += weight;
        }
    }

    pub fn get(&self) -> Option<f64> {
        ratio(self.sum as f64 / UNIT as f64, self.weight as f64)
    }
}
