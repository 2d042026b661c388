use mortise_ads::datasets::Metrics;
use mortise_ads::testing::{assert_row_order_is_irrelevant, money, random_metrics, spent};

use super::*;

fn channel(campaign: &str, channel: &str, metrics: Metrics) -> CampaignChannel {
    CampaignChannel { campaign_name: campaign.into(), channel: channel.into(), metrics }
}

fn group(name: &str, strength: &str, metrics: Metrics) -> AssetGroup {
    AssetGroup { asset_group_name: name.into(), campaign_name: "a".into(), ad_strength: Some(strength.into()), metrics }
}

#[test]
fn a_channel_that_fails_in_one_campaign_is_not_hidden_by_another() {
    let rows = [channel("a", "youtube", spent(75.0, 3.0)), channel("b", "youtube", spent(25.0, 0.0))];
    let report = analyse(rows, vec![]);
    let first = &report.rows[0];
    assert_eq!((&*first.of.campaign, first.cost_share), ("b", Some(0.25)));
    assert_eq!(first.findings, [Finding::SpendWithoutConversions]);
    assert!(report.summary.channels[0].findings.is_empty());
}

#[test]
fn asset_groups_are_the_same_money_and_poor_ones_come_first() {
    let groups = vec![group("strong", "good", spent(90.0, 2.0)), group("weak", "poor", spent(10.0, 1.0))];
    let report = analyse([channel("a", "mixed", spent(100.0, 3.0))], groups);
    assert_eq!(report.summary.totals.cost, money(100.0));
    assert_eq!(report.summary.asset_groups[0].findings, [Finding::PoorAdStrength]);
    assert!(report.notes[0].contains("mixed"));
}

#[test]
fn a_channel_that_spent_pennies_is_no_finding() {
    let report = analyse([channel("a", "search", spent(100.0, 5.0)), channel("a", "gmail", spent(0.4, 0.0))], vec![]);
    assert_eq!((&*report.rows[1].of.channel, report.rows[1].findings.len()), ("gmail", 0));
}

#[test]
fn no_campaign_is_an_empty_answer() {
    let report = analyse([], vec![]);
    assert!(report.rows.is_empty() && report.notes[0].starts_with("No Performance Max"));
}

#[test]
fn row_order_is_irrelevant() {
    assert_row_order_is_irrelevant(
        |random| {
            let (name, kind, metrics) =
                (random.u8(..20).to_string(), random.u8(..5).to_string(), random_metrics(random));
            (channel(&name, &kind, metrics), group(&name, &kind, metrics))
        },
        |rows| {
            let (channels, groups): (Vec<_>, _) = rows.into_iter().unzip();
            analyse(channels, groups)
        },
    );
}
