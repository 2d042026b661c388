//! Campaigns and their ad groups as they are today.

use std::collections::BTreeMap;

use mortise_ads::Date;
use mortise_ads::adapter::{Fetch, Number, map_rows};
use mortise_sdk::{Page, Result};
use serde::Deserialize;

use crate::api::Api;

/// A campaign or an ad group.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Object {
    pub campaign_id: String,
    pub campaign_name: String,
    pub adgroup_id: String,
    pub adgroup_name: String,
    operation_status: String,
    pub secondary_status: String,
    pub objective_type: Option<String>,
    /// What an ad group counts as a conversion, such as a purchase or an add to the cart.
    pub optimization_event: Option<String>,
    budget: Number,
    budget_mode: Option<String>,
    budget_optimize_on: Option<bool>,
    schedule_type: Option<String>,
    /// Times are in UTC, as `2026-12-24 23:00:00`.
    schedule_start_time: Option<String>,
    schedule_end_time: Option<String>,
    modify_time: Option<String>,
}

/// A campaign with its ad groups, which hold its schedule.
pub struct Tree {
    pub campaign: Object,
    pub ad_groups: Vec<Object>,
}

/// Every campaign. Deleted ones are asked for too, since what they spent must be judged by their objective.
pub fn campaigns(api: &Api) -> Result<Page<Object>> {
    api.listing(&api.request("campaign/get").query("filtering", r#"{"secondary_status":"CAMPAIGN_STATUS_ALL"}"#))
}

pub fn trees(api: &Api) -> Result<Page<Tree>> {
    let (mut campaigns, ad_groups) = (campaigns(api)?, api.listing::<Object>(&api.request("adgroup/get"))?);
    campaigns.notes.extend(ad_groups.notes);
    let mut by_campaign = BTreeMap::<String, Vec<Object>>::new();
    ad_groups.rows.into_iter().for_each(|group| by_campaign.entry(group.campaign_id.clone()).or_default().push(group));
    Ok(map_rows(campaigns, |campaign| {
        Some(Tree { ad_groups: by_campaign.remove(&campaign.campaign_id).unwrap_or_default(), campaign })
    }))
}

impl Tree {
    /// Whether it is switched on and within its schedule. A campaign has no status for being over: it is over when all
    /// its ad groups are.
    pub fn is_active(&self, fetch: &Fetch) -> bool {
        self.campaign.is_on() && (self.ad_groups.is_empty() || self.scheduled().any(|group| group.is_due(fetch)))
    }

    /// The last day of the last of its ad groups, if they all have an end.
    pub fn ends_on(&self, fetch: &Fetch) -> Option<Date> {
        self.scheduled().map(|group| group.ends_on(fetch)).collect::<Option<Vec<_>>>()?.into_iter().max()
    }

    pub fn running_ad_groups<'a>(&'a self, fetch: &'a Fetch) -> impl Iterator<Item = &'a Object> {
        self.ad_groups.iter().filter(|group| group.is_on() && group.is_due(fetch))
    }

    /// Whether the campaign shares its budget out by itself. If not, the ad groups hold the budgets, and the
    /// campaign's is only a cap. A dynamic daily budget is always shared out.
    pub fn campaign_holds_budget(&self) -> bool {
        let is_dynamic = self.campaign.budget_mode.as_deref() == Some("BUDGET_MODE_DYNAMIC_DAILY_BUDGET");
        self.campaign.budget_optimize_on.unwrap_or(is_dynamic)
    }

    /// The ad groups whose schedules count: those that are switched on, or all of them if none is.
    fn scheduled(&self) -> impl Iterator<Item = &Object> {
        let any_is_on = self.ad_groups.iter().any(Object::is_on);
        self.ad_groups.iter().filter(move |group| group.is_on() || !any_is_on)
    }
}

impl Object {
    pub fn daily_micros(&self) -> Option<i64> {
        let daily = matches!(self.budget_mode.as_deref(), Some("BUDGET_MODE_DAY" | "BUDGET_MODE_DYNAMIC_DAILY_BUDGET"));
        self.budget.micros().filter(|_| daily)
    }

    /// The day of its last edit of any kind. TikTok's listings do not say what was edited.
    pub fn modified_on(&self, fetch: &Fetch) -> Option<Date> {
        local_date(fetch, &self.modify_time)
    }

    fn is_on(&self) -> bool {
        self.operation_status == "ENABLE" && !self.secondary_status.ends_with("_DELETE")
    }

    /// Whether an ad group had begun by yesterday, and goes on after it.
    fn is_due(&self, fetch: &Fetch) -> bool {
        !matches!(&*self.secondary_status, "ADGROUP_STATUS_TIME_DONE" | "ADGROUP_STATUS_NOT_START")
            && local_date(fetch, &self.schedule_start_time).is_none_or(|first| first <= fetch.yesterday)
            && self.ends_on(fetch).is_none_or(|last| last > fetch.yesterday)
    }

    /// An ad group without an end has a far-off time in its place.
    fn ends_on(&self, fetch: &Fetch) -> Option<Date> {
        let has_end = self.schedule_type.as_deref() == Some("SCHEDULE_START_END");
        local_date(fetch, &self.schedule_end_time).filter(|_| has_end)
    }
}

fn local_date(fetch: &Fetch, utc: &Option<String>) -> Option<Date> {
    fetch.local_date(format!("{}Z", utc.as_deref()?).parse().ok()?)
}
