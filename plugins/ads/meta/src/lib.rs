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
use mortise_sdk::{Auth, Connection, Field, Permissions, plugin};
use serde_json::json;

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
        .test_dataset::<Campaign>(json!({ "days": 1 }))
}

plugin! {
    datasets: [campaign_days, campaigns, budgets, ad_rankings, campaign_changes],
    connection: connection(),
    permissions: Permissions::default().http(ORIGIN),
    limits: mortise_ads::limits(),
}
