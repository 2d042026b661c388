mod accounts;
mod api;
mod budgets;
mod changes;
mod datasets;
mod errors;
mod record;

use mortise_ads::adapter::settings::{groups_field, id_field, version_field};
use mortise_ads::datasets::Campaign;
use mortise_sdk::{Auth, Connection, Field, Permissions, SignIn, plugin};
use serde_json::json;

use crate::accounts::accounts;
use crate::api::{DEFAULT_VERSION, ORIGIN};
use crate::budgets::budgets;
use crate::changes::campaign_changes;
use crate::datasets::*;

const TOKEN_ORIGIN: &str = "https://oauth2.googleapis.com";

fn connection() -> Connection {
    let manager = "The id of the manager account that you reach it through, if any";
    Connection::default()
        .field(id_field("customer_id", "The ad account's id, such as 123-456-7890"))
        .field(id_field("login_customer_id", manager).optional().shared())
        .field(Field::new("client_id", "The OAuth client's id"))
        .field(Field::new("client_secret", "The OAuth client's secret").secret())
        .field(Field::new("refresh_token", "A refresh token with the adwords scope").secret())
        .field(Field::new("developer_token", "A developer token, which Google no longer needs").secret().optional())
        .field(version_field(DEFAULT_VERSION))
        .field(groups_field())
        .auth(
            ORIGIN,
            Auth::oauth_refresh(&format!("{TOKEN_ORIGIN}/token"), "client_id", "client_secret", "refresh_token"),
        )
        .auth(ORIGIN, Auth::header("developer-token", "developer_token"))
        .sign_in(sign_in())
        .test_dataset::<Campaign>(json!({ "days": 1 }))
}

/// Google gives a refresh token only with both of these parameters.
fn sign_in() -> SignIn {
    SignIn::for_refresh_token(
        "https://accounts.google.com/o/oauth2/v2/auth",
        &format!("{TOKEN_ORIGIN}/token"),
        "refresh_token",
    )
    .scope("https://www.googleapis.com/auth/adwords")
    .parameter("access_type", "offline")
    .parameter("prompt", "consent")
    .accounts(&["customer_id", "login_customer_id"])
}

plugin! {
    datasets: [
        campaign_days, campaigns, budgets, search_terms, keyword_scores, impression_shares, competitors,
        campaign_channels, asset_groups, campaign_changes, accounts,
    ],
    connection: connection(),
    permissions: Permissions::default().http(ORIGIN).http(TOKEN_ORIGIN),
    // A page is 10,000 rows, each with its campaign's and ad group's names.
    limits: mortise_ads::limits().output("32 MiB"),
}
