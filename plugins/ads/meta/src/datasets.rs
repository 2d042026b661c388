//! The datasets that come from one edge each.

use mortise_ads::adapter::{in_chunks, map_rows};
use mortise_ads::datasets::{AdRanking, Campaign, CampaignDay, Query, Rating};
use mortise_sdk::{Page, Result};

use crate::api::Api;
use crate::insights::{Insight, Report, Rows, WHAT_COUNTS};
use crate::objects::{self, is_other_goal};

/// Daily rows are asked for a month at a time, since Meta gives up on large reports.
const WINDOW_DAYS: u16 = 30;

pub fn campaign_days(query: Query, cursor: Option<String>) -> Result<Page<CampaignDay>> {
    let (api, fetch) = Api::open(query)?;
    let fields = "campaign_id,campaign_name,objective";
    let report = Report { level: "campaign", fields, rows: Rows::Daily, campaign_ids: &[] };
    let convert = |day: Insight| {
        Some(CampaignDay {
            date: day.date_start?,
            metrics: day.metrics(),
            // The list of campaigns lacks archived and deleted ones, so their objective is known only from here.
            other_goal: day.outcome.other_goal.or(is_other_goal(day.objective.as_deref()).then_some(true)),
            goal: day.outcome.goal,
            campaign_id: day.campaign_id,
            campaign_name: day.campaign_name,
        })
    };
    let windows = fetch.period.windows(WINDOW_DAYS);
    fetch.page(cursor, &windows, |&window, chunk| {
        in_chunks(chunk, || report.read(&api, window, &convert).map(explained))
    })
}

pub fn campaigns(query: Query, cursor: Option<String>) -> Result<Page<Campaign>> {
    let (api, fetch) = Api::open(query)?;
    let page = in_chunks(cursor.as_deref(), || objects::campaigns(&api))?;
    fetch.label(map_rows(page, |campaign| {
        Some(Campaign {
            active: campaign.runs_after(fetch.yesterday),
            blocked: campaign.effective_status == "WITH_ISSUES",
            other_goal: is_other_goal(campaign.objective.as_deref()),
            ends_on: campaign.ends_on(),
            campaign_id: campaign.id,
            campaign_name: campaign.name,
            ..Campaign::default()
        })
    }))
}

pub fn ad_rankings(query: Query, cursor: Option<String>) -> Result<Page<AdRanking>> {
    let (api, fetch) = Api::open(query)?;
    let fields = "ad_name,campaign_id,campaign_name,quality_ranking,engagement_rate_ranking,conversion_rate_ranking";
    let report = Report { level: "ad", fields, rows: Rows::WholePeriod, campaign_ids: &[] };
    let convert = |ad: Insight| {
        Some(AdRanking {
            quality: Rating::from_name(&ad.quality_ranking),
            engagement_rate: Rating::from_name(&ad.engagement_rate_ranking),
            conversion_rate: Rating::from_name(&ad.conversion_rate_ranking),
            metrics: ad.metrics(),
            ad_name: ad.ad_name,
            campaign_id: Some(ad.campaign_id),
            campaign_name: ad.campaign_name,
        })
    };
    fetch.label(in_chunks(cursor.as_deref(), || report.read(&api, fetch.period, &convert).map(explained))?)
}

pub fn explained<Row>(mut page: Page<Row>) -> Page<Row> {
    page.notes.push(WHAT_COUNTS.to_owned());
    page
}
