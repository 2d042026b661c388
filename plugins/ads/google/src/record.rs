//! A row of any of our queries. Google leaves out whatever was not selected, is unset or is zero.

use mortise_ads::Date;
use mortise_ads::adapter::Number;
use mortise_ads::datasets;
use serde::Deserialize;

const VISIBILITY_STRATEGIES: [&str; 8] = [
    "TARGET_IMPRESSION_SHARE",
    "TARGET_OUTRANK_SHARE",
    "FIXED_SHARE_OF_VOICE",
    "FIXED_CPM",
    "MANUAL_CPM",
    "TARGET_CPM",
    "MANUAL_CPV",
    "TARGET_CPV",
];

macro_rules! resources {
    ($($name:ident { $($field:ident: $kind:ty),* $(,)? })*) => {$(
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name { $(pub $field: $kind),* }
    )*};
}

resources! {
    Record {
        customer: Option<Customer>,
        campaign: Campaign,
        campaign_budget: Budget,
        ad_group: Group,
        asset_group: AssetGroup,
        ad_group_criterion: Criterion,
        search_term_view: Option<Term>,
        campaign_search_term_view: Option<CampaignTerm>,
        change_event: ChangeEvent,
        currency_constant: Currency,
        segments: Segments,
        metrics: Metrics,
    }
    Campaign {
        id: String,
        name: String,
        status: String,
        primary_status: String,
        primary_status_reasons: Vec<String>,
        bidding_strategy_type: String,
        advertising_channel_type: String,
        end_date_time: Option<Date>,
    }
    Budget { id: String, amount_micros: Number, period: String }
    Group { name: String }
    AssetGroup { name: String, status: String, ad_strength: Option<String>, primary_status_reasons: Vec<String> }
    ChangeEvent {
        change_date_time: Option<Date>,
        change_resource_name: String,
        changed_fields: String,
        old_resource: ChangedResource,
        new_resource: ChangedResource,
    }
    ChangedResource { campaign: Campaign, campaign_budget: Budget }
    Currency { demand_gen_info: DemandGenInfo }
    DemandGenInfo { minimum_budget_per_day_micros: Number }
    Criterion { keyword: Keyword, quality_info: Quality }
    Keyword { text: String, match_type: Option<String> }
    Quality {
        quality_score: Option<u8>,
        creative_quality_score: String,
        post_click_quality_score: String,
        search_predicted_ctr: String,
    }
    Term { search_term: String, status: Option<String> }
    CampaignTerm { search_term: String }
    Segments {
        date: Option<Date>,
        ad_network_type: String,
        ad_using_product_data: bool,
        auction_insight_domain: Option<String>,
        search_term_targeting_status: Option<String>,
    }
    Metrics {
        impressions: Number,
        clicks: Number,
        cost_micros: Number,
        conversions: Number,
        conversions_value: Number,
        search_impression_share: Option<f64>,
        search_top_impression_share: Option<f64>,
        search_absolute_top_impression_share: Option<f64>,
        search_budget_lost_impression_share: Option<f64>,
        search_rank_lost_impression_share: Option<f64>,
        auction_insight_search_impression_share: Option<f64>,
        auction_insight_search_overlap_rate: Option<f64>,
        auction_insight_search_outranking_share: Option<f64>,
        auction_insight_search_position_above_rate: Option<f64>,
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Customer {
    pub descriptive_name: Option<String>,
    pub currency_code: String,
    pub time_zone: String,
    #[serde(default)]
    pub manager: bool,
    pub status: Option<String>,
}

impl Campaign {
    /// Switched on, and within its dates.
    pub fn is_active(&self) -> bool {
        self.status == "ENABLED" && !matches!(&*self.primary_status, "ENDED" | "PENDING")
    }

    /// Whether Google will not serve it, though it is switched on.
    pub fn is_blocked(&self) -> bool {
        matches!(&*self.primary_status, "NOT_ELIGIBLE" | "MISCONFIGURED")
    }

    /// Whether it bids to be seen, and not for customers.
    pub fn seeks_visibility(&self) -> bool {
        VISIBILITY_STRATEGIES.contains(&&*self.bidding_strategy_type)
    }

    pub fn has_reason(&self, reason: &str) -> bool {
        self.primary_status_reasons.iter().any(|given| given == reason)
    }
}

impl Metrics {
    pub fn delivery(&self) -> datasets::Metrics {
        datasets::Metrics {
            cost_micros: self.cost_micros.integer(),
            impressions: self.impressions.count(),
            clicks: self.clicks.count(),
            conversions: self.conversions.fractional(),
            conversions_unknown: false,
            conversion_value_micros: self.conversions_value.micros().or(Some(0)),
        }
    }
}
