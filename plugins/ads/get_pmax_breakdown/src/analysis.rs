//! Shows where Performance Max money went, by channel and by asset group.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use mortise_ads::datasets::{AssetGroup, CampaignChannel};
use mortise_ads::evidence::{Evidence, Expected, Sample, WATCH_AT_CPAS};
use mortise_ads::{AdRow, Analysis, CampaignKey, Coverage, Figures, Money, Tally};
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
    // Paging cuts the list, and sets this.
    asset_groups_left_out: usize,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Thresholds {
    flagged_ad_strength: &'static str,
    /// About the cost from which a part of an average campaign is worth watching if it has no conversions.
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
    /// Problems that the platform states, or that chance does not explain.
    findings: Vec<Finding>,
    /// Signs of problems that may still be chance.
    watch: Vec<Finding>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Finding {
    SpendWithoutConversions,
    Disapproved,
    LimitedByPolicy,
    PoorAdStrength,
}

/// A slice while it is being summed.
#[derive(Default)]
struct Part {
    tally: Tally,
    /// What the platform itself says is wrong with it.
    stated: BTreeSet<Finding>,
}

/// Parts by their campaign, which is `None` for a sum over campaigns, and by what they are.
type Parts<Of> = BTreeMap<(Option<CampaignKey>, Of), Part>;

/// What a part without conversions is judged against.
struct Yardsticks<'a> {
    coverage: &'a Coverage,
    campaigns: BTreeMap<CampaignKey, Tally>,
    /// Every Performance Max campaign, whether or not it was asked about.
    account: Tally,
    /// How many parts the account has, each of which could lack conversions by chance.
    tested: usize,
}

pub fn analyse(coverage: &Coverage, rows: Vec<CampaignChannel>, groups: Vec<AssetGroup>) -> Analysis<Summary, Row> {
    let yardsticks = Yardsticks::new(coverage, &rows, groups.len());
    let (mut by_campaign, mut by_channel, mut by_group) = (Parts::new(), Parts::new(), Parts::new());
    for row in rows.into_iter().filter(|row| coverage.selection.has(row.campaign())) {
        let (key, CampaignChannel { campaign_name: campaign, channel, metrics, .. }) = (row.campaign_key(), row);
        by_channel.entry((None, Channel { channel: channel.clone() })).or_default().tally += metrics;
        by_campaign.entry((Some(key), ChannelOfCampaign { campaign, channel })).or_default().tally += metrics;
    }
    for row in groups.into_iter().filter(|row| coverage.selection.has(row.campaign())) {
        let stated = [
            (row.disapproved, Finding::Disapproved),
            (row.limited_by_policy, Finding::LimitedByPolicy),
            (row.ad_strength.as_deref() == Some(FLAGGED_AD_STRENGTH), Finding::PoorAdStrength),
        ];
        let key = row.campaign_key();
        let of = Group { asset_group: row.asset_group_name, campaign: row.campaign_name, ad_strength: row.ad_strength };
        let part = by_group.entry((Some(key), of)).or_default();
        part.tally += row.metrics;
        part.stated.extend(stated.into_iter().filter_map(|(applies, finding)| applies.then_some(finding)));
    }

    let all: Tally = by_channel.values().map(|part| part.tally).sum();
    let unsplit = by_channel.keys().any(|(_, of)| of.channel == UNSPLIT_CHANNEL);
    let none = by_channel.is_empty() && coverage.complete;
    let (asset_groups, channels) = (yardsticks.slices(by_group, &all), yardsticks.slices(by_channel, &all));
    let thresholds = Thresholds {
        flagged_ad_strength: FLAGGED_AD_STRENGTH,
        no_conversions_from_cost: Money::estimate(yardsticks.account.cpa().unwrap_or(0.0) * WATCH_AT_CPAS),
    };
    let summary = Summary { thresholds, totals: all.figures(), channels, asset_groups, asset_groups_left_out: 0 };
    Analysis::new(coverage.window, summary, yardsticks.slices(by_campaign, &all))
        .note_if(none, "No Performance Max campaign ran on these dates.")
        .note_if(unsplit, "The channel \"mixed\" is spend that the platform did not split.")
}

impl<'a> Yardsticks<'a> {
    fn new(coverage: &'a Coverage, rows: &[CampaignChannel], asset_groups: usize) -> Self {
        let mut campaigns = BTreeMap::<_, Tally>::new();
        rows.iter().for_each(|row| *campaigns.entry(row.campaign_key()).or_default() += row.metrics);
        let channels = BTreeSet::from_iter(rows.iter().map(|row| (row.campaign(), &row.channel))).len();
        Self { coverage, account: campaigns.values().copied().sum(), campaigns, tested: channels + asset_groups }
    }

    fn slices<Of>(&self, parts: Parts<Of>, all: &Tally) -> Vec<Slice<Of>> {
        let slice = |((campaign, of), Part { tally, stated }): ((Option<CampaignKey>, Of), Part)| {
            let evidence = self.no_conversions(campaign.as_ref(), &tally);
            let barren = |sure| (evidence == Some(sure)).then_some(Finding::SpendWithoutConversions).into_iter();
            let (findings, watch) =
                (barren(Evidence::Clear).chain(stated).collect(), barren(Evidence::Watch).collect());
            Slice { of, findings, watch, cost_share: tally.cost_share(all), figures: tally.figures() }
        };
        let mut slices: Vec<_> = parts.into_iter().map(slice).collect();
        slices.sort_by_key(|slice| Reverse((!slice.findings.is_empty(), !slice.watch.is_empty(), slice.figures.cost)));
        slices
    }

    /// Judges a part by the rest of its campaign, or else by the other campaigns.
    fn no_conversions(&self, campaign: Option<&CampaignKey>, part: &Tally) -> Option<Evidence> {
        let mut wholes = campaign.and_then(|key| self.campaigns.get(key)).into_iter().chain([&self.account]);
        let expected = wholes
            .find_map(|whole| Expected::at_rate_of(Sample::by_cost(&whole.without(part)), part.known_cost().units()))
            .unwrap_or_else(|| Expected::from_clicks(part.known_clicks()));
        Evidence::of_no_conversions(expected, part.conversions(), self.tested)
            .filter(|_| self.coverage.complete && !part.pays_for_itself())
    }
}

#[cfg(test)]
mod tests;
