//! Decides whether one term is waste, by what its cost and its clicks bring elsewhere in its own campaigns.

use mortise_ads::evidence::{Expected, ONE_IN_TWENTY, Sample};
use mortise_ads::{Money, Tally};
use schemars::JsonSchema;
use serde::Serialize;

use crate::terms::Place;

/// An ordinary term spends this many conversions' cost without converting one time in four hundred.
pub const EXCLUDE_AT_CPAS: f64 = 6.0;
const EXCLUDE_AT_CHANCE: f64 = 0.0025;
/// Even where most clicks convert, fewer than this condemn no term.
pub const MIN_CLICKS: u64 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Exclude,
    // A negative keyword would conflict with the keyword, and block its other matches too.
    PauseKeyword,
    Review,
}

/// What terms are judged against.
pub struct Yardsticks {
    /// Each campaign's whole delivery, in the order that [`Place::campaign`] counts.
    pub campaigns: Vec<Tally>,
    pub account: Tally,
}

pub struct Verdict<'a> {
    pub action: Action,
    /// The campaigns in which the term brought next to nothing, and its sum over them.
    pub places: Vec<&'a Place>,
    pub tally: Tally,
    /// How many conversions that cost brings elsewhere. `None` if nothing has converted.
    pub expected: Option<f64>,
}

/// What one place should have brought.
struct Expectation {
    by_cost: Expected,
    /// Zero unless the campaign has conversions of its own, so that no term is excluded by another campaign's rate.
    by_clicks: Expected,
}

impl Yardsticks {
    /// Gives `None` for a term that is no waste, or of which it is too early to say.
    pub fn judge<'a>(&self, places: impl Iterator<Item = &'a Place>) -> Option<Verdict<'a>> {
        let (mut wasteful, mut conversions) = (Vec::new(), 0.0);
        let (mut by_cost, mut by_clicks) = (Expected::default(), Expected::default());
        for place in places {
            let (here, expectation) = (place.tally(), self.expectation(place));
            conversions += here.conversions();
            (by_cost, by_clicks) = (by_cost + expectation.by_cost, by_clicks + expectation.by_clicks);
            if here.cost > Money::ZERO
                && expectation.by_cost.is_negligible(here.conversions())
                && !here.pays_for_itself()
            {
                wasteful.push(place);
            }
        }
        if wasteful.is_empty() {
            return None;
        }
        if self.account.conversions() < 1.0 {
            return Some(Verdict { expected: None, ..self.verdict(Action::Review, wasteful) });
        }

        // The test takes in every campaign. Leaving out those where the term converted would pick for bad luck.
        let chance = by_cost.chance_of_shortfall(conversions);
        if chance > ONE_IN_TWENTY {
            return None;
        }
        // A keyword is paused only on evidence from its own campaign, since that stops its other matches too.
        let was_tried =
            |place: &Place| place.tally().clicks >= MIN_CLICKS && self.expectation(place).by_clicks.conversions > 0.0;
        let to_act_in = Vec::from_iter(wasteful.iter().copied().filter(|place| !place.is_keyword || was_tried(place)));
        let clicks: u64 = to_act_in.iter().fold(0, |sum: u64, place| sum.saturating_add(place.tally().clicks));
        let enough_clicks = clicks >= MIN_CLICKS && by_clicks.chance_of_shortfall(conversions) <= ONE_IN_TWENTY;
        Some(match chance <= EXCLUDE_AT_CHANCE && enough_clicks {
            true if to_act_in.iter().any(|place| place.is_keyword) => self.verdict(Action::PauseKeyword, to_act_in),
            true => self.verdict(Action::Exclude, to_act_in),
            false => self.verdict(Action::Review, wasteful),
        })
    }

    fn verdict<'a>(&self, action: Action, places: Vec<&'a Place>) -> Verdict<'a> {
        let tally = places.iter().map(|place| place.tally()).sum();
        let expected = places.iter().map(|place| self.expectation(place).by_cost.conversions).sum();
        Verdict { action, places, tally, expected: Some(expected) }
    }

    fn expectation(&self, place: &Place) -> Expectation {
        let here = place.tally();
        // The term's own cost is left out of the yardstick, or a very wasteful term would excuse itself.
        let at_rate_of = |whole: &Tally, sample: fn(&Tally) -> Sample| {
            Expected::at_rate_of(sample(&whole.without(&here)), sample(&here).exposure)
        };
        let campaign = &self.campaigns[place.campaign as usize];
        Expectation {
            by_cost: (at_rate_of(campaign, Sample::by_cost).or_else(|| at_rate_of(&self.account, Sample::by_cost)))
                .unwrap_or_default(),
            by_clicks: at_rate_of(campaign, Sample::by_clicks).unwrap_or_default(),
        }
    }
}
