//! What every adapter needs: the account's dates, paging, retries, exact numbers and forgiving settings.

mod number;
mod paging;
mod retry;
pub mod settings;

use std::cell::OnceCell;

use mortise_sdk::{Error, Page, Result, context};
pub use number::Number;
pub use paging::{every_page, map_rows};
pub use retry::{Fault, send};

use crate::datasets::{Meta, Query};
use crate::{Period, shift};

/// The longest span that every platform answers in one request.
const MAX_DAYS: u16 = 365;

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
}

/// A query, placed in the account's calendar.
pub struct Fetch {
    pub period: Period,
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
        let (meta, warning) = ACCOUNT.with(|known| known.get_or_init(|| account).clone());
        Ok(Self { period: Period::ending(meta.end, query.days), meta, warning })
    }

    pub fn currency(&self) -> &str {
        &self.meta.currency
    }

    /// Labels a page with the account's currency, zone, dates and any trouble.
    pub fn label<Row>(&self, mut page: Page<Row>) -> Result<Page<Row>> {
        page.notes.extend(self.warning.clone());
        page.meta = serde_json::from_value(serde_json::to_value(&self.meta)?)?;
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

fn describe(account: Account) -> Result<(Meta, Option<String>)> {
    let today = context::today(&account.time_zone)?;
    let meta = Meta {
        currency: account.currency,
        time_zone: account.time_zone,
        end: shift(today.date.parse()?, -1),
        account_name: account.name,
        valid_until: Some(today.ends_at),
    };
    let warning =
        |status| format!("This account's status is {status}, so its ads may have stopped. See to that first.");
    Ok((meta, account.trouble.map(warning)))
}
