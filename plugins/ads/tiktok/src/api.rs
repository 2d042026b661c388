//! TikTok's Business API for the connected advertiser. Its failures come with HTTP 200.

use std::time::Duration;

use mortise_ads::adapter::{Account, Fault, Fetch, send, settings};
use mortise_ads::datasets::Query;
use mortise_sdk::http::{Request, Response};
use mortise_sdk::{Error, Page, Result, context};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

pub const ORIGIN: &str = "https://business-api.tiktok.com";
pub const DEFAULT_VERSION: &str = "v1.3";
/// The detail of an error that holds TikTok's own code.
pub const PLATFORM_CODE: &str = "platformCode";
const PAGE_ROWS: &str = "1000";
/// What TikTok asks for after throttling. Its replies name no delay.
const WAIT: Duration = Duration::from_mins(5);

#[derive(Deserialize)]
struct Settings {
    advertiser_id: String,
    api_version: Option<String>,
}

pub struct Api {
    advertiser: String,
    version: String,
}

/// Read before the data, which a failure leaves out or empty.
#[derive(Deserialize)]
struct Status {
    code: u32,
    #[serde(default)]
    message: String,
}

#[derive(Deserialize)]
struct Reply<Row> {
    data: Listing<Row>,
}

#[derive(Deserialize)]
struct Listing<Row> {
    list: Vec<Row>,
    page_info: Option<PageInfo>,
}

#[derive(Deserialize)]
struct PageInfo {
    page: u32,
    total_page: u32,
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
        let Settings { advertiser_id, api_version } = context::settings()?;
        let api = Self {
            advertiser: settings::id("advertiser_id", &advertiser_id)?,
            version: settings::version(api_version.as_deref(), DEFAULT_VERSION)?,
        };
        let fetch = Fetch::new(query, || api.account())?;
        Ok((api, fetch))
    }

    /// A request for a listing such as `campaign/get`.
    pub fn request(&self, endpoint: &str) -> Request {
        self.get(endpoint).query("advertiser_id", &self.advertiser).query("page_size", PAGE_ROWS)
    }

    pub fn page<Row: DeserializeOwned>(&self, request: &Request, number: Option<&str>) -> Result<Page<Row>> {
        self.read(&request.clone().query("page", number.unwrap_or("1")))
    }

    fn account(&self) -> Result<Account> {
        let request = (self.get("advertiser/info"))
            .query("advertiser_ids", json!([self.advertiser]).to_string())
            .query("fields", r#"["name","currency","timezone","status"]"#);
        let Advertiser { name, currency, timezone, status } = (self.read(&request)?.rows.pop()).ok_or_else(|| {
            Error::upstream(format!("TikTok has no advertiser {}. Check advertiser_id.", self.advertiser))
        })?;
        Ok(Account { name, currency, time_zone: timezone, trouble: status.filter(|status| status != "STATUS_ENABLE") })
    }

    fn get(&self, endpoint: &str) -> Request {
        Request::get(format!("{ORIGIN}/open_api/{}/{endpoint}/", self.version))
    }

    fn read<Row: DeserializeOwned>(&self, request: &Request) -> Result<Page<Row>> {
        send(request, |response| {
            self.check(response)?;
            let Listing { list, page_info } = response.json::<Reply<Row>>()?.data;
            let mut page = Page::new(list);
            page.next = page_info.filter(|info| info.page < info.total_page).map(|info| (info.page + 1).to_string());
            if response.header("x-tt-ads-throttle").is_some_and(|warning| !warning.is_empty()) {
                page.notes.push("Incomplete: TikTok cut this report at 20,000 ads.".into());
            }
            Ok(page)
        })
    }

    fn check(&self, response: &Response) -> Result<(), Fault> {
        let (code, cause) = match (response.json::<Status>(), response.status) {
            (Ok(Status { code: 0, .. }), 200) => return Ok(()),
            (Ok(Status { code, message }), _) => {
                (code, format!("TikTok answered code {code}: {}.", message.trim_end_matches('.')))
            }
            (Err(error), 200) => return Err(error.into()),
            (Err(_), status) => (0, format!("TikTok answered HTTP {status}.")),
        };
        let advise = |advice: String| Error::upstream(format!("{cause} {advice}"));
        let error = match (code, response.status) {
            (40016 | 40100 | 40132 | 40133 | 61000, _) | (_, 429) => return Err(Fault::Throttled(cause, WAIT)),
            // 20001 is a partial success, which would make the totals wrong.
            (20001 | 50000..=53999 | 60001, _) | (_, 500..) => return Err(Fault::Passing(cause)),
            (40102 | 40104 | 40105, _) => Error::reconnect(format!("{cause} It takes a new access token.")),
            (40001 | 40118 | 40130 | 40300, _) => advise(format!(
                "Check that {} is the right advertiser, and that the token may read its ads and reports.",
                self.advertiser
            )),
            (40006 | 40051 | 41001 | 41002, _) | (_, 404) => {
                advise(format!("API version {} may be retired. Set api_version with `mortise connect`.", self.version))
            }
            _ => Error::upstream(cause),
        };
        Err(Fault::Lasting(error.with(PLATFORM_CODE, code)))
    }
}
