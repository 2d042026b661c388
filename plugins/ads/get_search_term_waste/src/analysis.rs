//! Finds search terms that cost more than a conversion should and brought none.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use mortise_ads::datasets::SearchTerm;
use mortise_ads::{Analysis, Figures, Money, Tally, ratio, round};
use schemars::JsonSchema;
use serde::Serialize;

const REVIEW_AT_CPAS: f64 = 1.0;
/// An average term spends this much without converting only about one time in twenty (e^-3).
const EXCLUDE_AT_CPAS: f64 = 3.0;
const MAX_CAMPAIGNS_NAMED: usize = 3;

#[derive(Serialize, JsonSchema)]
pub struct Summary {
    thresholds: Thresholds,
    totals: Totals,
}

/// The cost at which a term without conversions is flagged; null if nothing converted.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Thresholds {
    /// The account's cost per conversion.
    review_at_cost: Option<f64>,
    /// Three times that.
    exclude_at_cost: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Totals {
    #[serde(flatten)]
    figures: Figures,
    terms: usize,
    wasted_terms: usize,
    wasted_cost: Money,
    /// The wasted cost as a fraction of the cost of all terms.
    wasted_share: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    term: String,
    action: Action,
    /// What it cost where it is not yet excluded.
    cost: Money,
    clicks: u64,
    /// The campaigns where it cost most.
    campaigns: Vec<String>,
    impressions: u64,
    campaigns_left_out: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Exclude,
    Review,
}

/// One is held for every term of the account, so it keeps no more than a row needs.
#[derive(Default)]
struct Term {
    converted: bool,
    impressions: u64,
    clicks: u64,
    /// Micros by campaign, where the term is not excluded.
    costs: Vec<(Rc<str>, i64)>,
}

/// `account` is the whole account's delivery. Where that has no conversions, the terms' own total stands in.
pub fn analyse(rows: impl IntoIterator<Item = SearchTerm>, account: Tally) -> Analysis<Summary, Row> {
    let mut all = Tally::default();
    let mut terms = HashMap::<Box<str>, Term>::new();
    let mut campaigns = BTreeSet::<Rc<str>>::new();
    for row in rows {
        all += row.metrics;
        // Negative keywords ignore letter case.
        terms.entry(row.term.trim().to_lowercase().into()).or_default().add(&row, &mut campaigns);
    }

    let cpa = account.cpa().or(all.cpa());
    let review_at = cpa.map(|cpa| round(cpa * REVIEW_AT_CPAS));
    let exclude_at = cpa.map(|cpa| round(cpa * EXCLUDE_AT_CPAS));
    let mut wasted: Vec<_> = terms
        .iter()
        .filter(|(_, term)| !term.converted)
        .map(|(text, term)| (text, term, term.cost()))
        .filter(|&(.., cost)| cost > Money::ZERO && review_at.is_none_or(|at| cost.units() >= at))
        .collect();
    wasted.sort_unstable_by_key(|&(text, _, cost)| (Reverse(cost), text));

    let wasted_cost: Money = wasted.iter().map(|&(.., cost)| cost).sum();
    let summary = Summary {
        thresholds: Thresholds { review_at_cost: review_at, exclude_at_cost: exclude_at },
        totals: Totals {
            figures: all.figures(),
            terms: terms.len(),
            wasted_terms: wasted.len(),
            wasted_cost,
            wasted_share: ratio(wasted_cost.units(), all.cost.units()),
        },
    };
    let rows = wasted.into_iter().map(|(text, term, cost)| {
        let sure = exclude_at.is_some_and(|at| cost.units() >= at);
        term.row(text, if sure { Action::Exclude } else { Action::Review })
    });
    Analysis::new(summary, rows).note_if(
        cpa.is_none() && all.cost > Money::ZERO,
        "Nothing converted, so there is no cost per conversion to judge by and terms are ranked by cost alone. \
         Check conversion tracking before excluding any.",
    )
}

impl Term {
    fn add(&mut self, row: &SearchTerm, campaigns: &mut BTreeSet<Rc<str>>) {
        self.converted |= row.metrics.conversions > 0.0;
        if row.excluded {
            return;
        }
        self.impressions = self.impressions.saturating_add(row.metrics.impressions);
        self.clicks = self.clicks.saturating_add(row.metrics.clicks);
        match self.costs.iter_mut().find(|(campaign, _)| **campaign == row.campaign_name) {
            Some((_, micros)) => *micros = micros.saturating_add(row.metrics.cost_micros),
            None => {
                // Most terms run in one campaign, and a Vec would make room for four.
                self.costs.reserve_exact(1);
                self.costs.push((intern(&row.campaign_name, campaigns), row.metrics.cost_micros));
            }
        }
    }

    fn cost(&self) -> Money {
        self.costs.iter().map(|&(_, micros)| Money::from_micros(micros)).sum()
    }

    fn row(&self, text: &str, action: Action) -> Row {
        let mut costs: Vec<_> = self.costs.iter().collect();
        costs.sort_by_key(|&(campaign, micros)| (Reverse(micros), campaign));
        Row {
            term: text.to_owned(),
            action,
            cost: self.cost(),
            impressions: self.impressions,
            clicks: self.clicks,
            campaigns: costs.iter().take(MAX_CAMPAIGNS_NAMED).map(|(campaign, _)| campaign.to_string()).collect(),
            campaigns_left_out: costs.len().saturating_sub(MAX_CAMPAIGNS_NAMED),
        }
    }
}

fn intern(name: &str, known: &mut BTreeSet<Rc<str>>) -> Rc<str> {
    known.get(name).cloned().unwrap_or_else(|| {
        let name = Rc::from(name);
        known.insert(Rc::clone(&name));
        name
    })
}

#[cfg(test)]
mod tests;
