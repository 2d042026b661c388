mod accounts;
mod api;
mod budgets;
mod datasets;
mod errors;
mod gmv_max;
mod objects;
mod report;

use mortise_ads::adapter::settings::{groups_field, id_field, version_field};
use mortise_ads::datasets::Campaign;
use mortise_sdk::{Auth, Connection, Field, Permissions, SignIn, plugin};
use serde_json::json;

use crate::accounts::accounts;
use crate::api::{DEFAULT_VERSION, ORIGIN};
use crate::budgets::budgets;
use crate::datasets::{campaign_days, campaigns, search_terms};
use crate::gmv_max::separate_spend;

fn connection() -> Connection {
    Connection::default()
        .field(id_field("advertiser_id", "The ad account's id, about 19 digits"))
        .field(Field::new("access_token", "The advertiser's access token").secret())
        .field(version_field(DEFAULT_VERSION))
        .field(groups_field())
        .auth(ORIGIN, Auth::header("access-token", "access_token"))
        .sign_in(sign_in())
        .test_dataset::<Campaign>(json!({ "days": 1 }))
}

/// TikTok's flow only resembles OAuth. Its scopes are set on the app, and its token does not expire.
fn sign_in() -> SignIn {
    let token_url = format!("{ORIGIN}/open_api/{DEFAULT_VERSION}/oauth2/access_token/");
    SignIn::for_access_token(&format!("{ORIGIN}/portal/auth"), &token_url, "access_token")
        .no_pkce()
        .rename("client_id", "app_id")
        .rename("client_secret", "secret")
        .rename("code", "auth_code")
        .json_reply_key("data")
        .accounts(&["advertiser_id"])
        .account_ids_key("advertiser_ids")
}

plugin! {
    datasets: [campaign_days, campaigns, budgets, search_terms, separate_spend, accounts],
    connection: connection(),
    permissions: Permissions::default().http(ORIGIN),
    limits: mortise_ads::limits(),
}
