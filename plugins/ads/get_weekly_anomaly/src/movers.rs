//! Explains one day's spend: the campaigns that spent more or less than usual, and what was changed in them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use mortise_ads::datasets::{CampaignChange, ChangeKind};
use mortise_ads::{Date, Money, Period};
use schemars::JsonSchema;
use serde::Serialize;

use crate::series::SelectedCampaign;

/// A day is compared with the same weekday, so any change since the last of those may explain it.
const CHANGE_DAYS: u16 = 8;
/// How many of a campaign's changes are given, the latest first.
const MAX_CHANGES: usize = 5;

/// The day that a caller asks about, with the changes that the platform has for [`changes_period`].
pub struct AskedDay {
    pub date: Date,
    pub changes: Vec<CampaignChange>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Mover {
    pub campaign: String,
    /// Against `expectedCost`.
    pub difference: Money,
    pub cost: Money,
    /// The median of the same weekday in the weeks before. In an account's first week, the cost of the day before.
    expected_cost: Money,
    cost_day_before: Money,
    /// On that day and in the week before it, the latest first.
    pub changes: Vec<Change>,
    campaign_id: String,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    #[schemars(with = "String")]
    pub date: Date,
    pub kind: ChangeKind,
    /// The ad set that was changed, if it was not the campaign itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    part: Option<String>,
    /// An amount for a budget, and the platform's word for a status.
    from: Option<Setting>,
    to: Option<Setting>,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
enum Setting {
    Amount(Money),
    Status(String),
}

/// The days whose changes may explain this one.
pub fn changes_period(date: Date) -> Period {
    Period::ending(date, CHANGE_DAYS)
}

/// The campaigns that moved or were changed, on the day that follows `history`. The largest move comes first.
pub fn movers(campaigns: &[SelectedCampaign], history: Range<usize>, day: &AskedDay) -> Vec<Mover> {
    let mut changes = BTreeMap::<&str, Vec<Change>>::new();
    day.changes.iter().for_each(|change| changes.entry(&change.campaign_id).or_default().push(change.into()));
    let mover = |campaign: &SelectedCampaign| {
        let mut changes = changes.remove(campaign.id).unwrap_or_default();
        let ended = campaign.ends_on.filter(|end| changes_period(day.date).contains(*end));
        let to = Some(Setting::Status("ended".to_owned()));
        changes.extend(ended.map(|date| Change { date, kind: ChangeKind::Status, part: None, from: None, to }));
        changes.sort_by_key(|change| Reverse(change.date));
        changes.truncate(MAX_CHANGES);
        let (cost, expected_cost) = (campaign.days.cost(history.end), campaign.days.usual_cost(history.clone()));
        Mover {
            campaign: campaign.days.name.clone(),
            difference: cost - expected_cost,
            cost,
            expected_cost,
            cost_day_before: campaign.days.cost(history.end - 1),
            changes,
            campaign_id: campaign.id.to_owned(),
        }
    };
    let mut movers = Vec::from_iter(campaigns.iter().map(mover));
    movers.retain(|mover| mover.difference != Money::ZERO || !mover.changes.is_empty());
    movers.sort_by_key(|mover| Reverse(mover.difference.max(Money::ZERO - mover.difference)));
    movers
}

impl From<&CampaignChange> for Change {
    fn from(change: &CampaignChange) -> Self {
        let setting = |micros: Option<i64>, status: &Option<String>| {
            micros.map(|micros| Setting::Amount(Money::from_micros(micros))).or(status.clone().map(Setting::Status))
        };
        Self {
            date: change.date,
            kind: change.kind,
            part: change.part.clone(),
            from: setting(change.old_micros, &change.old_status),
            to: setting(change.new_micros, &change.new_status),
        }
    }
}
