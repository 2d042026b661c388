//! The platform-neutral rows that adapters supply and reports read. `docs/ad-datasets.md` is their manual.

use std::collections::BTreeMap;

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a report asks of any dataset.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Query {
    /// How many whole days, in the account's time zone.
    pub days: u16,
    /// The last of those days; yesterday if left out. An adapter that obeys it gives `start` in its `meta`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub end: Option<Date>,
}

/// What every page says about its rows.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Meta {
    /// The account's ISO 4217 currency code.
    pub currency: String,
    /// The account's IANA time zone.
    pub time_zone: String,
    /// The first day that the rows cover.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub start: Option<Date>,
    /// The last day that the rows cover.
    #[schemars(with = "String")]
    pub end: Date,
    /// The account's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account_name: Option<String>,
    /// The account's next midnight, when the dates of a cached report go stale.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub valid_until: Option<String>,
    /// The groups that the connection names, each with the parts of names, or the ids, that put a campaign in it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub campaign_groups: BTreeMap<String, Vec<String>>,
}

/// What something cost and brought.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Metrics {
    /// Spend, in millionths of the account's currency.
    pub cost_micros: i64,
    pub impressions: u64,
    pub clicks: u64,
    /// May be fractional.
    pub conversions: f64,
    /// Whether the platform does not say how many conversions there were. `conversions` is then 0, and means nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub conversions_unknown: bool,
    /// Revenue, in millionths of the account's currency. Left out where the platform does not know it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversion_value_micros: Option<i64>,
}

/// One campaign on one day. Paused and deleted campaigns count; a day without delivery needs no row.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CampaignDay {
    /// The day in the account's time zone, as YYYY-MM-DD.
    #[schemars(with = "String", pattern(r"^\d{4}-\d{2}-\d{2}$"))]
    pub date: Date,
    pub campaign_id: String,
    pub campaign_name: String,
    /// Any label for what its conversions are, if the platform says so day by day. It overrides the campaign's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub goal: Option<String>,
    /// Whether it aimed at something that `conversions` does not count. It overrides the campaign's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other_goal: Option<bool>,
    pub metrics: Metrics,
}

/// A day of a campaign whose results cannot be compared with conversions, and which is in no other dataset.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SeparateSpend {
    /// The day in the account's time zone, as YYYY-MM-DD.
    #[schemars(with = "String", pattern(r"^\d{4}-\d{2}-\d{2}$"))]
    pub date: Date,
    pub campaign_id: String,
    pub campaign_name: String,
    /// The platform's name for such campaigns, such as GMV Max.
    pub kind: String,
    pub cost_micros: i64,
    /// Orders and their revenue, which may include sales that no ad brought.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub orders: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revenue_micros: Option<i64>,
}

/// A campaign's state today.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Campaign {
    pub campaign_id: String,
    pub campaign_name: String,
    /// Whether it is switched on and within its schedule.
    pub active: bool,
    /// Whether the platform says that it cannot deliver.
    #[serde(default)]
    pub blocked: bool,
    #[serde(default)]
    pub ads_disapproved: bool,
    #[serde(default)]
    pub limited_by_budget: bool,
    /// Whether it aims at something that `conversions` does not count, such as reach.
    #[serde(default)]
    pub other_goal: bool,
    /// Any label for what its conversions are. Campaigns are compared with those of the same goal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub goal: Option<String>,
    /// The day on which its schedule ends or ended, if it has an end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub ends_on: Option<Date>,
}

/// A change that somebody made to a campaign's status or budget. Whatever the platform does not tell is left out.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CampaignChange {
    /// The day in the account's time zone, as YYYY-MM-DD.
    #[schemars(with = "String", pattern(r"^\d{4}-\d{2}-\d{2}$"))]
    pub date: Date,
    pub campaign_id: String,
    #[serde(default)]
    pub campaign_name: String,
    pub kind: ChangeKind,
    /// The name of the ad set that was changed, if it was not the campaign itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<String>,
    /// Any labels, such as enabled and paused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_status: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_status: Option<String>,
    /// The budget's amounts, in millionths of the account's currency.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_micros: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_micros: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    #[default]
    Status,
    Budget,
}

/// A running budget and what it bought. Rows with one `budgetId` are the campaigns that share that budget.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Budget {
    pub budget_id: String,
    /// The campaign or ad set that spends it.
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub campaign_id: Option<String>,
    /// The campaign's own name, where `name` is an ad set's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub campaign_name: Option<String>,
    /// The amount per day, in millionths of the account's currency. Left out for a lifetime budget.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub daily_micros: Option<i64>,
    /// The least amount per day that the platform accepts for this budget.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_daily_micros: Option<i64>,
    /// How much more a day the campaign's ad sets may spend together, if the campaign caps them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub campaign_headroom_micros: Option<i64>,
    /// The day on which the amount last changed. It may be left out if that was before the query's last seven days.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub changed_on: Option<Date>,
    /// Whether the adapter looked for changes, so that no `changedOn` means that there was none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub changes_known: bool,
    /// Any label. Money moves only between budgets with the same goal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub goal: Option<String>,
    /// Whether the platform's bidding is still learning.
    #[serde(default)]
    pub learning: bool,
    /// Impressions won, as a fraction of those it was eligible for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub impression_share: Option<f64>,
    /// The fraction of eligible impressions lost for lack of budget.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lost_to_budget: Option<f64>,
    pub metrics: Metrics,
}

/// What people searched for, in one campaign or ad group. A term may have many rows.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SearchTerm {
    pub term: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub campaign_id: Option<String>,
    pub campaign_name: String,
    /// Whether a negative keyword already blocks it here.
    #[serde(default)]
    pub excluded: bool,
    /// Whether it is also one of the keywords here.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_keyword: bool,
    /// Whether its campaign has been deleted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub campaign_removed: bool,
    pub metrics: Metrics,
}

/// How a platform rates one part of a keyword or an ad against its rivals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Rating {
    BelowAverage,
    Average,
    AboveAverage,
}

impl Rating {
    /// Reads a name such as `AVERAGE` or `BELOW_AVERAGE_20`. Any other means unrated.
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "ABOVE_AVERAGE" => Some(Self::AboveAverage),
            "AVERAGE" => Some(Self::Average),
            _ => name.starts_with("BELOW_AVERAGE").then_some(Self::BelowAverage),
        }
    }
}

/// A running keyword and its quality score. Whatever the platform has not rated is left out.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KeywordScore {
    pub keyword: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub campaign_id: Option<String>,
    pub campaign_name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ad_group_name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub match_type: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 10))]
    pub score: Option<u8>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ad_relevance: Option<Rating>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub landing_page: Option<Rating>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected_ctr: Option<Rating>,
    pub metrics: Metrics,
}

/// An ad's rankings, on a platform that has no numeric score. Whatever it has not ranked is left out.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AdRanking {
    pub ad_name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub campaign_id: Option<String>,
    pub campaign_name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quality: Option<Rating>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub engagement_rate: Option<Rating>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversion_rate: Option<Rating>,
    pub metrics: Metrics,
}

/// A campaign's standing in its auctions, as fractions. Exactly 0.0999 means "under 10%" and 0.9001 "over 90%".
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImpressionShare {
    pub campaign_id: String,
    pub campaign_name: String,
    pub impression_share: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lost_to_budget: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lost_to_rank: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub top_share: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub absolute_top_share: Option<f64>,
    /// Whether it bids to be seen, and not for conversions.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub other_goal: bool,
    pub metrics: Metrics,
}

/// A rival in one campaign's auctions, with its rates as fractions.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Competitor {
    pub campaign_id: String,
    pub domain: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub impression_share: Option<f64>,
    /// How often its ad showed when yours did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overlap_rate: Option<f64>,
    /// How often its ad stood higher when both showed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub position_above_rate: Option<f64>,
    /// How often yours stood higher, or showed when its ad did not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outranking_share: Option<f64>,
}

/// One channel of a campaign that the platform spreads over channels by itself, such as Performance Max.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CampaignChannel {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub campaign_id: Option<String>,
    pub campaign_name: String,
    /// Any label, such as search or youtube. `mixed` is spend that the platform does not split.
    pub channel: String,
    pub metrics: Metrics,
}

/// One asset group of such a campaign: the same money as its channels, cut another way.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AssetGroup {
    pub asset_group_name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub campaign_id: Option<String>,
    pub campaign_name: String,
    /// Any label. `poor` is flagged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ad_strength: Option<String>,
    /// Whether it is switched on, but the platform refuses to show it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub disapproved: bool,
    /// Whether a policy restricts where it shows.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub limited_by_policy: bool,
    pub metrics: Metrics,
}
