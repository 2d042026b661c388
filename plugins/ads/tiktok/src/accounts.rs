//! The advertisers that a new login was given.

use mortise_ads::adapter::settings;
use mortise_sdk::{LoginAccount, LoginAccountQuery, Page, Result};
use serde::Deserialize;
use serde_json::json;

use crate::api::{Api, DEFAULT_VERSION};

const IDS_PER_REQUEST: usize = 100;

#[derive(Deserialize)]
struct Advertiser {
    advertiser_id: String,
    name: Option<String>,
}

/// The ids come with the token, so only their names are looked up.
pub fn accounts(query: LoginAccountQuery, _: Option<String>) -> Result<Page<LoginAccount>> {
    let (version, mut rows) = (settings::connected_version(DEFAULT_VERSION)?, Vec::new());
    for ids in query.ids.chunks(IDS_PER_REQUEST) {
        let api = Api { advertiser: ids[0].clone(), version: version.clone() };
        let request = api.get("advertiser/info").query("advertiser_ids", json!(ids).to_string());
        for Advertiser { advertiser_id, name } in
            api.read(&request.query("fields", r#"["advertiser_id","name"]"#))?.rows
        {
            rows.push(LoginAccount::new(name.unwrap_or_default()).field("advertiser_id", advertiser_id));
        }
    }
    Ok(Page::new(rows))
}
