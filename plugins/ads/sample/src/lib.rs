mod account;

use mortise_ads::adapter::{Account, Fetch};
use mortise_ads::datasets::Rating::{AboveAverage, Average, BelowAverage};
use mortise_ads::datasets::*;
use mortise_ads::{millionths, shift};
use mortise_sdk::{Page, Result, plugin};

use crate::account::{BOOTS, BRAND, CATALOGUE, DISPLAY, PLANS, Part, TENTS};

/// A dataset of one page, labelled as made up.
fn dataset<Row>(rows: fn(&Fetch) -> Vec<Row>) -> impl Fn(Query, Option<String>) -> Result<Page<Row>> {
    move |query, _| {
        let name = Some("Sample Outdoor Shop".to_owned());
        let fetch = Fetch::new(query, || {
            Ok(Account {
                name,
                currency: "USD".into(),
                time_zone: "America/New_York".into(),
                trouble: None,
                campaign_groups: Some("brand".into()),
            })
        })?;
        let mut page = Page::new(rows(&fetch));
        page.notes.push("Sample data: this account and all its figures are made up.".to_owned());
        fetch.label(page)
    }
}

fn campaign_days(fetch: &Fetch) -> Vec<CampaignDay> {
    let campaigns = |date| {
        PLANS.map(|plan| CampaignDay {
            date,
            campaign_id: plan.id.into(),
            campaign_name: plan.name.into(),
            metrics: plan.day(date, fetch.yesterday),
            ..CampaignDay::default()
        })
    };
    fetch.period.dates().flat_map(campaigns).collect()
}

fn campaigns(_: &Fetch) -> Vec<Campaign> {
    Vec::from(PLANS.map(|plan| Campaign {
        campaign_id: plan.id.into(),
        campaign_name: plan.name.into(),
        active: true,
        ads_disapproved: plan.id == TENTS.id,
        limited_by_budget: plan.id == BRAND.id,
        ..Campaign::default()
    }))
}

/// The budget that somebody mistyped three days ago, and mended the day after.
fn campaign_changes(fetch: &Fetch) -> Vec<CampaignChange> {
    let (usual, mistyped) = (millionths(DISPLAY.daily_budget), millionths(DISPLAY.daily_budget * 10.0));
    let changes = [(-2, usual, mistyped), (-1, mistyped, usual)].map(|(days, old, new)| CampaignChange {
        date: shift(fetch.yesterday, days),
        campaign_id: DISPLAY.id.into(),
        campaign_name: DISPLAY.name.into(),
        kind: ChangeKind::Budget,
        old_micros: Some(old),
        new_micros: Some(new),
        ..CampaignChange::default()
    });
    changes.into_iter().filter(|change| fetch.period.contains(change.date)).collect()
}

fn budgets(fetch: &Fetch) -> Vec<Budget> {
    Vec::from(PLANS.map(|plan| Budget {
        budget_id: plan.id.into(),
        campaign_id: Some(plan.id.into()),
        name: plan.name.into(),
        daily_micros: Some(millionths(plan.daily_budget)),
        changes_known: true,
        impression_share: plan.shares.map(|[won, ..]| won),
        lost_to_budget: plan.shares.map(|[_, budget, _]| budget),
        metrics: plan.total(fetch),
        ..Budget::default()
    }))
}

fn search_terms(fetch: &Fetch) -> Vec<SearchTerm> {
    let terms = [
        ("sample outdoor shop", Part(&BRAND, 80, 92)),
        ("sample outdoor shop jobs", Part(&BRAND, 6, 0)),
        ("waterproof hiking boots", Part(&BOOTS, 38, 58)),
        ("hiking boots women", Part(&BOOTS, 24, 36)),
        ("free hiking boots", Part(&BOOTS, 13, 0)),
        ("how to repair hiking boots", Part(&BOOTS, 9, 0)),
        ("ugg boots", Part(&BOOTS, 2, 0)),
        ("2 person tent", Part(&TENTS, 62, 90)),
        ("tent", Part(&TENTS, 15, 0)),
        ("wedding tent rental", Part(&TENTS, 21, 0)),
        ("free hiking boots", Part(&CATALOGUE, 3, 0)),
    ];
    Vec::from(terms.map(|(term, part)| SearchTerm {
        term: term.into(),
        campaign_id: Some(part.0.id.into()),
        campaign_name: part.0.name.into(),
        excluded: false,
        is_keyword: term == "tent",
        campaign_removed: false,
        metrics: part.total(fetch),
    }))
}

fn keyword_scores(fetch: &Fetch) -> Vec<KeywordScore> {
    let keywords = [
        ("sample outdoor shop", Some((10, [AboveAverage; 3])), Part(&BRAND, 100, 100)),
        ("waterproof hiking boots", Some((7, [AboveAverage, Average, Average])), Part(&BOOTS, 45, 65)),
        ("boots", Some((3, [BelowAverage, BelowAverage, Average])), Part(&BOOTS, 50, 33)),
        ("vegan hiking boots", None, Part(&BOOTS, 5, 2)),
        ("2 person tent", Some((6, [Average; 3])), Part(&TENTS, 65, 90)),
        ("tent", Some((4, [Average, Average, BelowAverage])), Part(&TENTS, 35, 10)),
    ];
    Vec::from(keywords.map(|(keyword, quality, part)| {
        let [ad_relevance, landing_page, expected_ctr] = quality.map_or([None; 3], |(_, parts)| parts.map(Some));
        KeywordScore {
            keyword: keyword.into(),
            campaign_id: Some(part.0.id.into()),
            campaign_name: part.0.name.into(),
            score: quality.map(|(score, _)| score),
            ad_relevance,
            landing_page,
            expected_ctr,
            metrics: part.total(fetch),
            ..KeywordScore::default()
        }
    }))
}

fn impression_shares(fetch: &Fetch) -> Vec<ImpressionShare> {
    let shares = PLANS.map(|plan| {
        plan.shares.map(|[won, budget, rank]| ImpressionShare {
            campaign_id: plan.id.into(),
            campaign_name: plan.name.into(),
            impression_share: won,
            lost_to_budget: Some(budget),
            lost_to_rank: Some(rank),
            metrics: plan.total(fetch),
            ..ImpressionShare::default()
        })
    });
    shares.into_iter().flatten().collect()
}

fn competitors(_: &Fetch) -> Vec<Competitor> {
    let rivals = [
        (BOOTS.id, "big-retailer.example", [0.64, 0.71, 0.78, 0.13]),
        (TENTS.id, "big-retailer.example", [0.55, 0.6, 0.83, 0.05]),
        (BRAND.id, "discount-gear.example", [0.22, 0.3, 0.12, 0.58]),
    ];
    Vec::from(rivals.map(|(campaign, domain, rates)| {
        let [impression_share, overlap_rate, position_above_rate, outranking_share] = rates.map(Some);
        let (campaign_id, domain) = (campaign.into(), domain.into());
        Competitor { campaign_id, domain, impression_share, overlap_rate, position_above_rate, outranking_share }
    }))
}

fn campaign_channels(fetch: &Fetch) -> Vec<CampaignChannel> {
    let channels =
        [("search", 25, 35), ("shopping", 30, 50), ("display", 22, 0), ("youtube", 15, 9), ("discover", 8, 6)];
    Vec::from(channels.map(|(channel, traffic, conversions)| CampaignChannel {
        campaign_id: Some(CATALOGUE.id.into()),
        campaign_name: CATALOGUE.name.into(),
        channel: channel.into(),
        metrics: Part(&CATALOGUE, traffic, conversions).total(fetch),
    }))
}

fn asset_groups(fetch: &Fetch) -> Vec<AssetGroup> {
    let groups = [
        ("Footwear", "excellent", 50, 65),
        ("Camping", "good", 30, 30),
        ("Clearance", "poor", 20, 5),
        ("Knives", "good", 0, 0),
    ];
    Vec::from(groups.map(|(name, strength, traffic, conversions)| AssetGroup {
        asset_group_name: name.into(),
        campaign_id: Some(CATALOGUE.id.into()),
        campaign_name: CATALOGUE.name.into(),
        ad_strength: Some(strength.into()),
        disapproved: traffic == 0,
        limited_by_policy: false,
        metrics: Part(&CATALOGUE, traffic, conversions).total(fetch),
    }))
}

plugin! {
    datasets: [
        dataset(campaign_days), dataset(campaigns), dataset(budgets), dataset(search_terms), dataset(keyword_scores),
        dataset(impression_shares), dataset(competitors), dataset(campaign_channels), dataset(asset_groups),
        dataset(campaign_changes),
    ],
}
