//! Finds the spend that goes to keywords or ads that the platform rates poorly.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use mortise_ads::datasets::{AdRanking, KeywordScore, Rating};
use mortise_ads::{AdRow, Analysis, CampaignKey, Coverage, Figures, Money, Tally, WeightedMean};
use schemars::JsonSchema;
use serde::Serialize;

const THRESHOLDS: Thresholds = Thresholds { low_up_to_score: 4, high_from_score: 7 };

#[derive(Serialize, JsonSchema)]
pub struct Summary {
    basis: Basis,
    thresholds: Thresholds,
    totals: Totals,
    /// Spend by band, worst first.
    bands: Vec<BandTotal>,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Basis {
    KeywordScores,
    AdRankings,
}

/// For keywords. An ad is low with any ranking below average, and high with all of them above.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Thresholds {
    low_up_to_score: u8,
    high_from_score: u8,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Totals {
    /// The mean 1-10 score of rated keywords, weighted by impressions. Null for ads, which have no score.
    weighted_score: Option<f64>,
    rated: usize,
    unrated: usize,
    low: usize,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Band {
    Low,
    Middle,
    High,
    Unrated,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct BandTotal {
    band: Band,
    count: usize,
    cost: Money,
    cost_share: Option<f64>,
}

/// A rated keyword or ad. Low ones that spent come first, by cost.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Subject {
    /// The keyword's text or the ad's name.
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    score: Option<u8>,
    band: Band,
    /// The parts rated below average: what to fix.
    below_average: Vec<&'static str>,
    campaign: String,
}

/// Where in its campaign a keyword is.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Place {
    #[serde(skip_serializing_if = "Option::is_none")]
    ad_group: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    match_type: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Row {
    #[serde(flatten)]
    subject: Subject,
    #[serde(flatten)]
    figures: Figures,
    #[serde(flatten)]
    place: Place,
}

/// An account's keywords or ads, by campaign.
pub struct Ratings {
    basis: Basis,
    campaigns: BTreeMap<CampaignKey, CampaignRatings>,
}

/// Most of a large account's keywords are unrated, so those are only counted.
#[derive(Default)]
struct CampaignRatings {
    rated: Vec<(Subject, Place, Tally)>,
    unrated: usize,
    unrated_tally: Tally,
}

impl Ratings {
    pub fn of_keywords(keywords: impl IntoIterator<Item = KeywordScore>) -> Self {
        let subjects = keywords.into_iter().map(|keyword| {
            let campaign = keyword.campaign_key();
            let subject = Subject {
                name: keyword.keyword,
                campaign: keyword.campaign_name,
                score: keyword.score,
                band: band_of_score(keyword.score),
                below_average: below_average([
                    ("ad_relevance", keyword.ad_relevance),
                    ("landing_page", keyword.landing_page),
                    ("expected_ctr", keyword.expected_ctr),
                ]),
            };
            (
                campaign,
                subject,
                Place { ad_group: keyword.ad_group_name, match_type: keyword.match_type },
                keyword.metrics.into(),
            )
        });
        Self::new(Basis::KeywordScores, subjects)
    }

    pub fn of_ads(ads: impl IntoIterator<Item = AdRanking>) -> Self {
        let subjects = ads.into_iter().map(|ad| {
            let campaign = ad.campaign_key();
            let parts = [
                ("quality", ad.quality),
                ("engagement_rate", ad.engagement_rate),
                ("conversion_rate", ad.conversion_rate),
            ];
            let subject = Subject {
                name: ad.ad_name,
                campaign: ad.campaign_name,
                score: None,
                band: band_of_rankings(parts.map(|(_, rating)| rating)),
                below_average: below_average(parts),
            };
            (campaign, subject, Place::default(), ad.metrics.into())
        });
        Self::new(Basis::AdRankings, subjects)
    }

    fn new(basis: Basis, subjects: impl Iterator<Item = (CampaignKey, Subject, Place, Tally)>) -> Self {
        let mut campaigns = BTreeMap::<_, CampaignRatings>::new();
        for (campaign, subject, place, tally) in subjects {
            let ratings = campaigns.entry(campaign).or_default();
            if subject.band == Band::Unrated {
                ratings.unrated += 1;
                ratings.unrated_tally += tally;
            } else {
                ratings.rated.push((subject, place, tally));
            }
        }
        Self { basis, campaigns }
    }
}

pub fn analyse(coverage: &Coverage, Ratings { basis, campaigns }: Ratings) -> Analysis<Summary, Row> {
    let mut bands = [Band::Low, Band::Middle, Band::High, Band::Unrated].map(|band| (band, 0, Tally::default()));
    let mut add = |band: Band, count, tally| {
        bands[band as usize].1 += count;
        bands[band as usize].2 += tally;
    };
    let mut score = WeightedMean::default();
    let mut rated = Vec::new();
    for (_, ratings) in campaigns.into_iter().filter(|(campaign, _)| coverage.selection.has(campaign.parts())) {
        add(Band::Unrated, ratings.unrated, ratings.unrated_tally);
        for (subject, place, tally) in ratings.rated {
            add(subject.band, 1, tally);
            score.add(subject.score.map(f64::from), tally.impressions as f64);
            let is_at_stake = subject.band == Band::Low && tally.cost > Money::ZERO;
            rated.push((Reverse((is_at_stake, tally)), subject, place));
        }
    }
    rated.sort_unstable();

    let all: Tally = bands.iter().map(|&(.., tally)| tally).sum();
    let [(_, low, _), .., (_, unrated, _)] = bands;
    let summary = Summary {
        basis,
        thresholds: THRESHOLDS,
        totals: Totals { weighted_score: score.get(), rated: rated.len(), unrated, low, figures: all.figures() },
        bands: bands
            .map(|(band, count, tally)| BandTotal { band, count, cost: tally.cost, cost_share: tally.cost_share(&all) })
            .into(),
    };
    let rows =
        rated.into_iter().map(|(Reverse((_, tally)), subject, place)| Row { subject, figures: tally.figures(), place });
    Analysis::new(coverage.window, summary, rows).note_if(
        basis == Basis::AdRankings,
        "This platform ranks ads against their rivals and has no 1-10 quality score.",
    )
}

fn band_of_score(score: Option<u8>) -> Band {
    match score {
        None => Band::Unrated,
        Some(score) if score <= THRESHOLDS.low_up_to_score => Band::Low,
        Some(score) if score >= THRESHOLDS.high_from_score => Band::High,
        Some(_) => Band::Middle,
    }
}

fn band_of_rankings(rankings: [Option<Rating>; 3]) -> Band {
    let has = |rating| rankings.contains(&Some(rating));
    match (has(Rating::BelowAverage), has(Rating::Average), has(Rating::AboveAverage)) {
        (true, ..) => Band::Low,
        (_, true, _) => Band::Middle,
        (.., true) => Band::High,
        _ => Band::Unrated,
    }
}

fn below_average(parts: [(&'static str, Option<Rating>); 3]) -> Vec<&'static str> {
    parts.into_iter().filter(|&(_, rating)| rating == Some(Rating::BelowAverage)).map(|(part, _)| part).collect()
}

#[cfg(test)]
mod tests;
