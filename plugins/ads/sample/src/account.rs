//! A made-up shop for outdoor gear, with something for each report to find.

use mortise_ads::adapter::Fetch;
use mortise_ads::datasets::Metrics;
use mortise_ads::{Date, millionths};

/// Demand from Monday to Sunday.
const RHYTHM: [f64; 7] = [1.05, 1.0, 1.0, 0.95, 0.9, 1.0, 1.1];

pub struct Plan {
    pub id: &'static str,
    pub name: &'static str,
    pub daily_budget: f64,
    daily_cost: f64,
    cost_per_click: f64,
    conversions_per_click: f64,
    order_value: f64,
    /// Impressions won, lost to budget and lost to rank, for a search campaign.
    pub shares: Option<[f64; 3]>,
    /// What multiplies its traffic and its conversion rate, that many days ago.
    trouble: fn(i32) -> (f64, f64),
}

pub const BRAND: Plan = Plan {
    id: "101",
    name: "Search - Brand",
    daily_budget: 120.0,
    daily_cost: 118.0,
    cost_per_click: 0.62,
    conversions_per_click: 0.07,
    order_value: 96.0,
    shares: Some([0.61, 0.34, 0.05]),
    trouble: |_| (1.0, 1.0),
};

pub const BOOTS: Plan = Plan {
    id: "102",
    name: "Search - Hiking boots",
    daily_budget: 300.0,
    daily_cost: 297.0,
    cost_per_click: 1.45,
    conversions_per_click: 0.035,
    order_value: 128.0,
    shares: Some([0.28, 0.06, 0.66]),
    // Its landing page broke a week ago.
    trouble: |days_ago| (1.0, if days_ago <= 7 { 0.55 } else { 1.0 }),
};

pub const TENTS: Plan = Plan {
    id: "103",
    name: "Search - Tents",
    daily_budget: 150.0,
    daily_cost: 92.0,
    cost_per_click: 1.1,
    conversions_per_click: 0.03,
    order_value: 240.0,
    shares: Some([0.0999, 0.0, 0.9001]),
    trouble: |_| (1.0, 1.0),
};

pub const DISPLAY: Plan = Plan {
    id: "104",
    name: "Display - Prospecting",
    daily_budget: 90.0,
    daily_cost: 88.0,
    cost_per_click: 0.4,
    conversions_per_click: 0.0,
    order_value: 0.0,
    shares: None,
    // Someone mistyped its budget for a day.
    trouble: |days_ago| (if days_ago == 3 { 10.0 } else { 1.0 }, 1.0),
};

pub const CATALOGUE: Plan = Plan {
    id: "105",
    name: "Performance Max - Catalogue",
    daily_budget: 220.0,
    daily_cost: 216.0,
    cost_per_click: 0.8,
    conversions_per_click: 0.04,
    order_value: 110.0,
    shares: None,
    trouble: |_| (1.0, 1.0),
};

pub const PLANS: [&Plan; 5] = [&BRAND, &BOOTS, &TENTS, &DISPLAY, &CATALOGUE];

/// Something inside a campaign, with its percentages of that campaign's traffic and conversions.
pub struct Part(pub &'static Plan, pub u8, pub u8);

impl Plan {
    /// The same for a date, whichever report asks.
    pub fn day(&self, date: Date, yesterday: Date) -> Metrics {
        let (traffic, converting) = (self.trouble)((yesterday - date).get_days() + 1);
        let wobble = |salt: f64| 1.0 + 0.06 * (f64::from(date.day_of_year()) * salt + self.daily_cost).sin();
        let demand = RHYTHM[date.weekday().to_monday_zero_offset().unsigned_abs() as usize] * traffic * wobble(2.3);
        let clicks = (self.daily_cost / self.cost_per_click * demand).round();
        let conversions = (clicks * self.conversions_per_click * converting * wobble(5.1)).round();
        Metrics {
            cost_micros: cents(clicks * self.cost_per_click),
            impressions: (clicks * 24.0 * wobble(3.7)) as u64,
            clicks: clicks as u64,
            conversions,
            conversions_unknown: false,
            conversion_value_micros: Some(cents(conversions * self.order_value * wobble(1.9))),
        }
    }

    pub fn total(&'static self, fetch: &Fetch) -> Metrics {
        Part(self, 100, 100).total(fetch)
    }
}

impl Part {
    pub fn total(&self, fetch: &Fetch) -> Metrics {
        let Self(plan, traffic, conversions) = *self;
        let share = |percent: u8, of: fn(Metrics) -> f64| {
            fetch.period.dates().map(|date| of(plan.day(date, fetch.yesterday))).sum::<f64>() * f64::from(percent)
                / 100.0
        };
        Metrics {
            cost_micros: cents(share(traffic, |day| day.cost_micros as f64) / 1e6),
            impressions: share(traffic, |day| day.impressions as f64) as u64,
            clicks: share(traffic, |day| day.clicks as f64) as u64,
            conversions: share(conversions, |day| day.conversions),
            conversions_unknown: false,
            conversion_value_micros: Some(cents(
                share(conversions, |day| day.conversion_value_micros.unwrap_or(0) as f64) / 1e6,
            )),
        }
    }
}

/// An amount rounded to cents, as micros.
fn cents(units: f64) -> i64 {
    millionths((units * 100.0).round() / 100.0)
}
