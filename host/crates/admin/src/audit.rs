//! Reads the times of a filter as people type them, and removes old rows from the audit log.

use anyhow::{Result, ensure};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use model::Moment;
use store::{Actor, AuditLog};

/// The start of a span: a span back from now, a time, or the start of a day.
pub fn parse_since(text: &str) -> Result<Timestamp> {
    day_start(text).map_or_else(|| text.parse().map(Moment::back), Ok)
}

/// The end of a span. A day is meant whole, so it gives the start of the next.
pub fn parse_until(text: &str) -> Result<Timestamp> {
    let day_end = |start: Timestamp| start.checked_add(SignedDuration::from_hours(24)).unwrap_or(Timestamp::MAX);
    day_start(text).map(day_end).map_or_else(|| text.parse().map(Moment::back), Ok)
}

/// Fails for a span that can hold no row, since an empty list would hide the slip.
pub fn check_span(since: Option<Timestamp>, until: Option<Timestamp>) -> Result<()> {
    let Some((since, until)) = since.zip(until) else { return Ok(()) };
    ensure!(since <= until, "the span starts at {since:.0}, which is after its end at {until:.0}. Swap the two");
    Ok(())
}

/// The start in UTC of a day that is named with no time.
fn day_start(text: &str) -> Option<Timestamp> {
    let today = Timestamp::now().to_zoned_datetime(TimeZone::UTC).date();
    let day: Date = match &*text.trim().to_lowercase() {
        "today" => today,
        "yesterday" => today.yesterday().ok()?,
        text if text.contains(['t', ' ']) => return None,
        text => text.parse().ok()?,
    };
    Some(day.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp())
}

/// Removes the rows from before a time, and returns their number. A row about this is written first.
pub async fn prune(audit: &AuditLog, by: &Actor, before: Timestamp) -> Result<u64> {
    audit.prune(Some(by), before).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_is_meant_whole_and_a_time_exactly() {
        for (text, since, until) in [
            (" 2027-01-31 ", "2027-01-31T00:00:00Z", "2027-02-01T00:00:00Z"),
            ("2027-01-31 00:00", "2027-01-31T00:00:00Z", "2027-01-31T00:00:00Z"),
            ("2027-01-31T09:00+01:00", "2027-01-31T08:00:00Z", "2027-01-31T08:00:00Z"),
        ] {
            assert_eq!([parse_since(text), parse_until(text)].map(|time| time.unwrap().to_string()), [since, until]);
        }
        assert!(parse_since("Today").unwrap() <= Timestamp::now() && parse_until("soon").is_err());
    }

    #[test]
    fn a_span_cannot_end_before_it_starts() {
        let [early, late] = ["2h", "1h"].map(|text| parse_since(text).ok());
        assert!(check_span(early, late).is_ok() && check_span(late, None).is_ok() && check_span(late, early).is_err());
    }
}
