//! Helpers for the reports' own tests.

use fastrand::Rng;
use serde::Serialize;

use crate::datasets::Metrics;
use crate::money::{Money, millionths};
use crate::{CampaignGroups, Coverage, Date, Dates, Period, Selection, Window};

/// The last day of the periods that [`coverage`] gives.
pub const YESTERDAY: Date = Date::constant(2026, 12, 24);

/// A whole account in euros, with all its rows, over that many days up to [`YESTERDAY`].
pub fn coverage(days: u16) -> Coverage {
    Coverage {
        dates: Dates { period: Period::ending(YESTERDAY, days), yesterday: YESTERDAY },
        currency: "EUR".to_owned(),
        complete: true,
        selection: Selection::All,
        groups: CampaignGroups::default(),
        window: Window::default(),
    }
}

/// A draw from the standard normal distribution.
pub fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

/// A count of chance events with this mean.
pub fn poisson(random: &mut Rng, mean: f64) -> u64 {
    if mean > 60.0 {
        return (mean + mean.sqrt() * normal(random)).round() as u64;
    }
    let mut time = 0.0;
    let arrivals = std::iter::repeat_with(|| {
        time -= (1.0 - random.f64()).ln();
        time
    });
    arrivals.take_while(|&time| time < mean).count() as u64
}

/// A factor around 1 whose logarithm has this standard deviation.
pub fn factor(random: &mut Rng, spread: f64) -> f64 {
    (spread * normal(random)).exp()
}

pub fn money(units: f64) -> Money {
    Money::from_micros(millionths(units))
}

/// Metrics of 100 impressions and 10 clicks.
pub fn spent(cost: f64, conversions: f64) -> Metrics {
    Metrics { cost_micros: millionths(cost), impressions: 100, clicks: 10, conversions, ..Metrics::default() }
}

/// Metrics drawn from few values, so that ties are common, and with fractions that floats add up badly.
pub fn random_metrics(random: &mut Rng) -> Metrics {
    Metrics {
        cost_micros: random.i64(0..6) * 33_330_000,
        impressions: random.u64(0..3) * 700,
        clicks: random.u64(0..3) * 30,
        conversions: [0.0, 0.0, 0.0, 0.1, 0.7, 19.3][random.usize(..6)],
        conversions_unknown: false,
        conversion_value_micros: random.bool().then(|| random.i64(0..900_000_000)),
    }
}

/// Checks on seeded accounts that shuffling the rows changes nothing in the result.
pub fn assert_row_order_is_irrelevant<Row: Clone, Output: Serialize>(
    random_row: impl Fn(&mut Rng) -> Row,
    analyse: impl Fn(Vec<Row>) -> Output,
) {
    let result = |rows| serde_json::to_string(&analyse(rows)).expect("a result is JSON");
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let mut rows: Vec<Row> = (0..random.usize(..400)).map(|_| random_row(&mut random)).collect();
        let first = result(rows.clone());
        random.shuffle(&mut rows);
        assert_eq!(first, result(rows), "seed {seed}");
    }
}
