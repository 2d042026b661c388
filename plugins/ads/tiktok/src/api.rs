//! TikTok's Business API for the connected advertiser. Its failures come with HTTP 200.

use mortise_ads::adapter::{Account, Fetch, every_page, json, send, settings};
use mortise_ads::datasets::Query;
use mortise_sdk::http::Request;
use mortise_sdk::{Error, Page, Result, context};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::errors::check;

pub const ORIGIN: &str = "https://business-api.tiktok.com";
pub const DEFAULT_VERSION: &str = "v1.3";
const PAGE_ROWS: &str = "1000";

#[derive(Deserialize)]
struct Settings {
    advertiser_id: String,
    api_version: Option<String>,
    campaign_groups: Option<String>,
}

pub struct Api {
    pub advertiser: String,
    pub version: String,
}

#[derive(Deserialize)]
struct Reply<Row> {
    data: Listing<Row>,
}

#[derive(Deserialize)]
struct Listing<Row> {
    #[serde(alias = "store_list")]
    list: Vec<Row>,
    page_info: Option<PageInfo>,
}

#[derive(Deserialize)]
struct PageInfo {
    page: u32,
    total_page: u32,
    #[serde(default)]
    total_number: u64,
}

#[derive(Deserialize)]
struct Advertiser {
    name: Option<String>,
    currency: String,
    timezone: String,
    status: Option<String>,
}

impl Api {
    pub fn open(query: Query) -> Result<(Self, Fetch)> {
        let Settings { advertiser_id, api_version, campaign_groups } = context::settings()?;
        let api = Self {
            advertiser: settings::id("advertiser_id", &advertiser_id)?,
            version: settings::version(api_version.as_deref(), DEFAULT_VERSION)?,
        };
        let fetch = Fetch::new(query, || api.account(campaign_groups))?;
        Ok((api, fetch))
    }

    /// A request for a listing such as `campaign/get`.
    pub fn request(&self, endpoint: &str) -> Request {
        self.get(endpoint).query("advertiser_id", &self.advertiser).query("page_size", PAGE_ROWS)
    }

    pub fn page<Row: DeserializeOwned>(&self, request: &Request, number: Option<&str>) -> Result<Page<Row>> {
        self.read(&request.clone().query("page", number.unwrap_or("1")))
    }

    /// All the pages of a listing.
    pub fn listing<Row: DeserializeOwned>(&self, request: &Request) -> Result<Page<Row>> {
        every_page(|number| self.page(request, number))
    }

    fn account(&self, campaign_groups: Option<String>) -> Result<Account> {
        let request = (self.get("advertiser/info"))
            .query("advertiser_ids", json!([self.advertiser]).to_string())
            .query("fields", r#"["name","currency","timezone","status"]"#);
        let Advertiser { name, currency, timezone, status } = (self.read(&request)?.rows.pop()).ok_or_else(|| {
            Error::upstream(format!("TikTok has no advertiser {}. Check advertiser_id.", self.advertiser))
        })?;
        Ok(Account {
            name,
            currency,
            time_zone: timezone,
            trouble: status.filter(|status| status != "STATUS_ENABLE"),
            campaign_groups,
        })
    }

    pub fn get(&self, endpoint: &str) -> Request {
        Request::get(format!("{ORIGIN}/open_api/{}/{endpoint}/", self.version))
    }

    pub fn read<Row: DeserializeOwned>(&self, request: &Request) -> Result<Page<Row>> {
        send(request, |response| {
            check(self, response)?;
            let Listing { list, page_info } = json::<Reply<Row>>(response)?.data;
            let mut page = Page::new(list);
            if page.rows.is_empty() && page_info.as_ref().is_some_and(|info| info.total_number > 0) {
                page.notes.push("Incomplete: TikTok gave an empty page where it had counted rows.".into());
            }
            page.next = page_info.filter(|info| info.page < info.total_page).map(|info| (info.page + 1).to_string());
            if response.header("x-tt-ads-throttle").is_some_and(|warning| !warning.is_empty()) {
                page.notes.push("Incomplete: TikTok cut this report at 20,000 ads.".into());
            }
            Ok(page)
        })
    }
}
