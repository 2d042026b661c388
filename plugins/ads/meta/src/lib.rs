mod accounts;
mod api;
mod budgets;
mod changes;
mod datasets;
mod errors;
mod insights;
mod jobs;
mod objects;
mod results;

use mortise_ads::adapter::settings::{groups_field, id_field, version_field};
use mortise_ads::datasets::Campaign;
use mortise_sdk::{Auth, Connection, Field, Permissions, SignIn, plugin};
use serde_json::json;

use crate::accounts::accounts;
use crate::api::{DEFAULT_VERSION, ORIGIN};
use crate::budgets::budgets;
use crate::changes::campaign_changes;
use crate::datasets::{ad_rankings, campaign_days, campaigns};

fn connection() -> Connection {
    Connection::default()
        .field(id_field("ad_account_id", "The ad account's id, such as act_123456789"))
        .field(Field::new("access_token", "An access token with ads_read").secret())
        .field(Field::new("appsecret_proof", "The token's proof, if the app requires one").secret().optional())
        .field(version_field(DEFAULT_VERSION))
        .field(groups_field())
        .auth(ORIGIN, Auth::bearer("access_token"))
        .auth(ORIGIN, Auth::query("appsecret_proof", "appsecret_proof"))
        .sign_in(sign_in())
        .test_dataset::<Campaign>(json!({ "days": 1 }))
}

/// Meta has no refresh tokens. Its first token lasts an hour or two, and the one that it is traded for about 60 days.
fn sign_in() -> SignIn {
    let dialog = format!("https://www.facebook.com/{DEFAULT_VERSION}/dialog/oauth");
    SignIn::for_access_token(&dialog, &format!("{ORIGIN}/{DEFAULT_VERSION}/oauth/access_token"), "access_token")
        .scope("ads_read")
        .no_pkce()
        .extend_grant("fb_exchange_token")
        .token_proof("appsecret_proof")
        .accounts(&["ad_account_id"])
}

plugin! {
    datasets: [campaign_days, campaigns, budgets, ad_rankings, campaign_changes, accounts],
    connection: connection(),
    permissions: Permissions::default().http(ORIGIN),
    limits: mortise_ads::limits(),
}
