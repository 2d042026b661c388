//! The changes to the statuses and budgets of campaigns and ad sets, from the account's activity log.

use std::collections::BTreeMap;

use mortise_ads::adapter::{Fetch, in_chunks};
use mortise_ads::datasets::{CampaignChange, ChangeKind, Query};
use mortise_ads::{minor_unit, shift};
use mortise_sdk::{Page, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::api::Api;
use crate::objects;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Activity {
    object_id: String,
    object_name: String,
    event_type: String,
    event_time: String,
    /// JSON as text, whose shape Meta does not document.
    extra_data: String,
}

pub fn campaign_changes(query: Query, cursor: Option<String>) -> Result<Page<CampaignChange>> {
    let (api, fetch) = Api::open(query)?;
    fetch.label(in_chunks(cursor.as_deref(), || read(&api, &fetch))?)
}

fn read(api: &Api, fetch: &Fetch) -> Result<Page<CampaignChange>> {
    let (mut page, mut activities) = (Page::new(Vec::new()), Vec::new());
    for category in ["BUDGET", "STATUS"] {
        // Meta may read these dates in UTC, so they reach a day further to each side.
        let request = (api.request("/activities", "object_id,object_name,event_type,event_time,extra_data"))
            .query("category", category)
            .query("since", shift(fetch.period.start, -1).to_string())
            .query("until", shift(fetch.period.end, 2).to_string());
        let listing = api.listing::<Activity>(&request)?;
        page.notes.extend(listing.notes);
        activities.extend(listing.rows);
    }
    let has_ad_set = activities.iter().any(|activity| activity.event_type.contains("_ad_set_"));
    let ad_sets = if has_ad_set { objects::ad_sets(api)?.rows } else { Vec::new() };
    let campaigns = BTreeMap::from_iter(ad_sets.iter().map(|ad_set| (&ad_set.id, &ad_set.campaign_id)));

    let change_of = |activity: Activity| {
        let (kind, is_of_ad_set) = match &*activity.event_type {
            "update_campaign_budget" => (ChangeKind::Budget, false),
            "update_ad_set_budget" => (ChangeKind::Budget, true),
            "update_campaign_run_status" => (ChangeKind::Status, false),
            "update_ad_set_run_status" => (ChangeKind::Status, true),
            _ => return None,
        };
        let date = fetch.local_date(activity.event_time.parse().ok()?).filter(|date| fetch.period.contains(*date))?;
        let mut change = CampaignChange { date, kind, ..CampaignChange::default() };
        if is_of_ad_set {
            (change.campaign_id, change.part) =
                ((*campaigns.get(&activity.object_id)?).clone(), Some(activity.object_name));
        } else {
            (change.campaign_id, change.campaign_name) = (activity.object_id, activity.object_name);
        }
        let extra: Value = serde_json::from_str(&activity.extra_data).unwrap_or_default();
        let values = ["old_value", "new_value"].map(|key| extra[key].get(key).unwrap_or(&extra[key]));
        if kind == ChangeKind::Budget {
            let micros = |amount: &Value| Some(amount.as_i64()?.saturating_mul(minor_unit(fetch.currency())));
            [change.old_micros, change.new_micros] = values.map(micros);
        } else {
            [change.old_status, change.new_status] = values.map(|status| status.as_str().map(str::to_lowercase));
        }
        Some(change)
    };
    page.rows.extend(activities.into_iter().filter_map(change_of));
    Ok(page)
}
