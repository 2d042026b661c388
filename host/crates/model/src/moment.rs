//! Times and spans as people type them.

use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, de};

/// A time as people type it: a span from now, a date, or a time. One with no offset is in UTC.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Moment {
    Span(Duration),
    At(Timestamp),
}

impl Moment {
    /// Parses a time at which something is lost, where minutes must not pass for months.
    pub fn unambiguous(text: &str) -> Result<Self> {
        refuse_bare_m(text)?;
        text.parse()
    }

    /// Reads a span as time to come.
    pub fn ahead(self) -> Timestamp {
        match self {
            Self::Span(span) => Timestamp::now().checked_add(span).unwrap_or(Timestamp::MAX),
            Self::At(time) => time,
        }
    }

    /// Reads a span as time gone by.
    pub fn back(self) -> Timestamp {
        match self {
            Self::Span(span) => Timestamp::now().checked_sub(span).unwrap_or(Timestamp::MIN),
            Self::At(time) => time,
        }
    }
}

impl FromStr for Moment {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let in_utc = || Some(text.parse::<DateTime>().ok()?.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp());
        let moment = text
            .parse()
            .ok()
            .or_else(in_utc)
            .map(Self::At)
            .or_else(|| humantime::parse_duration(text).ok().map(Self::Span));
        moment.context(
            "write a span such as 90d or 2h, a date such as 2027-01-31, or a time such as 2027-01-31T09:00:00Z",
        )
    }
}

/// Reads `audit.retention`, where a slip removes rows for good.
pub(crate) fn retention<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let parse = |text: String| {
        refuse_bare_m(&text)?;
        let span = humantime::parse_duration(&text).context("write a span such as 90d or 6months")?;
        ensure!(!span.is_zero(), "a retention of 0 would remove every row. To keep them all, leave it unset");
        Ok(span)
    };
    Option::<String>::deserialize(deserializer)?.map(parse).transpose().map_err(de::Error::custom)
}

fn refuse_bare_m(text: &str) -> Result<()> {
    let mut units = text.split(|character: char| !character.is_alphabetic());
    ensure!(units.all(|unit| unit != "m"), "`m` could be months or minutes: write it as in 6months or 6min");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_reads() {
        let midnight = Moment::At("2027-01-31T00:00:00Z".parse().unwrap());
        for text in [" 2027-01-31 ", "2027-01-31 00:00", "2027-01-31T01:00:00+01:00"] {
            assert_eq!(text.parse::<Moment>().unwrap(), midnight, "{text}");
        }
        assert_eq!("2h".parse::<Moment>().unwrap(), Moment::Span(Duration::from_secs(7200)));
        assert!("soon".parse::<Moment>().is_err() && "90".parse::<Moment>().is_err());
    }

    #[test]
    fn where_something_is_lost_minutes_are_spelled_out() {
        for text in ["6months", "6M", "6min", "1ms", "0s", "2027-01-31T09:00:00Z"] {
            assert_eq!(Moment::unambiguous(text).unwrap(), text.parse::<Moment>().unwrap(), "{text}");
        }
        for text in ["6m", " 6 m ", "1y6m", "6m 2d"] {
            assert!(Moment::unambiguous(text).unwrap_err().to_string().contains("6months"), "{text}");
        }
    }
}
