//! The ad accounts that a new login can see.

use mortise_ads::adapter::{map_rows, settings};
use mortise_sdk::{LoginAccount, LoginAccountQuery, Page, Result};
use serde::Deserialize;

use crate::api::{Api, DEFAULT_VERSION};

#[derive(Deserialize)]
struct AdAccount {
    account_id: String,
    #[serde(default)]
    name: String,
}

pub fn accounts(_: LoginAccountQuery, _: Option<String>) -> Result<Page<LoginAccount>> {
    let api = Api { account: "me".to_owned(), version: settings::connected_version(DEFAULT_VERSION)? };
    let listed = api.listing(&api.request("/adaccounts", "account_id,name"))?;
    Ok(map_rows(listed, |AdAccount { account_id, name }| {
        Some(LoginAccount::new(name).field("ad_account_id", account_id))
    }))
}
