use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Error, Result};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

/// A time as people type it: a span from now, a date, or a time. One with no offset is in UTC.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Moment {
    Span(Duration),
    At(Timestamp),
}

impl Moment {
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
}
