//! Shows where Performance Max money went, by channel and by asset group.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use mortise_ads::datasets::{AssetGroup, CampaignChannel};
use mortise_ads::{Analysis, Figures, Money, Tally, top};
use schemars::JsonSchema;
use serde::Serialize;

const FLAGGED_AD_STRENGTH: &str = "poor";
const UNSPLIT_CHANNEL: &str = "mixed";

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    thresholds: Thresholds,
    totals: Figures,
    /// Each channel over all campaigns.
    channels: Vec<Slice<Channel>>,
    /// The same money as the channels, cut another way.
    asset_groups: Vec<Slice<Group>>,
    asset_groups_left_out: usize,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Thresholds {
    flagged_ad_strength: &'static str,
    /// The cost from which a part without conversions is flagged.
    no_conversions_from_cost: Money,
}

/// One channel of one campaign.
pub type Row = Slice<ChannelOfCampaign>;

/// A part of the spend. Those with findings come first, and then the dearest.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Slice<Of> {
    #[serde(flatten)]
    of: Of,
    /// Its fraction of the total cost.
    cost_share: Option<f64>,
    findings: Vec<Finding>,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct ChannelOfCampaign {
    campaign: String,
    channel: String,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
struct Channel {
    channel: String,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Group {
    asset_group: String,
    campaign: String,
    ad_strength: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Finding {
    SpendWithoutConversions,
    PoorAdStrength,
}

pub fn analyse(rows: impl IntoIterator<Item = CampaignChannel>, groups: Vec<AssetGroup>) -> Analysis<Summary, Row> {
    let mut by_campaign = BTreeMap::<_, Tally>::new();
    let mut by_channel = BTreeMap::<_, Tally>::new();
    for CampaignChannel { campaign_name: campaign, channel, metrics } in rows {
        *by_channel.entry(Channel { channel: channel.clone() }).or_default() += metrics;
        *by_campaign.entry(ChannelOfCampaign { campaign, channel }).or_default() += metrics;
    }
    let mut by_group = BTreeMap::<_, Tally>::new();
    for AssetGroup { campaign_name: campaign, asset_group_name: asset_group, ad_strength, metrics } in groups {
        *by_group.entry(Group { campaign, asset_group, ad_strength }).or_default() += metrics;
    }

    let all: Tally = by_channel.values().copied().sum();
    let unsplit = by_channel.keys().any(|of| of.channel == UNSPLIT_CHANNEL);
    let none = by_channel.is_empty();
    let poor =
        |group: &Group| (group.ad_strength.as_deref() == Some(FLAGGED_AD_STRENGTH)).then_some(Finding::PoorAdStrength);
    let (asset_groups, asset_groups_left_out) = top(slices(by_group, &all, poor));
    let (channels, _) = top(slices(by_channel, &all, |_| None));
    let thresholds =
        Thresholds { flagged_ad_strength: FLAGGED_AD_STRENGTH, no_conversions_from_cost: all.notable_cost() };
    let summary = Summary { thresholds, totals: all.figures(), channels, asset_groups, asset_groups_left_out };
    Analysis::new(summary, slices(by_campaign, &all, |_| None))
        .note_if(none, "No Performance Max campaign ran on these dates.")
        .note_if(unsplit, "The channel \"mixed\" is spend that the platform did not split.")
}

fn slices<Of>(
    tallies: BTreeMap<Of, Tally>,
    all: &Tally,
    other_finding: impl Fn(&Of) -> Option<Finding>,
) -> Vec<Slice<Of>> {
    let slice = |(of, tally): (Of, Tally)| {
        let barren = tally.spent_without_converting(all.notable_cost()).then_some(Finding::SpendWithoutConversions);
        let findings = barren.into_iter().chain(other_finding(&of)).collect();
        Slice { of, findings, cost_share: tally.cost_share(all), figures: tally.figures() }
    };
    let mut slices: Vec<_> = tallies.into_iter().map(slice).collect();
    slices.sort_by_key(|slice| Reverse((!slice.findings.is_empty(), slice.figures.cost)));
    slices
}

#[cfg(test)]
mod tests;
