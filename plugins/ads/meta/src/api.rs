//! The connected ad account's node in the Graph API, and its edges.

use std::cell::Cell;

use mortise_ads::adapter::{Account, Fetch, every_page, json, send, settings};
use mortise_ads::datasets::Query;
use mortise_sdk::http::Request;
use mortise_sdk::{Error, Page, Result, context};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::errors::{TOO_MUCH_DATA, fault};

pub const ORIGIN: &str = "https://graph.facebook.com";
pub const DEFAULT_VERSION: &str = "v27.0";
/// Below this, a report is better cut by its dates than into ever more pages.
const MIN_PAGE_ROWS: u16 = 100;

thread_local! {
    /// Halved for the rest of the report each time Meta finds a page too much.
    static PAGE_ROWS: Cell<u16> = const { Cell::new(500) };
}

#[derive(Deserialize)]
struct Settings {
    ad_account_id: String,
    api_version: Option<String>,
    campaign_groups: Option<String>,
}

pub struct Api {
    pub account: String,
    pub version: String,
}

#[derive(Deserialize)]
struct Node {
    name: Option<String>,
    currency: String,
    timezone_name: String,
    account_status: Option<u32>,
}

/// Read before the data, since a failure can come with HTTP 200.
#[derive(Deserialize)]
struct Status {
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Edge<Row> {
    data: Vec<Row>,
    #[serde(default)]
    paging: Paging,
}

#[derive(Default, Deserialize)]
struct Paging {
    /// The last page has these too.
    cursors: Option<Cursors>,
    /// A link that says there is more. It may hold the token, so it is never read or followed.
    next: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Cursors {
    after: Option<String>,
}

impl Api {
    pub fn open(query: Query) -> Result<(Self, Fetch)> {
        let Settings { ad_account_id, api_version, campaign_groups } = context::settings()?;
        let api = Self {
            account: format!("act_{}", settings::id("ad_account_id", &ad_account_id)?),
            version: settings::version(api_version.as_deref(), DEFAULT_VERSION)?,
        };
        let fetch = Fetch::new(query, || {
            let node: Node = api.read(&api.request("", "name,currency,timezone_name,account_status"))?;
            let trouble = node.account_status.and_then(trouble);
            Ok(Account {
                name: node.name,
                currency: node.currency,
                time_zone: node.timezone_name,
                trouble,
                campaign_groups,
            })
        })?;
        Ok((api, fetch))
    }

    /// A request for an edge such as `/campaigns`.
    pub fn request(&self, edge: &str, fields: &str) -> Request {
        self.node(&format!("{}{edge}", self.account)).query("fields", fields)
    }

    /// A request for any path of the Graph API.
    pub fn node(&self, path: &str) -> Request {
        Request::get(format!("{ORIGIN}/{}/{path}", self.version))
    }

    /// All the rows of an edge that has no dates to be split by.
    pub fn listing<Row: DeserializeOwned>(&self, request: &Request) -> Result<Page<Row>> {
        every_page(|after| self.page(request, after)).map_err(|error| match error.code() {
            TOO_MUCH_DATA => Error::upstream(format!("{error} Try again later.")),
            _ => error,
        })
    }

    /// One page. It fails with [`TOO_MUCH_DATA`] once the page size is at its least.
    pub fn page<Row: DeserializeOwned>(&self, request: &Request, after: Option<&str>) -> Result<Page<Row>> {
        let request = after.into_iter().fold(request.clone(), |request, after| request.query("after", after));
        let Edge { data, paging } = loop {
            let rows = PAGE_ROWS.get();
            match self.read(&request.clone().query("limit", rows.to_string())) {
                Err(error) if error.code() == TOO_MUCH_DATA && rows / 2 >= MIN_PAGE_ROWS => PAGE_ROWS.set(rows / 2),
                outcome => break outcome?,
            }
        };
        let after = paging.cursors.and_then(|cursors| cursors.after);
        let no_cursor = || Error::upstream("Meta said that there are more rows, but gave no cursor to them.");
        let mut page = Page::new(data);
        page.next = paging.next.map(|_| after.ok_or_else(no_cursor)).transpose()?;
        Ok(page)
    }

    pub fn read<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        send(request, |response| match response.status {
            200 if json::<Status>(response)?.error.is_none() => json(response),
            _ => Err(fault(self, response)),
        })
    }
}

fn trouble(account_status: u32) -> Option<String> {
    Some(match account_status {
        1 => return None,
        2 => "disabled".to_owned(),
        3 | 8 | 9 => "unpaid".to_owned(),
        7 => "under review".to_owned(),
        100 | 101 => "closed or closing".to_owned(),
        other => other.to_string(),
    })
}
