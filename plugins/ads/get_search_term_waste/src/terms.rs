//! Every search term of an account, summed by campaign.

use std::collections::{HashMap, HashSet};

use mortise_ads::datasets::{Metrics, SearchTerm};
use mortise_ads::{AdRow, CampaignKey, Tally, millionths};

#[derive(Default)]
pub struct Terms {
    /// Each campaign, with the sum of all its terms.
    pub campaigns: Vec<(CampaignKey, Tally)>,
    /// The indexes of the campaigns that have been deleted.
    pub removed: HashSet<u32>,
    /// By the term in lower case, since negative keywords ignore letter case.
    pub places: HashMap<Box<str>, Vec<Place>>,
}

/// A term in one campaign. There may be millions, so this is smaller than a [`Tally`].
///
/// The sums leave out where the term is already excluded, and where its conversions are unknown: neither is waste.
#[derive(Default)]
pub struct Place {
    /// An index into [`Terms::campaigns`].
    pub campaign: u32,
    pub is_keyword: bool,
    cost_micros: i64,
    impressions: u64,
    clicks: u64,
    conversion_millionths: i64,
    value_micros: i64,
}

impl Terms {
    pub fn collect(rows: impl Iterator<Item = SearchTerm>) -> Self {
        let (mut terms, mut indexes) = (Self::default(), HashMap::new());
        for row in rows {
            let campaign = *indexes.entry(row.campaign_key()).or_insert_with_key(|key| {
                terms.campaigns.push((key.clone(), Tally::default()));
                terms.campaigns.len() as u32 - 1
            });
            if row.campaign_removed {
                terms.removed.insert(campaign);
            }
            terms.campaigns[campaign as usize].1 += row.metrics;
            let places = terms.places.entry(row.term.trim().to_lowercase().into()).or_default();
            let index = places.iter().position(|place| place.campaign == campaign).unwrap_or_else(|| {
                // Most terms run in one campaign, and a Vec would make room for four.
                places.reserve_exact(1);
                places.push(Place { campaign, ..Place::default() });
                places.len() - 1
            });
            places[index].add(&row);
        }
        terms
    }
}

impl Place {
    fn add(&mut self, row: &SearchTerm) {
        if row.excluded || row.metrics.conversions_unknown {
            return;
        }
        self.is_keyword |= row.is_keyword;
        self.cost_micros = self.cost_micros.saturating_add(row.metrics.cost_micros);
        self.impressions = self.impressions.saturating_add(row.metrics.impressions);
        self.clicks = self.clicks.saturating_add(row.metrics.clicks);
        self.conversion_millionths = self.conversion_millionths.saturating_add(millionths(row.metrics.conversions));
        self.value_micros = self.value_micros.saturating_add(row.metrics.conversion_value_micros.unwrap_or(0));
    }

    pub fn tally(&self) -> Tally {
        let Self { cost_micros, impressions, clicks, .. } = *self;
        let conversions = self.conversion_millionths as f64 / 1e6;
        let conversion_value_micros = (self.value_micros != 0).then_some(self.value_micros);
        Metrics { cost_micros, impressions, clicks, conversions, conversion_value_micros, ..Metrics::default() }.into()
    }
}
