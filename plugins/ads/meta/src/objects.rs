//! Campaigns and ad sets as they are today.

use mortise_ads::Date;
use mortise_ads::adapter::Number;
use mortise_sdk::{Page, Result};
use serde::Deserialize;

use crate::api::Api;

/// The objectives that aim at conversions, by their present and their older names.
const CONVERTING: [&str; 7] = [
    "OUTCOME_SALES",
    "OUTCOME_LEADS",
    "OUTCOME_APP_PROMOTION",
    "CONVERSIONS",
    "LEAD_GENERATION",
    "PRODUCT_CATALOG_SALES",
    "APP_INSTALLS",
];

/// A campaign or an ad set.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Object {
    pub id: String,
    pub name: String,
    pub effective_status: String,
    /// Amounts are in Meta's minor units. A budget is absent or zero if it is of the other kind, or on the other level.
    pub daily_budget: Number,
    pub lifetime_budget: Number,
    pub daily_min_spend_target: Number,
    pub bid_amount: Number,
    pub billing_event: String,
    pub objective: Option<String>,
    start_time: Option<String>,
    #[serde(alias = "end_time")]
    stop_time: Option<String>,
    pub campaign_id: String,
    learning_stage_info: Learning,
}

#[derive(Default, Deserialize)]
struct Learning {
    status: Option<String>,
}

pub fn campaigns(api: &Api) -> Result<Page<Object>> {
    let fields = "id,name,effective_status,objective,daily_budget,lifetime_budget,start_time,stop_time";
    api.listing(&api.request("/campaigns", fields))
}

pub fn ad_sets(api: &Api) -> Result<Page<Object>> {
    let fields = "id,name,campaign_id,effective_status,daily_budget,lifetime_budget,daily_min_spend_target,bid_amount,\
                  billing_event,start_time,end_time,learning_stage_info";
    api.listing(&api.request("/adsets", fields))
}

/// Whether an objective is known, and aims at something other than conversions.
pub fn is_other_goal(objective: Option<&str>) -> bool {
    objective.is_some_and(|objective| !CONVERTING.contains(&objective))
}

impl Object {
    /// Whether it had begun by `day` and goes on after it. The status is `ACTIVE` outside the schedule too.
    pub fn runs_after(&self, day: Date) -> bool {
        matches!(&*self.effective_status, "ACTIVE" | "IN_PROCESS" | "WITH_ISSUES")
            && date(&self.start_time).is_none_or(|first| first <= day)
            && self.ends_on().is_none_or(|last| last > day)
    }

    pub fn ends_on(&self) -> Option<Date> {
        date(&self.stop_time)
    }

    pub fn is_learning(&self) -> bool {
        self.learning_stage_info.status.as_deref() == Some("LEARNING")
    }
}

/// Meta gives a schedule in the account's time zone.
fn date(time: &Option<String>) -> Option<Date> {
    time.as_deref()?.get(..10)?.parse().ok()
}
