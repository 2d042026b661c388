use mortise_ads::CampaignGroups;
use mortise_ads::datasets::Metrics;
use mortise_ads::testing::{assert_row_order_is_irrelevant, coverage, money, random_metrics, spent};

use super::*;

fn campaign(id: &str, impressions: u64, [won, budget, rank]: [f64; 3]) -> ImpressionShare {
    ImpressionShare {
        campaign_id: id.into(),
        impression_share: won,
        lost_to_budget: Some(budget),
        lost_to_rank: Some(rank),
        metrics: Metrics { impressions, ..spent(100.0, 20.0) },
        ..ImpressionShare::default()
    }
}

fn report(campaigns: impl IntoIterator<Item = ImpressionShare>, rivals: Vec<Competitor>) -> Analysis<Summary, Row> {
    analyse(&coverage(30), campaigns, rivals)
}

fn rival(campaign: &str, domain: &str, overlap: f64) -> Competitor {
    let (campaign_id, domain) = (campaign.into(), domain.into());
    Competitor { campaign_id, domain, overlap_rate: Some(overlap), ..Competitor::default() }
}

fn two_campaigns() -> [ImpressionShare; 2] {
    // Eligible for 1,000 and 4,000 impressions.
    [campaign("a", 800, [0.8, 0.15, 0.05]), campaign("b", 800, [0.2, 0.1, 0.7])]
}

#[test]
fn the_account_share_is_won_over_eligible_and_no_plain_mean() {
    let totals = report(two_campaigns(), vec![]).summary.totals;
    assert_eq!([totals.impression_share, totals.lost_to_budget, totals.lost_to_rank], [0.32, 0.11, 0.57].map(Some));
    assert!(!totals.approximate);
}

#[test]
fn advice_follows_the_larger_loss() {
    let campaigns = two_campaigns().into_iter().chain([campaign("c", 800, [0.8, 0.1, 0.1])]);
    let rows: Vec<_> = report(campaigns, vec![]).rows.iter().map(|row| (row.advice, row.missed_spend)).collect();
    let expected = [(Some(Advice::ImproveBidsOrQuality), 400.0), (Some(Advice::RaiseBudget), 25.0), (None, 25.0)];
    assert_eq!(rows, expected.map(|(advice, missed)| (advice, money(missed))));
}

#[test]
fn more_budget_is_advised_only_for_a_campaign_that_converts_well() {
    let held_back = |metrics| ImpressionShare { metrics, ..campaign("it", 0, [0.5, 0.45, 0.05]) };
    let advice = |coverage: Coverage, it| {
        let peer = ImpressionShare { metrics: spent(10_000.0, 1000.0), ..campaign("peer", 0, [0.9, 0.0, 0.1]) };
        analyse(&coverage, [it, peer], vec![]).rows.iter().find_map(|row| row.advice).unwrap()
    };
    for (it, expected) in [
        (held_back(spent(1000.0, 100.0)), Advice::RaiseBudget),
        (held_back(spent(1000.0, 40.0)), Advice::ImproveConversionsFirst),
        (held_back(spent(1000.0, 0.0)), Advice::ImproveConversionsFirst),
        (held_back(spent(200.0, 16.0)), Advice::WaitForData),
        (held_back(spent(15.0, 0.0)), Advice::WaitForData),
        (held_back(spent(10.0, 3.0)), Advice::WaitForData),
        (held_back(Metrics { conversions_unknown: true, ..spent(1000.0, 0.0) }), Advice::WaitForData),
        (ImpressionShare { other_goal: true, ..held_back(spent(1000.0, 0.0)) }, Advice::RaiseBudget),
    ] {
        assert_eq!(advice(coverage(30), it.clone()), expected, "{:?}", it.metrics);
    }
    let groups = CampaignGroups::new([("brand".into(), vec!["peer".into()])].into());
    let alone = || Coverage { groups: groups.clone(), ..coverage(30) };
    assert_eq!(advice(alone(), held_back(spent(1000.0, 40.0))), Advice::RaiseBudget);
    let unprofitable = Metrics { conversion_value_micros: Some(40_000_000), ..spent(1000.0, 40.0) };
    assert_eq!(advice(alone(), held_back(unprofitable)), Advice::WaitForData);
    let partial = Coverage { complete: false, ..coverage(30) };
    assert_eq!(advice(partial, held_back(spent(1000.0, 100.0))), Advice::WaitForData);
}

#[test]
fn clamped_shares_show_as_bounds_and_mark_what_follows_from_them() {
    let report = report([campaign("a", 10, [0.0999, 0.0, 0.9001])], vec![]);
    let row = &report.rows[0];
    assert_eq!((row.impression_share, row.lost_to_rank), (Share::Clamped("<10%"), Some(Share::Clamped(">90%"))));
    assert!(row.approximate && report.summary.totals.approximate);
}

#[test]
fn rivals_are_weighted_and_ranked_by_how_often_they_are_met() {
    let rivals =
        vec![rival("a", "rare.example", 0.9), rival("a", "near.example", 1.0), rival("b", "near.example", 0.5)];
    let rivals = report(two_campaigns(), rivals).summary.competitors;
    let rivals: Vec<_> = rivals.iter().map(|rival| (&*rival.domain, rival.overlap_rate)).collect();
    assert_eq!(rivals, [("near.example", Some(0.6)), ("rare.example", Some(0.9))]);
}

#[test]
fn row_order_is_irrelevant() {
    assert_row_order_is_irrelevant(
        |random| {
            let id = random.u64(..).to_string();
            let shares = [f64::from(random.u8(..4)) * 0.3, random.f64(), random.f64()];
            let rival = rival(&id, &random.u8(..70).to_string(), random.f64());
            (ImpressionShare { metrics: random_metrics(random), ..campaign(&id, 0, shares) }, rival)
        },
        |rows| {
            let (campaigns, rivals): (Vec<_>, _) = rows.into_iter().unzip();
            report(campaigns, rivals)
        },
    );
}
