use mortise_ads::datasets::Metrics;
use mortise_ads::testing::{assert_row_order_is_irrelevant, money, random_metrics, spent};

use super::*;

fn campaign(id: &str, impressions: u64, [won, budget, rank]: [f64; 3]) -> ImpressionShare {
    ImpressionShare {
        campaign_id: id.into(),
        impression_share: won,
        lost_to_budget: Some(budget),
        lost_to_rank: Some(rank),
        metrics: Metrics { impressions, ..spent(100.0, 1.0) },
        ..ImpressionShare::default()
    }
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
    let totals = analyse(two_campaigns(), vec![]).summary.totals;
    assert_eq!([totals.impression_share, totals.lost_to_budget, totals.lost_to_rank], [0.32, 0.11, 0.57].map(Some));
    assert!(!totals.approximate);
}

#[test]
fn advice_follows_the_larger_loss() {
    let campaigns = two_campaigns().into_iter().chain([campaign("c", 800, [0.8, 0.1, 0.1])]);
    let rows: Vec<_> = analyse(campaigns, vec![]).rows.iter().map(|row| (row.advice, row.missed_spend)).collect();
    let expected = [(Some(Advice::ImproveBidsOrQuality), 400.0), (Some(Advice::RaiseBudget), 25.0), (None, 25.0)];
    assert_eq!(rows, expected.map(|(advice, missed)| (advice, money(missed))));
}

#[test]
fn clamped_shares_show_as_bounds_and_mark_what_follows_from_them() {
    let report = analyse([campaign("a", 10, [0.0999, 0.0, 0.9001])], vec![]);
    let row = &report.rows[0];
    assert_eq!((row.impression_share, row.lost_to_rank), (Share::Clamped("<10%"), Some(Share::Clamped(">90%"))));
    assert!(row.approximate && report.summary.totals.approximate);
}

#[test]
fn rivals_are_weighted_and_ranked_by_how_often_they_are_met() {
    let rivals =
        vec![rival("a", "rare.example", 0.9), rival("a", "near.example", 1.0), rival("b", "near.example", 0.5)];
    let rivals = analyse(two_campaigns(), rivals).summary.competitors;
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
            analyse(campaigns, rivals)
        },
    );
}
