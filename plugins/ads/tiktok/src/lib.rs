mod api;
mod budgets;
mod datasets;
mod errors;
mod gmv_max;
mod objects;
mod report;

use mortise_ads::adapter::settings::{groups_field, id_field, version_field};
use mortise_ads::datasets::Campaign;
use mortise_sdk::{Auth, Connection, Field, Permissions, plugin};
use serde_json::json;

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
        .test_dataset::<Campaign>(json!({ "days": 1 }))
}

plugin! {
    datasets: [campaign_days, campaigns, budgets, search_terms, separate_spend],
    connection: connection(),
    permissions: Permissions::default().http(ORIGIN),
    limits: mortise_ads::limits(),
}
