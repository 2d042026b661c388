//! Lists the search terms that cost several conversions' worth and brought next to none.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use mortise_ads::datasets::CampaignDay;
use mortise_ads::evidence::WATCH_AT_CPAS;
use mortise_ads::{Analysis, CampaignKey, Coverage, EditorFile, Figures, Format, Money, Tally, ratio, round};
use schemars::JsonSchema;
use serde::Serialize;

use crate::negatives::{self, MATCH_TYPE};
use crate::terms::{Place, Terms};
use crate::verdict::{Action, EXCLUDE_AT_CPAS, MIN_CLICKS, Verdict, Yardsticks};

const MAX_CAMPAIGNS_NAMED: usize = 3;

#[derive(Serialize, JsonSchema)]
pub struct Summary {
    thresholds: Thresholds,
    totals: Totals,
    #[serde(skip_serializing_if = "Option::is_none")]
    csv: Option<EditorFile>,
}

// The costs are for a campaign that converts like the whole account, and are null if nothing converted. Each term is
// judged by its own campaigns.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Thresholds {
    /// Three times the account's cost per conversion.
    review_at_cost: Option<f64>,
    /// Six times that cost.
    exclude_at_cost: Option<f64>,
    /// No term is excluded on fewer clicks. It takes more where few clicks convert.
    min_clicks: u64,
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
    /// Of the negative keyword to add. Null if there is none.
    match_type: Option<&'static str>,
    /// What it cost in the campaigns where it is waste, and is not yet excluded.
    cost: Money,
    clicks: u64,
    /// Those of them where it cost most.
    campaigns: Vec<String>,
    conversions: f64,
    /// What that cost brings elsewhere in those campaigns.
    expected_conversions: Option<f64>,
    /// Those of them where it is a keyword. Pause it there, and exclude it in the others.
    keyword_in: Vec<String>,
    impressions: u64,
    campaigns_left_out: usize,
}

/// `days` is the whole account's delivery, hidden terms included. Without it, the terms' own sums stand in.
pub fn analyse(coverage: &Coverage, terms: &Terms, days: Vec<CampaignDay>, format: Format) -> Analysis<Summary, Row> {
    let yardsticks = yardsticks(terms, days);
    let selected = Vec::from_iter(terms.campaigns.iter().map(|(key, _)| coverage.selection.has(key.parts())));
    let is_selected = |place: &&Place| selected[place.campaign as usize];
    let all: Tally = terms.campaigns.iter().zip(&selected).filter(|(_, is)| **is).map(|((_, tally), _)| *tally).sum();
    let judge = |places| {
        let mut places = Vec::from_iter(<[Place]>::iter(places).filter(is_selected));
        // A fixed order keeps the sums of floats the same, whatever the order of the rows.
        places.sort_by_key(|place| &terms.campaigns[place.campaign as usize].0);
        yardsticks.judge(places.into_iter())
    };

    // A term's conversions may be in the rows that are missing.
    let judged = terms.places.iter().filter(|_| coverage.complete);
    let mut wasted =
        Vec::from_iter(judged.filter_map(|(text, places)| Some((Reverse(judge(places)?.tally.cost), text))));
    wasted.sort_unstable();

    let wasted_cost: Money = wasted.iter().map(|(Reverse(cost), _)| *cost).sum();
    let cpa = yardsticks.account.cpa().filter(|_| yardsticks.account.conversions() >= 1.0);
    let summary = Summary {
        thresholds: Thresholds {
            review_at_cost: cpa.map(|cpa| round(cpa * WATCH_AT_CPAS)),
            exclude_at_cost: cpa.map(|cpa| round(cpa * EXCLUDE_AT_CPAS)),
            min_clicks: MIN_CLICKS,
        },
        totals: Totals {
            figures: all.figures(),
            terms: terms.places.values().filter(|places| places.iter().any(|place| is_selected(&place))).count(),
            wasted_terms: wasted.len(),
            wasted_cost,
            wasted_share: ratio(wasted_cost.units(), all.cost.units()).filter(|_| coverage.complete),
        },
        csv: None,
    };
    let nothing_converted = cpa.is_none() && !wasted.is_empty();
    // Only the listed terms are judged a second time, which is cheaper than keeping every verdict.
    let verdicts = wasted.into_iter().map(|(_, text)| (&**text, judge(&terms.places[text]).expect("it was waste")));
    let analysis = match format {
        Format::Json => Analysis::new(coverage.window, summary, verdicts.map(|(text, it)| row(terms, text, it))),
        Format::Csv => {
            let (file, negatives::LeftOut { unfit, removed }) = negatives::file(terms, verdicts);
            let left_out = format!(
                "Google takes {unfit} of the terms to exclude as no keyword, for their length or symbols. The file lacks those."
            );
            Analysis::of_file(file, |file| Summary { csv: Some(file), ..summary })
                .note_if(
                    true,
                    "The file has only negative keywords. For keywords to pause and terms to review, call again \
                     without `format`.",
                )
                .note_if(unfit > 0, &left_out)
                .note_if(removed > 0, &format!("The file lacks {removed} of its lines, whose campaigns are deleted."))
        }
    };
    analysis.note_if(
        nothing_converted,
        "Nothing converted, so there is no cost per conversion to judge by and terms are ranked by cost alone. \
         Check conversion tracking before excluding any.",
    )
}

fn yardsticks(terms: &Terms, days: Vec<CampaignDay>) -> Yardsticks {
    let (mut by_id, mut by_name) = (BTreeMap::<String, Tally>::new(), BTreeMap::<String, Tally>::new());
    for day in days {
        *by_id.entry(day.campaign_id).or_default() += day.metrics;
        *by_name.entry(day.campaign_name).or_default() += day.metrics;
    }
    // The terms are a part of the whole, so a whole that cost less than they did is no yardstick for them.
    let or_terms = |whole: Option<Tally>, terms: Tally| whole.filter(|whole| whole.cost >= terms.cost).unwrap_or(terms);
    let of_campaign = |(CampaignKey { id, name }, terms): &(CampaignKey, Tally)| {
        or_terms(if id.is_empty() { by_name.get(name) } else { by_id.get(id) }.copied(), *terms)
    };
    Yardsticks {
        campaigns: terms.campaigns.iter().map(of_campaign).collect(),
        account: or_terms(Some(by_id.values().copied().sum()), terms.campaigns.iter().map(|(_, tally)| *tally).sum()),
    }
}

fn row(terms: &Terms, text: &str, Verdict { action, mut places, tally, expected }: Verdict) -> Row {
    places.sort_by_key(|place| Reverse(place.tally().cost));
    let name = |place: &&Place| terms.campaigns[place.campaign as usize].0.name.clone();
    Row {
        term: text.to_owned(),
        action,
        match_type: (action != Action::Review && places.iter().any(|place| !place.is_keyword)).then_some(MATCH_TYPE),
        cost: tally.cost,
        clicks: tally.clicks,
        campaigns: places.iter().take(MAX_CAMPAIGNS_NAMED).map(name).collect(),
        conversions: tally.conversions(),
        expected_conversions: expected.map(round),
        keyword_in: places.iter().filter(|place| place.is_keyword).take(MAX_CAMPAIGNS_NAMED).map(name).collect(),
        impressions: tally.impressions,
        campaigns_left_out: places.len().saturating_sub(MAX_CAMPAIGNS_NAMED),
    }
}

#[cfg(test)]
mod tests;
