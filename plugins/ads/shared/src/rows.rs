//! Each dataset's id, and what a report needs to know of any row: its campaign and its date.

use jiff::civil::Date;
use mortise_sdk::Dataset;
use serde::de::DeserializeOwned;

use crate::CampaignKey;
use crate::datasets::*;

/// How a dataset's rows depend on the dates of the query.
#[derive(Clone, Copy, PartialEq)]
pub enum Timing {
    /// Each row is one day, so the rows of a longer period can be cut down to a shorter one.
    Daily,
    /// Each row sums the whole period.
    Summed,
    /// The rows describe today, whatever the query.
    Current,
}

/// A row of one of the ad datasets.
pub trait AdRow: Dataset + DeserializeOwned {
    const TIMING: Timing;

    /// The id and the name of its campaign. Either is empty if the row lacks it.
    fn campaign(&self) -> (&str, &str);

    /// Its day, in a daily dataset.
    fn date(&self) -> Option<Date>;

    fn campaign_key(&self) -> CampaignKey {
        let (id, name) = self.campaign();
        CampaignKey { id: id.to_owned(), name: name.to_owned() }
    }
}

macro_rules! datasets {
    ($($kind:ty: $id:literal, $timing:ident, |$row:ident| $campaign:expr, $date:expr;)*) => {$(
        impl Dataset for $kind {
            const ID: &'static str = $id;
        }

        impl AdRow for $kind {
            const TIMING: Timing = Timing::$timing;

            fn campaign(&self) -> (&str, &str) {
                let $row = self;
                $campaign
            }

            #[allow(unused_variables)]
            fn date(&self) -> Option<Date> {
                let $row = self;
                $date
            }
        }
    )*};
}

datasets! {
    CampaignDay: "ads/campaign-days@1", Daily, |row| (&row.campaign_id, &row.campaign_name), Some(row.date);
    SeparateSpend: "ads/separate-spend@1", Daily, |row| (&row.campaign_id, &row.campaign_name), Some(row.date);
    CampaignChange: "ads/campaign-changes@1", Daily, |row| (&row.campaign_id, &row.campaign_name), Some(row.date);
    Campaign: "ads/campaigns@1", Current, |row| (&row.campaign_id, &row.campaign_name), None;
    Budget: "ads/budgets@1", Summed,
        |row| (or_empty(&row.campaign_id), row.campaign_name.as_ref().unwrap_or(&row.name)), None;
    SearchTerm: "ads/search-terms@1", Summed, |row| (or_empty(&row.campaign_id), &row.campaign_name), None;
    KeywordScore: "ads/keyword-scores@1", Summed, |row| (or_empty(&row.campaign_id), &row.campaign_name), None;
    AdRanking: "ads/ad-rankings@1", Summed, |row| (or_empty(&row.campaign_id), &row.campaign_name), None;
    ImpressionShare: "ads/impression-shares@1", Summed, |row| (&row.campaign_id, &row.campaign_name), None;
    Competitor: "ads/competitors@1", Summed, |row| (&row.campaign_id, ""), None;
    CampaignChannel: "ads/campaign-channels@1", Summed, |row| (or_empty(&row.campaign_id), &row.campaign_name), None;
    AssetGroup: "ads/asset-groups@1", Summed, |row| (or_empty(&row.campaign_id), &row.campaign_name), None;
}

fn or_empty(id: &Option<String>) -> &str {
    id.as_deref().unwrap_or_default()
}
