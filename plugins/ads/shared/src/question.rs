//! The arguments that every report takes, and the dates that they mean.

use jiff::civil::Date;
use mortise_sdk::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Period, shift};

/// The longest period of a report.
const MAX_DAYS: u16 = 365;
/// Google and Meta keep 37 months, and a report also reads the period before its own.
const MAX_DAYS_BACK: i32 = 730;
const MAX_FILTER_CHARS: usize = 500;

// The arguments of a report. The comments on the fields are what a model reads.
#[derive(Default, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    /// Whole days in the account's time zone. Give this or `from`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "DateRange")]
    date_range: Option<DateRange>,
    /// First day, YYYY-MM-DD. 365 days at most.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    from: Option<String>,
    /// Last day. Yesterday if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    to: Option<String>,
    /// Only the campaigns with this id, name or part of a name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    campaign: Option<String>,
}

#[derive(Clone, Copy, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum DateRange {
    #[serde(rename = "last_7_days")]
    Last7Days,
    #[serde(rename = "last_30_days")]
    Last30Days,
    #[serde(rename = "last_90_days")]
    Last90Days,
    LastMonth,
    ThisMonth,
}

/// The days that were asked for, before the account's own date is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AskedDays {
    Last(u16),
    LastMonth,
    ThisMonth,
    Between(Date, Option<Date>),
}

impl Question {
    /// Fails if the question is wrong for every account.
    pub fn check(&self) -> Result<()> {
        self.days().and(self.filter()).map(drop)
    }

    /// Reads the argument `day`, which asks about one day. Without other dates, the period becomes the week that ends on
    /// it. Without `day`, a period of one day is that day.
    pub fn with_day(mut self, day: &Option<String>) -> Result<(Self, Option<Date>)> {
        let (day, from, to) = (date("day", day)?, date("from", &self.from)?, date("to", &self.to)?);
        if let (Some(day), None, None, None) = (day, self.date_range, from, to) {
            (self.from, self.to) = (Some(shift(day, -6).to_string()), Some(day.to_string()));
        }
        Ok((self, day.or(from.filter(|_| from == to))))
    }

    pub(crate) fn days(&self) -> Result<AskedDays> {
        let refuse = |message| Err(Error::invalid_arguments(message));
        match (self.date_range, date("from", &self.from)?, date("to", &self.to)?) {
            (Some(DateRange::Last7Days), None, None) => Ok(AskedDays::Last(7)),
            (Some(DateRange::Last30Days), None, None) => Ok(AskedDays::Last(30)),
            (Some(DateRange::Last90Days), None, None) => Ok(AskedDays::Last(90)),
            (Some(DateRange::LastMonth), None, None) => Ok(AskedDays::LastMonth),
            (Some(DateRange::ThisMonth), None, None) => Ok(AskedDays::ThisMonth),
            (Some(_), ..) => refuse("Give either `dateRange` or `from` and `to`, not both."),
            (None, Some(from), Some(to)) if from > to => refuse("`from` is after `to`. Swap them."),
            (None, Some(from), to) => Ok(AskedDays::Between(from, to)),
            (None, None, Some(_)) => refuse("`to` needs `from`, the first day."),
            (None, None, None) => refuse("Give `dateRange`, such as last_30_days, or `from` and `to` as YYYY-MM-DD."),
        }
    }

    pub fn filter(&self) -> Result<Option<String>> {
        match given(&self.campaign) {
            Some(text) if text.chars().count() > MAX_FILTER_CHARS => {
                Err(Error::invalid_arguments(format!("`campaign` is over {MAX_FILTER_CHARS} characters. Give a part.")))
            }
            text => Ok(text.map(str::to_owned)),
        }
    }
}

impl AskedDays {
    /// The period, for an account in whose zone `yesterday` is the last whole day.
    pub fn period(self, yesterday: Date) -> Result<Period> {
        let refuse = |message: String| Err(Error::invalid_arguments(message));
        let first_of_month = shift(yesterday, 1).first_of_month();
        let (start, end) = match self {
            Self::Last(days) => return Ok(Period::ending(yesterday, days)),
            Self::LastMonth => (shift(first_of_month, -1).first_of_month(), shift(first_of_month, -1)),
            Self::ThisMonth if first_of_month > yesterday => {
                return refuse("this_month has no whole day yet in the account's time zone. Use last_month.".into());
            }
            Self::ThisMonth => (first_of_month, yesterday),
            Self::Between(from, to) => (from, to.map_or(yesterday, |to| to.min(yesterday))),
        };
        let (period, earliest) = (Period { start, end }, shift(yesterday, 1 - MAX_DAYS_BACK));
        if start > yesterday {
            refuse(format!("`from` must be {yesterday} or earlier: that is the account's last whole day."))
        } else if start < earliest {
            refuse(format!("`from` must be {earliest} or later. Reports go back two years."))
        } else if period.days() > MAX_DAYS {
            refuse(format!("{start} to {end} is {} days. Ask for at most {MAX_DAYS} at a time.", period.days()))
        } else {
            Ok(period)
        }
    }

    /// Whether `to` names a day that is not over, so that the period ends earlier.
    pub fn is_cut_short(self, yesterday: Date) -> bool {
        matches!(self, Self::Between(_, Some(to)) if to > yesterday)
    }
}

/// Forms and some models send an empty text for an argument that is not given.
fn given(argument: &Option<String>) -> Option<&str> {
    argument.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

fn date(name: &str, argument: &Option<String>) -> Result<Option<Date>> {
    let parse = |text: &str| {
        // A time of day is refused rather than dropped, since its zone might mean another day.
        let date = text.parse::<Date>().ok().filter(|_| text.len() == "YYYY-MM-DD".len());
        date.ok_or_else(|| Error::invalid_arguments(format!("`{name}` must be a real date in the form YYYY-MM-DD.")))
    };
    given(argument).map(parse).transpose()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn period(arguments: Value, yesterday: &str) -> Result<String> {
        let question: Question = serde_json::from_value(arguments).unwrap();
        let Period { start, end } = question.days()?.period(yesterday.parse().unwrap())?;
        Ok(format!("{start} {end}"))
    }

    #[test]
    fn each_way_to_ask_gives_its_dates() {
        for (arguments, yesterday, expected) in [
            (json!({"dateRange": "last_7_days"}), "2027-01-03", "2026-12-28 2027-01-03"),
            (json!({"dateRange": "last_month"}), "2027-01-03", "2026-12-01 2026-12-31"),
            (json!({"dateRange": "last_month"}), "2028-02-29", "2028-02-01 2028-02-29"),
            (json!({"dateRange": "last_month"}), "2028-02-28", "2028-01-01 2028-01-31"),
            (json!({"dateRange": "this_month", "from": ""}), "2027-01-01", "2027-01-01 2027-01-01"),
            (json!({"from": " 2026-11-05 ", "to": "2026-11-05"}), "2027-01-03", "2026-11-05 2026-11-05"),
            (json!({"from": "2026-01-04"}), "2027-01-03", "2026-01-04 2027-01-03"),
            (json!({"from": "2027-01-01", "to": "2027-01-31"}), "2027-01-03", "2027-01-01 2027-01-03"),
            (json!({"from": "2025-01-04", "to": "2025-01-05"}), "2027-01-03", "2025-01-04 2025-01-05"),
        ] {
            assert_eq!(period(arguments.clone(), yesterday).unwrap(), expected, "{arguments}");
        }
    }

    #[test]
    fn what_is_no_period_is_refused_with_the_fix() {
        for (arguments, hint) in [
            (json!({}), "dateRange"),
            (json!({"dateRange": "this_month"}), "last_month"),
            (json!({"dateRange": "last_7_days", "from": "2026-12-01"}), "not both"),
            (json!({"to": "2026-12-01"}), "needs `from`"),
            (json!({"from": "2026-12-02", "to": "2026-12-01"}), "Swap"),
            (json!({"from": "2026-02-30"}), "YYYY-MM-DD"),
            (json!({"from": "12/01/2026"}), "YYYY-MM-DD"),
            (json!({"from": "2026-12-01T23:00:00"}), "YYYY-MM-DD"),
            (json!({"from": "2027-01-01"}), "2026-12-31 or earlier"),
            (json!({"from": "2025-12-31"}), "366 days"),
            (json!({"from": "2024-12-31", "to": "2025-01-05"}), "2025-01-01 or later"),
        ] {
            let error = period(arguments.clone(), "2026-12-31").unwrap_err();
            assert!(error.code() == "invalid_arguments" && error.message().contains(hint), "{arguments}: {error}");
        }
    }

    #[test]
    fn a_filter_has_a_limit_and_an_empty_one_is_none() {
        let filter = |text: String| Question { campaign: Some(text), ..Question::default() }.filter();
        assert_eq!(filter("  ".into()), Ok(None));
        assert!(filter("é".repeat(500)).is_ok() && filter("é".repeat(501)).is_err());
    }
}
