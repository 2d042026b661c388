//! Each campaign's delivery, summed over the period and over the one before.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use mortise_ads::datasets::{Campaign, CampaignDay};
use mortise_ads::evidence::Sample;
use mortise_ads::{Date, Dates, Money, Period, ReportingDelay, Tally};

/// A whole week, so that a campaign that rests at weekends is not taken for a stalled one.
pub const SILENT_DAYS: u16 = 7;

/// By campaign id.
pub type Histories = BTreeMap<String, History>;

#[derive(Default)]
pub struct History {
    pub name: String,
    pub state: Option<Campaign>,
    pub now: Delivery,
    pub before: Delivery,
    /// Impressions in the last [`SILENT_DAYS`] of the period, and in all the days before those.
    pub recent_impressions: u64,
    pub earlier_impressions: u64,
    /// The goal on the last day that named one.
    latest_goal: Option<(Date, String)>,
    /// Whether every day that says so had another goal than conversions.
    other_goal_by_day: Option<bool>,
}

/// What one period delivered.
#[derive(Clone, Copy, Default)]
pub struct Delivery {
    pub tally: Tally,
    /// The cost, less the part whose conversions are still to come if they come with the usual delay, or a long one.
    cost_after_usual_delay: Money,
    cost_after_long_delay: Money,
}

/// Which delay in reporting conversions a test allows for.
#[derive(Clone, Copy)]
pub enum Delay {
    Usual,
    Long,
}

/// How many days before a period of this length are needed: the previous period, and a whole week in any case.
pub fn days_before(days: u16) -> u16 {
    days.max(SILENT_DAYS)
}

pub fn histories(dates: Dates, days: &mut dyn Iterator<Item = CampaignDay>) -> Histories {
    let (previous, lately) = (dates.period.previous(), Period::ending(dates.period.end, SILENT_DAYS));
    let mut campaigns = Histories::new();
    for day in days {
        let history = campaigns.entry(day.campaign_id).or_default();
        let tally = Tally::from(day.metrics);
        let cost_after = |delay| tally.known_cost().scaled(dates.reported_share(day.date, delay));
        let delivery = Delivery {
            tally,
            cost_after_usual_delay: cost_after(ReportingDelay::USUAL),
            cost_after_long_delay: cost_after(ReportingDelay::LONG),
        };
        if dates.period.contains(day.date) {
            history.now += delivery;
        } else if previous.contains(day.date) {
            history.before += delivery;
        }
        let impressions =
            if lately.contains(day.date) { &mut history.recent_impressions } else { &mut history.earlier_impressions };
        *impressions = impressions.saturating_add(tally.impressions);
        history.name = day.campaign_name;
        history.latest_goal = history.latest_goal.take().max(day.goal.map(|goal| (day.date, goal)));
        history.other_goal_by_day = history.other_goal_by_day.into_iter().chain(day.other_goal).min();
    }
    campaigns
}

impl History {
    pub fn aims_at_conversions(&self) -> bool {
        !self.other_goal_by_day.or(self.state.as_ref().map(|state| state.other_goal)).unwrap_or(false)
    }

    pub fn goal(&self) -> Option<&str> {
        let by_day = self.latest_goal.as_ref().map(|(_, goal)| goal.as_str());
        by_day.or_else(|| self.state.as_ref()?.goal.as_deref())
    }

    /// Both periods together.
    pub fn whole(&self) -> Delivery {
        let mut whole = self.now;
        whole += self.before;
        whole
    }
}

impl Delivery {
    /// The conversions so far, and the cost that has had time to show them.
    pub fn sample(&self, delay: Delay) -> Sample {
        let cost = match delay {
            Delay::Usual => self.cost_after_usual_delay,
            Delay::Long => self.cost_after_long_delay,
        };
        Sample { conversions: self.tally.conversions(), exposure: cost.units() }
    }

    pub fn without(&self, part: &Self) -> Self {
        Self {
            tally: self.tally.without(&part.tally),
            cost_after_usual_delay: self.cost_after_usual_delay - part.cost_after_usual_delay,
            cost_after_long_delay: self.cost_after_long_delay - part.cost_after_long_delay,
        }
    }
}

impl AddAssign for Delivery {
    fn add_assign(&mut self, other: Self) {
        self.tally += other.tally;
        self.cost_after_usual_delay += other.cost_after_usual_delay;
        self.cost_after_long_delay += other.cost_after_long_delay;
    }
}
