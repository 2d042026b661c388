//! A report's way to the adapter that the call names, and a tool's way to all of its caller's accounts.

use std::time::Duration;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Dataset, Error, Page, Result, sys};

/// One of the caller's accounts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Account {
    /// The adapter's name.
    pub platform: String,
    /// The connection's name. None for an adapter that takes no connection.
    pub account: Option<String>,
}

/// What a report gave for one account.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct AccountReport<Data> {
    /// The report's result.
    pub data: Data,
    /// Whether it came from the cache.
    pub was_cached: bool,
}

/// The adapter's name, for messages. None outside a report.
pub fn name() -> Option<String> {
    sys::platform::name()
}

/// Whether the adapter lists this dataset.
pub fn supplies<Row: Dataset>() -> bool {
    sys::platform::supplies(Row::ID)
}

/// One page. Pass no cursor for the first.
pub fn fetch<Row: Dataset + DeserializeOwned>(query: &impl Serialize, cursor: Option<&str>) -> Result<Page<Row>> {
    let page = sys::platform::fetch(Row::ID, &serde_json::to_string(query)?, cursor).map_err(Error::from_host)?;
    Ok(serde_json::from_str(&page)?)
}

/// Every page, fetched as it is needed. Ends after the first error.
pub fn pages<Row: Dataset + DeserializeOwned>(query: &impl Serialize) -> impl Iterator<Item = Result<Page<Row>>> {
    let mut upcoming = Some(None::<String>);
    std::iter::from_fn(move || {
        let page = fetch::<Row>(query, upcoming.take()?.as_deref());
        upcoming = page.as_ref().ok().and_then(|page| page.next.clone()).map(Some);
        Some(page)
    })
}

/// The caller's accounts that can serve `report`, which is one of the plugin's `account_reports`. It needs
/// [`Permissions::accounts`](crate::Permissions::accounts).
pub fn accounts(report: &str) -> Result<Vec<Account>> {
    Ok(serde_json::from_str(&sys::platform::accounts(report).map_err(Error::from_host)?)?)
}

/// Runs `report` on up to 1,000 accounts at once, each through the cache, and gives their results in the same order.
/// An account that has not answered after `patience` gives the error `timeout`.
pub fn run_report<Data: DeserializeOwned>(
    report: &str,
    arguments: &impl Serialize,
    accounts: &[Account],
    patience: Duration,
) -> Result<Vec<Result<AccountReport<Data>>>> {
    let (arguments, accounts) = (serde_json::to_string(arguments)?, serde_json::to_string(accounts)?);
    let seconds = patience.as_secs().try_into().unwrap_or(u32::MAX);
    let results = sys::platform::run_report(report, &arguments, &accounts, seconds).map_err(Error::from_host)?;
    let read = |mut result: Value| {
        if let Some(code) = result["error"].as_str() {
            return Err(Error::new(code, result["message"].as_str().unwrap_or_default()));
        }
        Ok(AccountReport { data: serde_json::from_value(result["data"].take())?, was_cached: result["cache"] == "hit" })
    };
    Ok(serde_json::from_str::<Vec<Value>>(&results)?.into_iter().map(read).collect())
}
