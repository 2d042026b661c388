//! A report's way to the adapter that the call names.

use serde::{Serialize, de::DeserializeOwned};

use crate::{Dataset, Error, Page, Result, sys};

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
