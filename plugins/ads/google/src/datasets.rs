//! Each dataset as its GAQL, and the row that a record becomes.

use mortise_ads::Period;
use mortise_ads::adapter::map_rows;
use mortise_ads::datasets::*;
use mortise_sdk::{Page, Result};

use crate::api::Api;
use crate::record::Record;

/// What `{METRICS}` stands for in a query. `{DATES}` stands for the period.
const METRICS: &str =
    "metrics.impressions, metrics.clicks, metrics.cost_micros, metrics.conversions, metrics.conversions_value";

/// Has no status filter, since paused and removed campaigns spent money too.
pub fn campaign_days(query: Query, cursor: Option<String>) -> Result<Page<CampaignDay>> {
    let gaql = "SELECT campaign.id, campaign.name, segments.date, {METRICS} FROM campaign WHERE {DATES}";
    search(query, cursor, &[gaql], |Record { campaign, segments, metrics, .. }| {
        Some(CampaignDay {
            date: segments.date?,
            campaign_id: campaign.id,
            campaign_name: campaign.name,
            metrics: metrics.delivery(),
            ..CampaignDay::default()
        })
    })
}

pub fn campaigns(query: Query, cursor: Option<String>) -> Result<Page<Campaign>> {
    let gaql = "SELECT campaign.id, campaign.name, campaign.status, campaign.primary_status, \
                campaign.primary_status_reasons, campaign.bidding_strategy_type, campaign.end_date_time FROM campaign";
    search(query, cursor, &[gaql], |Record { campaign, .. }| {
        Some(Campaign {
            active: campaign.is_active(),
            blocked: campaign.is_blocked(),
            ads_disapproved: campaign.has_reason("HAS_ADS_DISAPPROVED")
                || campaign.has_reason("HAS_ASSET_GROUPS_DISAPPROVED"),
            limited_by_budget: campaign.has_reason("BUDGET_CONSTRAINED"),
            other_goal: campaign.seeks_visibility(),
            goal: None,
            ends_on: campaign.end_date_time,
            campaign_id: campaign.id,
            campaign_name: campaign.name,
        })
    })
}

/// The first resource lacks Performance Max. The second has every kind, so it is filtered or terms would count twice.
pub fn search_terms(query: Query, cursor: Option<String>) -> Result<Page<SearchTerm>> {
    let gaql = [
        "SELECT search_term_view.search_term, search_term_view.status, campaign.id, campaign.name, campaign.status, \
         {METRICS} FROM search_term_view WHERE {DATES} AND metrics.cost_micros > 0 ORDER BY metrics.cost_micros DESC",
        "SELECT campaign_search_term_view.search_term, segments.search_term_targeting_status, campaign.id, \
         campaign.name, campaign.status, campaign.advertising_channel_type, {METRICS} FROM campaign_search_term_view \
         WHERE {DATES} AND campaign.advertising_channel_type = 'PERFORMANCE_MAX' AND metrics.cost_micros > 0",
    ];
    let mut page = search(query, cursor, &gaql, |record| {
        let (term, status) = match record.search_term_view {
            Some(view) => (view.search_term, view.status),
            None => (record.campaign_search_term_view?.search_term, record.segments.search_term_targeting_status),
        };
        Some(SearchTerm {
            term,
            campaign_id: Some(record.campaign.id),
            is_keyword: status.as_deref() == Some("ADDED"),
            campaign_removed: record.campaign.status == "REMOVED",
            campaign_name: record.campaign.name,
            excluded: matches!(status.as_deref(), Some("EXCLUDED" | "ADDED_EXCLUDED")),
            metrics: record.metrics.delivery(),
        })
    })?;
    page.notes.push("Google hides rare search terms, so these totals fall short of the campaigns' own.".into());
    Ok(page)
}

pub fn keyword_scores(query: Query, cursor: Option<String>) -> Result<Page<KeywordScore>> {
    let gaql = "SELECT campaign.id, campaign.name, campaign.status, ad_group.name, ad_group.status, \
                ad_group_criterion.status, \
                ad_group_criterion.negative, ad_group_criterion.keyword.text, ad_group_criterion.keyword.match_type, \
                ad_group_criterion.quality_info.quality_score, ad_group_criterion.quality_info.creative_quality_score, \
                ad_group_criterion.quality_info.post_click_quality_score, \
                ad_group_criterion.quality_info.search_predicted_ctr, {METRICS} FROM keyword_view \
                WHERE {DATES} AND campaign.status = 'ENABLED' AND ad_group.status = 'ENABLED' \
                AND ad_group_criterion.status = 'ENABLED' AND ad_group_criterion.negative = FALSE";
    search(query, cursor, &[gaql], |Record { campaign, ad_group, ad_group_criterion: criterion, metrics, .. }| {
        let (keyword, quality) = (criterion.keyword, criterion.quality_info);
        Some(KeywordScore {
            keyword: keyword.text,
            campaign_id: Some(campaign.id),
            campaign_name: campaign.name,
            ad_group_name: Some(ad_group.name),
            match_type: keyword.match_type.map(|kind| kind.to_ascii_lowercase()),
            score: quality.quality_score.filter(|&score| score > 0),
            ad_relevance: Rating::from_name(&quality.creative_quality_score),
            landing_page: Rating::from_name(&quality.post_click_quality_score),
            expected_ctr: Rating::from_name(&quality.search_predicted_ctr),
            metrics: metrics.delivery(),
        })
    })
}

pub fn impression_shares(query: Query, cursor: Option<String>) -> Result<Page<ImpressionShare>> {
    let gaql = "SELECT campaign.id, campaign.name, campaign.advertising_channel_type, \
                campaign.bidding_strategy_type, metrics.search_impression_share, \
                metrics.search_top_impression_share, metrics.search_absolute_top_impression_share, \
                metrics.search_budget_lost_impression_share, metrics.search_rank_lost_impression_share, {METRICS} \
                FROM campaign WHERE {DATES} AND campaign.advertising_channel_type IN ('SEARCH', 'SHOPPING')";
    search(query, cursor, &[gaql], |Record { campaign, metrics, .. }| {
        Some(ImpressionShare {
            other_goal: campaign.seeks_visibility(),
            campaign_id: campaign.id,
            campaign_name: campaign.name,
            impression_share: metrics.search_impression_share?,
            lost_to_budget: metrics.search_budget_lost_impression_share,
            lost_to_rank: metrics.search_rank_lost_impression_share,
            top_share: metrics.search_top_impression_share,
            absolute_top_share: metrics.search_absolute_top_impression_share,
            metrics: metrics.delivery(),
        })
    })
}

pub fn competitors(query: Query, cursor: Option<String>) -> Result<Page<Competitor>> {
    let gaql = "SELECT campaign.id, segments.auction_insight_domain, metrics.auction_insight_search_impression_share, \
                metrics.auction_insight_search_overlap_rate, metrics.auction_insight_search_outranking_share, \
                metrics.auction_insight_search_position_above_rate FROM campaign WHERE {DATES}";
    search(query, cursor, &[gaql], |Record { campaign, segments, metrics, .. }| {
        Some(Competitor {
            campaign_id: campaign.id,
            domain: segments.auction_insight_domain?,
            impression_share: metrics.auction_insight_search_impression_share,
            overlap_rate: metrics.auction_insight_search_overlap_rate,
            position_above_rate: metrics.auction_insight_search_position_above_rate,
            outranking_share: metrics.auction_insight_search_outranking_share,
        })
    })
}

pub fn campaign_channels(query: Query, cursor: Option<String>) -> Result<Page<CampaignChannel>> {
    let gaql = "SELECT campaign.id, campaign.name, campaign.advertising_channel_type, segments.ad_network_type, \
                segments.ad_using_product_data, {METRICS} FROM campaign \
                WHERE {DATES} AND campaign.advertising_channel_type = 'PERFORMANCE_MAX'";
    search(query, cursor, &[gaql], |Record { campaign, segments, metrics, .. }| {
        let channel = match &*segments.ad_network_type {
            // Google has no network for Shopping: it is the ads on Search that come from the product feed.
            "SEARCH" if segments.ad_using_product_data => "shopping".to_owned(),
            "CONTENT" => "display".to_owned(),
            network => network.to_ascii_lowercase(),
        };
        Some(CampaignChannel {
            campaign_id: Some(campaign.id),
            campaign_name: campaign.name,
            channel,
            metrics: metrics.delivery(),
        })
    })
}

pub fn asset_groups(query: Query, cursor: Option<String>) -> Result<Page<AssetGroup>> {
    let gaql = "SELECT campaign.id, campaign.name, campaign.status, campaign.primary_status, \
                campaign.advertising_channel_type, asset_group.name, asset_group.status, asset_group.ad_strength, \
                asset_group.primary_status_reasons, {METRICS} FROM asset_group \
                WHERE {DATES} AND campaign.advertising_channel_type = 'PERFORMANCE_MAX'";
    search(query, cursor, &[gaql], |Record { campaign, asset_group, metrics, .. }| {
        let is_on = campaign.is_active() && asset_group.status == "ENABLED";
        let has_reason = |reason: &str| is_on && asset_group.primary_status_reasons.iter().any(|given| given == reason);
        let (disapproved, limited_by_policy) =
            (has_reason("ASSET_GROUP_DISAPPROVED"), has_reason("ASSET_GROUP_LIMITED"));
        // Google also lists the groups that have long been removed. A disapproved one has no impressions either.
        let delivered = metrics.impressions.count() > 0 || metrics.conversions.fractional() > 0.0;
        (delivered || disapproved || limited_by_policy).then(|| AssetGroup {
            asset_group_name: asset_group.name,
            campaign_id: Some(campaign.id),
            campaign_name: campaign.name,
            ad_strength: asset_group.ad_strength.map(|strength| strength.to_ascii_lowercase()),
            disapproved,
            limited_by_policy,
            metrics: metrics.delivery(),
        })
    })
}

fn search<Row>(
    query: Query,
    cursor: Option<String>,
    statements: &[&str],
    convert: fn(Record) -> Option<Row>,
) -> Result<Page<Row>> {
    let (api, fetch) = Api::open(query)?;
    fetch.page(cursor, statements, |gaql, page_token| {
        Ok(map_rows(api.search(&filled_in(gaql, fetch.period), page_token)?, convert))
    })
}

/// The query with its placeholders replaced. Only dates go in: nothing that a caller types ever reaches GAQL.
pub fn filled_in(gaql: &str, period: Period) -> String {
    // DURING has no LAST_90_DAYS, and explicit dates are the ones that the result states.
    let dates = format!("segments.date BETWEEN '{}' AND '{}'", period.start, period.end);
    gaql.replace("{METRICS}", METRICS).replace("{DATES}", &dates)
}
