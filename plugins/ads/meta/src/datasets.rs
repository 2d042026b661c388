//! Each dataset, from the edges that hold it.

use std::collections::BTreeMap;

use mortise_ads::adapter::{Number, every_page, map_rows};
use mortise_ads::datasets::{AdRanking, Budget, Campaign, CampaignDay, Query, Rating};
use mortise_ads::{Date, minor_unit};
use mortise_sdk::http::Request;
use mortise_sdk::{Page, Result};
use serde::Deserialize;

use crate::api::Api;
use crate::insights::{self, Insight, WHAT_COUNTS};

/// Daily rows are asked for a month at a time, since Meta gives up on large reports.
const WINDOW_DAYS: u16 = 30;
/// The objectives that aim at purchases or leads, by their present and their older names.
const CONVERTING: [&str; 5] =
    ["OUTCOME_SALES", "OUTCOME_LEADS", "CONVERSIONS", "LEAD_GENERATION", "PRODUCT_CATALOG_SALES"];

/// A campaign or an ad set.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    id: String,
    name: String,
    effective_status: String,
    /// In Meta's minor units. Absent or zero where the budget is of the other kind, or on the other level.
    daily_budget: Number,
    lifetime_budget: Number,
    objective: Option<String>,
    start_time: Option<String>,
    #[serde(alias = "end_time")]
    stop_time: Option<String>,
    campaign_id: String,
    learning_stage_info: Learning,
}

#[derive(Default, Deserialize)]
struct Learning {
    status: Option<String>,
}

pub fn campaign_days(query: Query, cursor: Option<String>) -> Result<Page<CampaignDay>> {
    let (api, fetch) = Api::open(query)?;
    let page = fetch.page(cursor, &fetch.period.windows(WINDOW_DAYS), |&window, after| {
        let request = insights::request(&api, "campaign", "campaign_id,campaign_name", window);
        api.page(&request.query("time_increment", "1"), after)
    })?;
    Ok(explained(map_rows(page, |day: Insight| {
        let metrics = day.metrics();
        Some(CampaignDay {
            date: day.date_start?,
            campaign_id: day.campaign_id,
            campaign_name: day.campaign_name,
            metrics,
        })
    })))
}

pub fn campaigns(query: Query, cursor: Option<String>) -> Result<Page<Campaign>> {
    let (api, fetch) = Api::open(query)?;
    let page = fetch.page(cursor, &[campaigns_request(&api)], |request, after| api.page(request, after))?;
    Ok(map_rows(page, |campaign: Object| {
        Some(Campaign {
            active: campaign.runs_after(fetch.period.end),
            blocked: campaign.effective_status == "WITH_ISSUES",
            other_goal: campaign.objective.is_some_and(|objective| !CONVERTING.contains(&&*objective)),
            campaign_id: campaign.id,
            campaign_name: campaign.name,
            ..Campaign::default()
        })
    }))
}

/// A budget sits on a campaign, or else on each of its ad sets.
pub fn budgets(query: Query, _: Option<String>) -> Result<Page<Budget>> {
    let (api, fetch) = Api::open(query)?;
    let mut page = Page::new(Vec::new());
    let ad_set_fields =
        "id,name,campaign_id,effective_status,daily_budget,lifetime_budget,start_time,end_time,learning_stage_info";
    let mut running = |request: Request| -> Result<Vec<Object>> {
        let all = every_page(|after| api.page::<Object>(&request, after))?;
        page.notes.extend(all.notes);
        Ok(all.rows.into_iter().filter(|object| object.runs_after(fetch.period.end)).collect())
    };
    let (campaigns, ad_sets) = (running(campaigns_request(&api))?, running(api.request("/adsets", ad_set_fields))?);

    let mut delivery = BTreeMap::new();
    for (level, field) in [("campaign", "campaign_id"), ("adset", "adset_id")] {
        let request = insights::request(&api, level, field, fetch.period);
        let all = every_page(|after| api.page::<Insight>(&request, after))?;
        page.notes.extend(all.notes);
        for row in all.rows {
            let metrics = row.metrics();
            delivery.insert(if level == "adset" { row.adset_id } else { row.campaign_id }, metrics);
        }
    }

    for campaign in &campaigns {
        let mut ad_sets = ad_sets.iter().filter(|ad_set| ad_set.campaign_id == campaign.id);
        let budget = |holder: &Object, name, learning| Budget {
            budget_id: holder.id.clone(),
            name,
            daily_micros: Some(holder.daily_budget.integer().saturating_mul(minor_unit(fetch.currency())))
                .filter(|&micros| micros > 0),
            goal: campaign.objective.clone(),
            learning,
            metrics: delivery.get(&holder.id).copied().unwrap_or_default(),
            ..Budget::default()
        };
        if campaign.daily_budget.integer() > 0 || campaign.lifetime_budget.integer() > 0 {
            page.rows.push(budget(campaign, campaign.name.clone(), ad_sets.any(Object::is_learning)));
        } else {
            page.rows
                .extend(ad_sets.map(|set| budget(set, format!("{} / {}", campaign.name, set.name), set.is_learning())));
        }
    }
    fetch.label(explained(page))
}

pub fn ad_rankings(query: Query, cursor: Option<String>) -> Result<Page<AdRanking>> {
    let (api, fetch) = Api::open(query)?;
    let fields = "ad_name,campaign_name,quality_ranking,engagement_rate_ranking,conversion_rate_ranking";
    let request = insights::request(&api, "ad", fields, fetch.period);
    let page = fetch.page(cursor, &[request], |request, after| api.page(request, after))?;
    Ok(explained(map_rows(page, |ad: Insight| {
        Some(AdRanking {
            quality: Rating::from_name(&ad.quality_ranking),
            engagement_rate: Rating::from_name(&ad.engagement_rate_ranking),
            conversion_rate: Rating::from_name(&ad.conversion_rate_ranking),
            metrics: ad.metrics(),
            ad_name: ad.ad_name,
            campaign_name: ad.campaign_name,
        })
    })))
}

fn campaigns_request(api: &Api) -> Request {
    api.request("/campaigns", "id,name,effective_status,objective,daily_budget,lifetime_budget,start_time,stop_time")
}

fn explained<Row>(mut page: Page<Row>) -> Page<Row> {
    page.notes.push(WHAT_COUNTS.to_owned());
    page
}

impl Object {
    /// Whether it had begun by `day` and goes on after it. The status is `ACTIVE` outside the schedule too.
    fn runs_after(&self, day: Date) -> bool {
        let date = |time: &Option<String>| time.as_deref()?.get(..10)?.parse::<Date>().ok();
        matches!(&*self.effective_status, "ACTIVE" | "IN_PROCESS" | "WITH_ISSUES")
            && date(&self.start_time).is_none_or(|first| first <= day)
            && date(&self.stop_time).is_none_or(|last| last > day)
    }

    fn is_learning(&self) -> bool {
        self.learning_stage_info.status.as_deref() == Some("LEARNING")
    }
}
