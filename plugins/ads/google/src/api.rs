//! `googleAds:search`, for the connected account.

use mortise_ads::adapter::{Account, Fetch, json, send, settings};
use mortise_ads::datasets::Query;
use mortise_sdk::http::Request;
use mortise_sdk::{Error, Page, Result, context};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;

use crate::errors::{MANAGER_ADVICE, fault};
use crate::record::Record;

pub const ORIGIN: &str = "https://googleads.googleapis.com";
pub const DEFAULT_VERSION: &str = "v26";

#[derive(Deserialize)]
struct Settings {
    customer_id: String,
    login_customer_id: Option<String>,
    api_version: Option<String>,
    campaign_groups: Option<String>,
}

pub struct Api {
    pub customer: String,
    pub manager: Option<String>,
    pub version: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply<Row> {
    #[serde(default = "Vec::new")]
    results: Vec<Row>,
    next_page_token: Option<String>,
    /// A failure after the status was sent would otherwise look like an account without rows.
    error: Option<IgnoredAny>,
}

impl Api {
    pub fn open(query: Query) -> Result<(Self, Fetch)> {
        let Settings { customer_id, login_customer_id, api_version, campaign_groups } = context::settings()?;
        let api = Self {
            customer: settings::id("customer_id", &customer_id)?,
            manager: login_customer_id.map(|id| settings::id("login_customer_id", &id)).transpose()?,
            version: settings::version(api_version.as_deref(), DEFAULT_VERSION)?,
        };
        let fetch = Fetch::new(query, || api.account(campaign_groups))?;
        Ok((api, fetch))
    }

    fn account(&self, campaign_groups: Option<String>) -> Result<Account> {
        let query = "SELECT customer.id, customer.descriptive_name, customer.currency_code, customer.time_zone, \
                     customer.manager, customer.status FROM customer";
        let customer = (self.search(query, None)?.rows.pop().and_then(|record| record.customer))
            .ok_or_else(|| Error::upstream(format!("Google Ads said nothing about account {}.", self.customer)))?;
        if customer.manager {
            return Err(Error::upstream(format!("{} {MANAGER_ADVICE}", self.customer)));
        }
        Ok(Account {
            name: customer.descriptive_name,
            currency: customer.currency_code,
            time_zone: customer.time_zone,
            trouble: customer.status.filter(|status| status != "ENABLED"),
            campaign_groups,
        })
    }

    /// One page of a GAQL query. Google fixes its size at 10,000 rows, and refuses `pageSize`.
    pub fn search(&self, query: &str, page_token: Option<&str>) -> Result<Page<Record>> {
        self.search_for(query, page_token)
    }

    /// The same, with rows of any shape.
    pub fn search_for<Row: DeserializeOwned>(&self, query: &str, page_token: Option<&str>) -> Result<Page<Row>> {
        let mut body = json!({ "query": query });
        if let Some(token) = page_token {
            body["pageToken"] = token.into();
        }
        let url = format!("{ORIGIN}/{}/customers/{}/googleAds:search", self.version, self.customer);
        let mut request = Request::post(url).json(&body)?;
        if let Some(manager) = &self.manager {
            request = request.header("login-customer-id", manager);
        }
        let reply = send(&request, |response| {
            let reply = (response.status == 200).then(|| json::<Reply<Row>>(response)).transpose()?;
            reply.filter(|reply| reply.error.is_none()).ok_or_else(|| fault(self, response))
        })?;
        let mut page = Page::new(reply.results);
        page.next = reply.next_page_token;
        Ok(page)
    }
}
