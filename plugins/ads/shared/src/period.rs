//! Runs of whole days.

use jiff::ToSpan;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

// Both ends count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Period {
    #[schemars(with = "String")]
    pub start: Date,
    #[schemars(with = "String")]
    pub end: Date,
}

impl Period {
    pub fn ending(end: Date, days: u16) -> Self {
        Self { start: shift(end, 1 - i32::from(days)), end }
    }

    pub fn days(self) -> u16 {
        u16::try_from((self.end - self.start).get_days() + 1).unwrap_or(0)
    }

    /// The period of equal length just before this one.
    pub fn previous(self) -> Self {
        Self::ending(shift(self.start, -1), self.days())
    }

    /// The same period, begun that many days earlier.
    pub fn extended_back(self, days: u16) -> Self {
        Self { start: shift(self.start, -i32::from(days)), ..self }
    }

    /// How many days after the start `date` falls, if it is in the period.
    pub fn index_of(self, date: Date) -> Option<usize> {
        self.contains(date).then(|| (date - self.start).get_days().unsigned_abs() as usize)
    }

    pub fn contains(self, date: Date) -> bool {
        (self.start..=self.end).contains(&date)
    }

    pub fn dates(self) -> impl Iterator<Item = Date> {
        self.start.series(1.day()).take(self.days().into())
    }

    /// The period cut into windows of at most `days`, which do not overlap.
    pub fn windows(self, days: u16) -> Vec<Self> {
        let window = |start| Self { start, end: shift(start, i32::from(days) - 1).min(self.end) };
        self.dates().step_by(days.into()).map(window).collect()
    }
}

/// The date that many days later, or earlier if negative.
pub fn shift(date: Date, days: i32) -> Date {
    date.saturating_add(days.days())
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn the_previous_period_ends_the_day_before() {
        let week = Period::ending(date(2028, 3, 3), 7);
        assert_eq!(week.start, date(2028, 2, 26));
        assert_eq!(week.previous(), Period { start: date(2028, 2, 19), end: date(2028, 2, 25) });
    }

    #[test]
    fn windows_hold_each_day_once() {
        for days in 1..200 {
            let period = Period::ending(date(2027, 1, 10), days);
            let windows = period.windows(30);
            assert!(windows.iter().all(|window| window.days() <= 30));
            assert!(windows.into_iter().flat_map(Period::dates).eq(period.dates()));
        }
    }
}
