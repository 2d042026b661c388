//! Each dataset, from the listings that hold it.

use std::cell::RefCell;
use std::collections::BTreeMap;

use mortise_ads::adapter::{in_chunks, map_rows};
use mortise_ads::datasets::{Campaign, CampaignDay, Query, SearchTerm};
use mortise_sdk::{Error, Page, Result};

use crate::api::Api;
use crate::errors::PLATFORM_CODE;
use crate::objects::{self, trees};
use crate::report::{Line, REVENUE, WINDOW_DAYS, by_campaign};

const INVALID_PARAMETER: u32 = 40002;
const NOT_CONVERTING: [&str; 5] = ["REACH", "RF_REACH", "TRAFFIC", "VIDEO_VIEWS", "ENGAGEMENT"];

thread_local! {
    /// Campaigns' names by id, read with the first page of search terms and used for all.
    static NAMES: RefCell<BTreeMap<String, String>> = RefCell::default();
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
            ..CampaignDay::default()
        })
    }))
}

pub fn campaigns(query: Query, cursor: Option<String>) -> Result<Page<Campaign>> {
    let (api, fetch) = Api::open(query)?;
    fetch.label(map_rows(in_chunks(cursor.as_deref(), || trees(&api))?, |tree| {
        let (campaign, status) = (&tree.campaign, &tree.campaign.secondary_status);
        let has_rejected_ads =
            |status| matches!(status, "ADGROUP_STATUS_AUDIT_DENY" | "ADGROUP_STATUS_REVIEW_PARTIALLY_APPROVED");
        Some(Campaign {
            campaign_id: campaign.campaign_id.clone(),
            campaign_name: campaign.campaign_name.clone(),
            active: tree.is_active(&fetch),
            blocked: status.ends_with("_AUDIT_DENY") || status.ends_with("_ACCOUNT_PUNISH"),
            ads_disapproved: tree.running_ad_groups(&fetch).any(|group| has_rejected_ads(&group.secondary_status)),
            limited_by_budget: status.ends_with("_BUDGET_EXCEED"),
            other_goal: campaign.objective_type.as_deref().is_some_and(|objective| NOT_CONVERTING.contains(&objective)),
            goal: campaign.objective_type.clone(),
            ends_on: tree.ends_on(&fetch),
        })
    }))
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
        let campaigns = objects::campaigns(&api)?.rows.into_iter();
        NAMES.set(campaigns.map(|campaign| (campaign.campaign_id, campaign.campaign_name)).collect());
        page.notes.push("On TikTok only Search Ads have search terms, and their revenue is not reported.".into());
    }
    Ok(map_rows(page, |Line { dimensions, metrics }| {
        let name = NAMES.with_borrow(|names| names.get(&dimensions.campaign_id).cloned());
        // "-" is TikTok's word for no value, and no term to exclude.
        (!matches!(&*dimensions.search_terms, "" | "-")).then(|| SearchTerm {
            term: dimensions.search_terms,
            campaign_name: name.unwrap_or_else(|| dimensions.campaign_id.clone()),
            campaign_id: Some(dimensions.campaign_id),
            metrics: metrics.delivery(),
            ..SearchTerm::default()
        })
    }))
}

pub fn note_missing_conversions(page: &mut Page<Line>) {
    if page.rows.iter().any(|line| line.metrics.lacks_conversions()) {
        let note = "TikTok gave no conversion figure for some spend. That spend is left out of costs per conversion.";
        page.notes.push(note.into());
    }
}
