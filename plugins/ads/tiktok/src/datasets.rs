//! Each dataset, from the listings that hold it.

use std::cell::RefCell;
use std::collections::BTreeMap;

use mortise_ads::adapter::{Number, every_page, map_rows};
use mortise_ads::datasets::{Budget, Campaign, CampaignDay, Query, SearchTerm};
use mortise_sdk::{Error, Page, Result};
use serde::Deserialize;

use crate::api::{Api, PLATFORM_CODE};
use crate::report::{Line, REVENUE, by_ad_group, by_campaign};

/// The longest span that TikTok reports day by day.
const WINDOW_DAYS: u16 = 30;
const INVALID_PARAMETER: u32 = 40002;
const NOT_CONVERTING: [&str; 5] = ["REACH", "RF_REACH", "TRAFFIC", "VIDEO_VIEWS", "ENGAGEMENT"];

thread_local! {
    /// Campaigns' names by id, read with the first page of search terms and used for all.
    static NAMES: RefCell<BTreeMap<String, String>> = RefCell::default();
}

/// A campaign or an ad group.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    campaign_id: String,
    campaign_name: String,
    adgroup_id: String,
    adgroup_name: String,
    operation_status: String,
    secondary_status: String,
    objective_type: Option<String>,
    budget: Number,
    budget_mode: String,
}

pub fn campaign_days(query: Query, cursor: Option<String>) -> Result<Page<CampaignDay>> {
    let (api, fetch) = Api::open(query)?;
    let mut page = fetch.page(cursor, &fetch.period.windows(WINDOW_DAYS), |&window, number| {
        api.page::<Line>(&by_campaign(&api, window, Some("stat_time_day"), &["campaign_name", REVENUE]), number)
    })?;
    note_missing_conversions(&mut page);
    Ok(map_rows(page, |Line { dimensions, metrics }| {
        Some(CampaignDay {
            date: dimensions.stat_time_day?,
            campaign_id: dimensions.campaign_id,
            metrics: metrics.delivery(),
            campaign_name: metrics.campaign_name,
        })
    }))
}

pub fn campaigns(query: Query, cursor: Option<String>) -> Result<Page<Campaign>> {
    let (api, fetch) = Api::open(query)?;
    let page = fetch.page(cursor, &[api.request("campaign/get")], |request, number| api.page(request, number))?;
    Ok(map_rows(page, |campaign: Object| {
        let status = &campaign.secondary_status;
        Some(Campaign {
            active: campaign.is_running(),
            blocked: status.ends_with("_AUDIT_DENY") || status.ends_with("_ACCOUNT_PUNISH"),
            ads_disapproved: false,
            limited_by_budget: status.ends_with("_BUDGET_EXCEED"),
            other_goal: campaign.objective_type.is_some_and(|objective| NOT_CONVERTING.contains(&&*objective)),
            campaign_id: campaign.campaign_id,
            campaign_name: campaign.campaign_name,
        })
    }))
}

/// A budget sits on a campaign, or else on each of its ad groups.
pub fn budgets(query: Query, _: Option<String>) -> Result<Page<Budget>> {
    let (api, fetch) = Api::open(query)?;
    let (campaigns, ad_groups) = (objects(&api, "campaign/get")?, objects(&api, "adgroup/get")?);
    let mut page = Page::new(Vec::new());
    page.notes = [campaigns.notes, ad_groups.notes].concat();

    let mut delivery = BTreeMap::new();
    for request in [by_campaign(&api, fetch.period, None, &[REVENUE]), by_ad_group(&api, fetch.period)] {
        let mut all = every_page(|number| api.page::<Line>(&request, number))?;
        note_missing_conversions(&mut all);
        page.notes.extend(all.notes);
        for Line { dimensions: ids, metrics } in all.rows {
            delivery
                .insert(if ids.adgroup_id.is_empty() { ids.campaign_id } else { ids.adgroup_id }, metrics.delivery());
        }
    }

    for campaign in campaigns.rows.iter().filter(|campaign| campaign.is_running()) {
        let budget = |holder: &Object, id: &String, name| Budget {
            budget_id: id.clone(),
            name,
            daily_micros: holder.daily_micros(),
            goal: campaign.objective_type.clone(),
            metrics: delivery.get(id).copied().unwrap_or_default(),
            ..Budget::default()
        };
        if campaign.budget_mode == "BUDGET_MODE_INFINITE" {
            let groups =
                ad_groups.rows.iter().filter(|group| group.campaign_id == campaign.campaign_id && group.is_running());
            let name = |group: &Object| format!("{} / {}", campaign.campaign_name, group.adgroup_name);
            page.rows.extend(groups.map(|group| budget(group, &group.adgroup_id, name(group))));
        } else {
            page.rows.push(budget(campaign, &campaign.campaign_id, campaign.campaign_name.clone()));
        }
    }
    fetch.label(page)
}

/// A term whose conversions are unknown would look like waste, so without them there is no dataset.
pub fn search_terms(query: Query, cursor: Option<String>) -> Result<Page<SearchTerm>> {
    let (api, fetch) = Api::open(query)?;
    let unsupported = || Error::unsupported("TikTok does not report conversions by search term for this account.");
    let first = cursor.is_none();
    let request = by_campaign(&api, fetch.period, Some("search_terms"), &[]);
    let mut page =
        fetch.page(cursor, &[request], |request, number| api.page::<Line>(request, number)).map_err(|error| {
            if error.detail(PLATFORM_CODE).is_some_and(|code| code == INVALID_PARAMETER) {
                unsupported()
            } else {
                error
            }
        })?;
    if page.rows.iter().any(|line| line.metrics.lacks_conversions()) {
        return Err(unsupported());
    }
    if first {
        let campaigns = objects(&api, "campaign/get")?.rows.into_iter();
        NAMES.set(campaigns.map(|campaign| (campaign.campaign_id, campaign.campaign_name)).collect());
        page.notes.push("On TikTok only Search Ads have search terms, and their revenue is not reported.".into());
    }
    Ok(map_rows(page, |Line { dimensions, metrics }| {
        let name = NAMES.with_borrow(|names| names.get(&dimensions.campaign_id).cloned());
        // "-" is TikTok's word for no value, and no term to exclude.
        (!matches!(&*dimensions.search_terms, "" | "-")).then(|| SearchTerm {
            term: dimensions.search_terms,
            campaign_name: name.unwrap_or(dimensions.campaign_id),
            excluded: false,
            metrics: metrics.delivery(),
        })
    }))
}

fn objects(api: &Api, endpoint: &str) -> Result<Page<Object>> {
    every_page(|number| api.page(&api.request(endpoint), number))
}

fn note_missing_conversions(page: &mut Page<Line>) {
    if page.rows.iter().any(|line| line.metrics.lacks_conversions()) {
        page.notes.push("TikTok gave no conversion figure for some spend, so conversions may be too low.".into());
    }
}

impl Object {
    fn is_running(&self) -> bool {
        self.operation_status == "ENABLE" && !self.secondary_status.ends_with("_TIME_DONE")
    }

    fn daily_micros(&self) -> Option<i64> {
        let daily = matches!(&*self.budget_mode, "BUDGET_MODE_DAY" | "BUDGET_MODE_DYNAMIC_DAILY_BUDGET");
        self.budget.micros().filter(|_| daily)
    }
}
