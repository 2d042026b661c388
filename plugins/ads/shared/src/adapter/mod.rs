//! What every adapter needs: the account's dates, paging, retries, exact numbers and forgiving settings.

mod chunks;
mod number;
mod paging;
mod retry;
pub mod settings;

use std::cell::OnceCell;

pub use chunks::in_chunks;
use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use mortise_sdk::{Error, Page, Result, context};
pub use number::Number;
pub use paging::{every_page, map_rows};
pub use retry::{Fault, json, retry_after, send};

use crate::datasets::{Meta, Query};
use crate::{Period, shift};

/// A report's longest period, and as long again before it.
const MAX_DAYS: u16 = 730;
/// How a note starts if it says that rows are missing.
const INCOMPLETE: &str = "Incomplete";
/// How a note starts if it says that the account is not in good standing.
const BAD_STATUS: &str = "This account's status is";

thread_local! {
    /// An instance serves one report, so its pages and datasets agree on the dates even across midnight.
    static ACCOUNT: OnceCell<(Meta, Option<String>)> = const { OnceCell::new() };
}

/// What a platform says about the connected ad account.
pub struct Account {
    pub name: Option<String>,
    pub currency: String,
    pub time_zone: String,
    /// The platform's word for the account's status, unless that is the good one.
    pub trouble: Option<String>,
    /// The connection's field of that name, as it was typed.
    pub campaign_groups: Option<String>,
}

/// A query, placed in the account's calendar.
pub struct Fetch {
    pub period: Period,
    pub yesterday: Date,
    meta: Meta,
    warning: Option<String>,
}

impl Fetch {
    /// Calls `read_account` only for the first page that this instance serves.
    pub fn new(query: Query, read_account: impl FnOnce() -> Result<Account>) -> Result<Self> {
        if !(1..=MAX_DAYS).contains(&query.days) {
            return Err(Error::invalid_arguments(format!("`days` must be from 1 to {MAX_DAYS}, not {}.", query.days)));
        }
        let account = ACCOUNT.with(|known| known.get().cloned()).map_or_else(|| describe(read_account()?), Ok)?;
        let (mut meta, warning) = ACCOUNT.with(|known| known.get_or_init(|| account).clone());
        let (yesterday, end) = (meta.end, query.end.unwrap_or(meta.end));
        if end > yesterday {
            return Err(Error::invalid_arguments(format!("`end` must be {yesterday} or earlier, not {end}.")));
        }
        let period = Period::ending(end, query.days);
        (meta.start, meta.end) = (Some(period.start), period.end);
        Ok(Self { period, yesterday, meta, warning })
    }

    pub fn currency(&self) -> &str {
        &self.meta.currency
    }

    /// The first day on which a change to a budget is still of interest: a week before the period's end.
    pub fn changes_since(&self) -> Date {
        shift(self.period.end, -7)
    }

    /// The account's date at this time. It goes by today's offset from UTC, so across a
    /// change of the clocks it is an hour out.
    pub fn local_date(&self, time: Timestamp) -> Option<Date> {
        let next_midnight: Timestamp = self.meta.valid_until.as_deref()?.parse().ok()?;
        let offset: SignedDuration =
            DateTime::from(shift(self.yesterday, 2)).duration_since(Offset::UTC.to_datetime(next_midnight));
        Some(Offset::UTC.to_datetime(time).checked_add(offset).ok()?.date())
    }

    /// Labels a page with the account's currency, zone, dates and any trouble.
    pub fn label<Row>(&self, mut page: Page<Row>) -> Result<Page<Row>> {
        page.notes.extend(self.warning.clone());
        page.meta = serde_json::from_value(serde_json::to_value(&self.meta)?)?;
        if says_incomplete(&page.notes) {
            // A time that has passed keeps the report out of the cache, so the next call asks the platform again.
            page.meta.insert("validUntil".to_owned(), Timestamp::UNIX_EPOCH.to_string().into());
        }
        Ok(page)
    }

    /// The page at `cursor` of a dataset that is several of the platform's listings, one after another.
    /// `read` is given a listing and the platform's own cursor into it.
    pub fn page<Listing, Row>(
        &self,
        cursor: Option<String>,
        listings: &[Listing],
        read: impl FnOnce(&Listing, Option<&str>) -> Result<Page<Row>>,
    ) -> Result<Page<Row>> {
        self.label(paging::one_page(cursor, listings, read)?)
    }
}

/// Whether one of the notes says that rows are missing.
pub(crate) fn says_incomplete(notes: &[String]) -> bool {
    notes.iter().any(|note| note.starts_with(INCOMPLETE))
}

/// Whether a note says that the account is in trouble or that rows are missing. Such notes come first.
pub fn is_warning(note: &str) -> bool {
    note.starts_with(BAD_STATUS) || note.starts_with(INCOMPLETE)
}

fn describe(account: Account) -> Result<(Meta, Option<String>)> {
    let today = context::today(&account.time_zone)?;
    let meta = Meta {
        currency: account.currency,
        time_zone: account.time_zone,
        start: None,
        end: shift(today.date.parse()?, -1),
        account_name: account.name,
        valid_until: Some(today.ends_at),
        campaign_groups: settings::groups(account.campaign_groups.as_deref().unwrap_or_default())?,
    };
    let warning = |status| format!("{BAD_STATUS} {status}, so its ads may have stopped. See to that first.");
    Ok((meta, account.trouble.map(warning)))
}

#[cfg(test)]
mod tests {
    use mortise_sdk::testing::Host;

    use super::*;

    /// On 10 March, in a zone that is 13 hours ahead of UTC.
    fn fetch(days: u16, end: Option<&str>) -> Result<Fetch> {
        let today = context::Day { date: "2026-03-10".into(), ends_at: "2026-03-10T11:00:00Z".into() };
        Host::default().today(today).install();
        let (currency, time_zone) = ("NZD".into(), "Pacific/Auckland".into());
        let account = Account { name: None, currency, time_zone, trouble: None, campaign_groups: None };
        Fetch::new(Query { days, end: end.map(|end| end.parse().unwrap()) }, || Ok(account))
    }

    #[test]
    fn a_query_ends_yesterday_at_the_latest_and_has_a_limit() {
        assert_eq!(fetch(730, Some("2026-03-09")).unwrap().period.start.to_string(), "2024-03-10");
        for (days, end) in [(1, Some("2026-03-10")), (731, None), (0, None)] {
            assert!(fetch(days, end).is_err(), "{days} {end:?}");
        }
    }

    #[test]
    fn a_time_in_utc_falls_on_the_accounts_own_date() {
        let date = |time: &str| fetch(1, None).unwrap().local_date(time.parse().unwrap()).unwrap().to_string();
        assert_eq!([date("2026-03-01T10:59:59Z"), date("2026-03-01T11:00:00Z")], ["2026-03-01", "2026-03-02"]);
    }
}
