//! The tests that tell a finding from chance. `docs/ad-reports.md` explains them and gives their measured error rates.

use std::ops::Add;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{Tally, divide};

/// A campaign's true cost per conversion is taken to wander by this fraction from one period to the next.
pub const DRIFT: f64 = 0.1;
/// Chance alone gets this many standard deviations to one side about one time in fifteen.
pub const WATCH_Z: f64 = 1.5;
/// The chance at which a lack of conversions is worth watching, and at which a whole report has a false clear finding.
pub const ONE_IN_TWENTY: f64 = 0.05;
/// Spending this many average conversions' cost and getting none has a chance of about one in twenty.
pub const WATCH_AT_CPAS: f64 = 3.0;
/// With fewer conversions than this, a cost per conversion means little.
pub const FEW_CONVERSIONS: f64 = 5.0;
/// Getting no more than this share of the expected conversions is as good as getting none.
const NEGLIGIBLE_SHARE: f64 = 0.1;
/// Getting no more than this share of them is as good as none even where the count is not small.
const TINY_SHARE: f64 = 0.01;
/// A yardstick that fits only roughly is trusted as far as one that was measured on this many conversions.
const ROUGH_CONVERSIONS: f64 = 2.0;
/// The conversions per click to expect where nothing in the account has converted.
const ASSUMED_CONVERSION_RATE: f64 = 0.02;
/// Orders differ in size, so revenue varies this much more than their count does.
const REVENUE_VARIANCE: f64 = 1.5;

/// How sure a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    // Unlikely by chance for one campaign, but to be expected somewhere among many.
    Watch,
    // Unlikely by chance anywhere in the report.
    Clear,
}

/// Some conversions, and what it took to get them: usually their cost.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    pub conversions: f64,
    pub exposure: f64,
}

/// How many conversions something should have had. Expectations of separate things add up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Expected {
    pub conversions: f64,
    /// How uncertain that number is, since the yardstick was itself measured on a limited count.
    variance: f64,
}

/// What campaigns are compared by.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    Conversions,
    Revenue,
}

impl Evidence {
    /// For a difference of `z` standard deviations, which is one of `tested` that the report looks for.
    pub fn of_z(z: f64, tested: usize) -> Option<Self> {
        Self::strongest(z >= clear_z(tested), z >= WATCH_Z)
    }

    /// For an outcome that has this chance if nothing is wrong, which is one of `tested` that the report looks for.
    pub fn of_chance(chance: f64, tested: usize) -> Option<Self> {
        Self::strongest(chance <= ONE_IN_TWENTY / tested.max(1) as f64, chance <= ONE_IN_TWENTY)
    }

    /// For spend that brought no conversions, or only a few where over ten times as many were expected, or any number
    /// where a hundred times as many were.
    pub fn of_no_conversions(expected: Expected, conversions: f64, tested: usize) -> Option<Self> {
        let are_few = conversions < FEW_CONVERSIONS || conversions <= expected.conversions * TINY_SHARE;
        Self::of_chance(expected.chance_of_shortfall(conversions), tested).filter(|_| are_few)
    }

    fn strongest(clear: bool, watch: bool) -> Option<Self> {
        clear.then_some(Self::Clear).or(watch.then_some(Self::Watch))
    }
}

/// The z that chance passes one time in twenty over all of `tested` tests: Bonferroni's bound, to within 0.05 for up
/// to a thousand.
pub fn clear_z(tested: usize) -> f64 {
    (2.7 + 1.75 * (tested.max(1) as f64).ln()).sqrt()
}

impl Sample {
    pub fn by_cost(tally: &Tally) -> Self {
        Self { conversions: tally.conversions(), exposure: tally.known_cost().units() }
    }

    pub fn by_clicks(tally: &Tally) -> Self {
        Self { conversions: tally.conversions(), exposure: tally.known_clicks() as f64 }
    }

    /// By how many standard deviations this sample converts better than `other`; negative if worse.
    ///
    /// At equal rates the conversions would fall to each in proportion to its exposure. This is the likelihood-ratio
    /// test of that split, widened by drift. `other` sums `other_parts` campaigns, whose drifts partly cancel.
    pub fn z_against(self, other: Self, other_parts: usize) -> f64 {
        let total = self.conversions + other.conversions;
        if self.exposure <= 0.0 || other.exposure <= 0.0 || total <= 0.0 {
            return 0.0;
        }
        let share = self.exposure / (self.exposure + other.exposure);
        let term = |count: f64, share: f64| if count > 0.0 { count * (count / (total * share)).ln() } else { 0.0 };
        let deviance = 2.0 * (term(self.conversions, share) + term(other.conversions, 1.0 - share));
        let drift_variance = DRIFT * DRIFT * (1.0 + 1.0 / other_parts.max(1) as f64);
        let dispersion = 1.0 + drift_variance * total * share * (1.0 - share);
        (deviance.max(0.0) / dispersion).sqrt().copysign(self.conversions - total * share)
    }
}

impl Expected {
    /// What `exposure` would bring at the rate of `yardstick`. `None` unless that has a whole conversion.
    pub fn at_rate_of(yardstick: Sample, exposure: f64) -> Option<Self> {
        let conversions = divide(yardstick.conversions * exposure.max(0.0), yardstick.exposure)?;
        (yardstick.conversions >= 1.0).then(|| Self::measured_on(conversions, yardstick.conversions))
    }

    /// A rough guess for an account in which nothing has converted.
    pub fn from_clicks(clicks: u64) -> Self {
        Self::measured_on(clicks as f64 * ASSUMED_CONVERSION_RATE, ROUGH_CONVERSIONS)
    }

    /// The same number, from a yardstick that counts another kind of conversion.
    pub fn roughly(self) -> Self {
        Self::measured_on(self.conversions, ROUGH_CONVERSIONS)
    }

    fn measured_on(conversions: f64, yardstick_conversions: f64) -> Self {
        Self { conversions, variance: conversions * conversions / yardstick_conversions }
    }

    /// Whether `conversions` is less than one, or no more than a tenth of what was expected.
    pub fn is_negligible(self, conversions: f64) -> bool {
        conversions < 1.0 || conversions <= self.conversions * NEGLIGIBLE_SHARE
    }

    /// The chance of so few conversions if the yardstick's rate held. It is 1 unless they are negligible.
    ///
    /// The count is negative binomial. A fraction of a conversion gets that fraction of the next count's chance.
    pub fn chance_of_shortfall(self, conversions: f64) -> f64 {
        if self.variance <= 0.0 || !self.is_negligible(conversions) {
            return 1.0;
        }
        let size = self.conversions * self.conversions / self.variance;
        let odds = self.conversions / (self.conversions + size);
        let mut of_count = (1.0 - odds).powf(size);
        let (mut chance, mut count) = (of_count, 0.0);
        // A term that has reached zero stays there, so the loop is short even for a large count.
        while count < conversions && of_count > 0.0 {
            of_count *= odds * (size + count) / (count + 1.0);
            chance += of_count * (conversions - count).min(1.0);
            count += 1.0;
        }
        chance
    }
}

impl Add for Expected {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { conversions: self.conversions + other.conversions, variance: self.variance + other.variance }
    }
}

impl Measure {
    /// Revenue is the better measure, but unfair if some campaign's conversions carry no value.
    pub fn fair_to<'a>(tallies: impl IntoIterator<Item = &'a Tally>) -> Self {
        let has_value = |tally: &Tally| !tally.converted() || tally.has_revenue();
        if tallies.into_iter().all(has_value) { Self::Revenue } else { Self::Conversions }
    }

    /// Revenue or conversions per unit spent.
    pub fn of(self, tally: &Tally) -> f64 {
        let gain = if self == Self::Revenue { tally.value.unwrap_or_default().units() } else { tally.conversions() };
        divide(gain, tally.known_cost().units()).unwrap_or(0.0)
    }

    /// By how many standard deviations `part` performs better than `other`, which sums `other_parts` campaigns.
    pub fn z(self, part: &Tally, other: &Tally, other_parts: usize) -> f64 {
        let (mut ours, mut theirs) = (Sample::by_cost(part), Sample::by_cost(other));
        let order_value = |tally: &Tally| divide(tally.value?.units(), tally.conversions()).filter(|&v| v > 0.0);
        if let (Self::Revenue, Some(our_order), Some(their_order)) = (self, order_value(part), order_value(other)) {
            // For the same return, a campaign with orders twice as large needs half as many.
            for (sample, order) in [(&mut ours, our_order), (&mut theirs, their_order)] {
                sample.exposure /= order;
                sample.conversions /= REVENUE_VARIANCE;
            }
        }
        ours.z_against(theirs, other_parts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(conversions: f64, exposure: f64) -> Sample {
        Sample { conversions, exposure }
    }

    #[test]
    fn two_counts_are_compared_by_their_shares_of_the_spend() {
        for (ours, theirs, expected) in [
            (sample(15.0, 1.0), sample(30.0, 1.0), -2.04),
            (sample(30.0, 1.0), sample(15.0, 1.0), 2.04),
            (sample(15.0, 1.0), sample(30.0, 2.0), 0.0),
            // However many conversions there are, a tenth fewer is within the drift.
            (sample(900_000.0, 1.0), sample(1_000_000.0, 1.0), -0.74),
            (sample(0.0, 1.0), sample(0.0, 1.0), 0.0),
            (sample(5.0, 0.0), sample(5.0, 1.0), 0.0),
        ] {
            assert!((ours.z_against(theirs, 1) - expected).abs() < 0.01, "{ours:?} {theirs:?}");
        }
    }

    #[test]
    fn a_yardstick_of_few_conversions_takes_more_spend_to_fall_short_of() {
        // K (20^(1/K) - 1) conversions' cost gives a chance of one in twenty.
        for (measured_on, cpas) in [(100.0, 3.041), (30.0, 3.151), (10.0, 3.493), (5.0, 4.103)] {
            let expected = Expected::at_rate_of(sample(measured_on, measured_on), cpas).unwrap();
            assert!((expected.chance_of_shortfall(0.0) - ONE_IN_TWENTY).abs() < 1e-4, "{measured_on}");
        }
        assert_eq!(Expected::at_rate_of(sample(0.99, 10.0), 10.0), None);
    }

    #[test]
    fn the_chance_grows_smoothly_with_a_fraction_of_a_conversion() {
        let expected = Expected::at_rate_of(sample(1e9, 1e9), 10.0).unwrap();
        // Nearly Poisson: e^-10 for none, and ten times that for exactly one.
        for (conversions, times) in [(0.0, 1.0), (0.01, 1.1), (0.5, 6.0), (1.0, 11.0)] {
            assert!((expected.chance_of_shortfall(conversions) / (-10f64).exp() - times).abs() < 0.01, "{conversions}");
        }
        assert_eq!(expected.chance_of_shortfall(1.1), 1.0);
    }

    #[test]
    fn more_than_a_few_conversions_excuse_spend_unless_a_hundred_times_as_many_were_expected() {
        for (expected, evidence) in [(400.0, None), (5000.0, Some(Evidence::Clear))] {
            let expected = Expected::at_rate_of(sample(1000.0, 1000.0), expected).unwrap();
            assert_eq!(Evidence::of_no_conversions(expected, 5.0, 20), evidence);
        }
    }

    #[test]
    fn the_more_are_tested_the_more_a_clear_finding_takes() {
        use Evidence::{Clear, Watch};
        for (z, tested, expected) in [
            (1.49, 1, None),
            (1.5, 1, Some(Watch)),
            (1.65, 1, Some(Clear)),
            (2.8, 20, Some(Watch)),
            (2.82, 20, Some(Clear)),
        ] {
            assert_eq!(Evidence::of_z(z, tested), expected, "{z} {tested}");
        }
        for (chance, expected) in [(0.051, None), (0.003, Some(Watch)), (0.002, Some(Clear))] {
            assert_eq!(Evidence::of_chance(chance, 20), expected, "{chance}");
        }
    }
}
