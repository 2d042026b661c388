use mortise_ads::datasets::Metrics;
use mortise_ads::testing::{assert_row_order_is_irrelevant, coverage, money, random_metrics, spent};

use super::*;

fn channel(campaign: &str, channel: &str, metrics: Metrics) -> CampaignChannel {
    CampaignChannel { campaign_name: campaign.into(), channel: channel.into(), metrics, campaign_id: None }
}

fn group(name: &str, strength: &str, metrics: Metrics) -> AssetGroup {
    AssetGroup {
        asset_group_name: name.into(),
        campaign_name: "a".into(),
        ad_strength: Some(strength.into()),
        metrics,
        ..AssetGroup::default()
    }
}

fn report(rows: impl IntoIterator<Item = CampaignChannel>, groups: Vec<AssetGroup>) -> Analysis<Summary, Row> {
    analyse(&coverage(30), rows.into_iter().collect(), groups)
}

#[test]
fn a_channel_that_fails_in_one_campaign_is_not_hidden_by_another() {
    let rows = [channel("a", "youtube", spent(75.0, 30.0)), channel("b", "youtube", spent(25.0, 0.0))];
    let report = report(rows, vec![]);
    let first = &report.rows[0];
    assert_eq!((&*first.of.campaign, first.cost_share), ("b", Some(0.25)));
    assert_eq!(first.findings, [Finding::SpendWithoutConversions]);
    assert!(report.summary.channels[0].findings.is_empty());
}

#[test]
fn asset_groups_are_the_same_money_and_poor_ones_come_first() {
    let groups = vec![group("strong", "good", spent(90.0, 2.0)), group("weak", "poor", spent(10.0, 1.0))];
    let report = report([channel("a", "mixed", spent(100.0, 3.0))], groups);
    assert_eq!(report.summary.totals.cost, money(100.0));
    assert_eq!(report.summary.asset_groups[0].findings, [Finding::PoorAdStrength]);
    assert!(report.notes[0].contains("mixed"));
}

#[test]
fn a_channel_without_conversions_is_judged_by_its_cost() {
    // A conversion costs 10 on Search.
    for (metrics, complete, expected) in [
        (spent(20.0, 0.0), true, (0, 0)),
        (spent(33.0, 0.0), true, (0, 1)),
        (spent(50.0, 0.0), true, (1, 0)),
        (spent(5000.0, 0.01), true, (1, 0)),
        (Metrics { conversions_unknown: true, ..spent(5000.0, 0.0) }, true, (0, 0)),
        (spent(5000.0, 0.0), false, (0, 0)),
    ] {
        let rows = vec![channel("a", "search", spent(1000.0, 100.0)), channel("a", "gmail", metrics)];
        let report = analyse(&Coverage { complete, ..coverage(30) }, rows, vec![]);
        let gmail = report.rows.iter().find(|row| row.of.channel == "gmail").unwrap();
        assert_eq!((gmail.findings.len(), gmail.watch.len()), expected, "{metrics:?}");
    }
}

#[test]
fn a_disapproved_asset_group_comes_first_though_it_spent_nothing() {
    let refused = AssetGroup { disapproved: true, ..group("refused", "good", Metrics::default()) };
    let report =
        report([channel("a", "search", spent(90.0, 9.0))], vec![group("fine", "good", spent(90.0, 9.0)), refused]);
    assert_eq!(report.summary.asset_groups[0].findings, [Finding::Disapproved]);
}

#[test]
fn no_campaign_is_an_empty_answer() {
    let report = report([], vec![]);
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
            report(channels, groups)
        },
    );
}
