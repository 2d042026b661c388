//! The running budgets, with when each last changed and the least that it may be. A budget sits on a campaign, or else
//! on each of its ad sets.

use std::collections::BTreeMap;

use mortise_ads::adapter::{Fetch, Number, in_chunks};
use mortise_ads::datasets::{Budget, Metrics, Query};
use mortise_ads::{Date, minor_unit};
use mortise_sdk::{Page, Result};
use serde::Deserialize;

use crate::api::Api;
use crate::datasets::explained;
use crate::insights::{Insight, Report, Rows};
use crate::objects::{self, Object};
use crate::results::Outcome;

/// An ad set with a bid of its own needs a budget of this many bids, unless it pays by the impression.
const BIDS_PER_DAY: i64 = 5;

/// The least daily budget of an ad set in one currency, by what it pays for, in minor units.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Minimums {
    currency: String,
    min_daily_budget_imp: Number,
    min_daily_budget_video_views: Number,
    min_daily_budget_high_freq: Number,
    min_daily_budget_low_freq: Number,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Activity {
    object_id: String,
    event_type: String,
    event_time: String,
}

pub fn budgets(query: Query, cursor: Option<String>) -> Result<Page<Budget>> {
    let (api, fetch) = Api::open(query)?;
    fetch.label(in_chunks(cursor.as_deref(), || read(&api, &fetch).map(explained))?)
}

fn read(api: &Api, fetch: &Fetch) -> Result<Page<Budget>> {
    let mut page = Page::new(Vec::new());
    let mut running = |all: Page<Object>| {
        page.notes.extend(all.notes);
        Vec::from_iter(all.rows.into_iter().filter(|object| object.runs_after(fetch.yesterday)))
    };
    let (campaigns, ad_sets) = (running(objects::campaigns(api)?), running(objects::ad_sets(api)?));
    let delivery = delivery(api, fetch, &mut page.notes)?;
    let changes = last_changes(api, fetch, &mut page.notes)?;
    let fields = "currency,min_daily_budget_imp,min_daily_budget_video_views,min_daily_budget_high_freq,\
                  min_daily_budget_low_freq";
    let minimums = api.listing::<Minimums>(&api.request("/minimum_budgets", fields))?.rows;
    let minimums = minimums.iter().find(|minimums| minimums.currency == fetch.currency());

    let mut by_campaign = BTreeMap::<&str, Vec<&Object>>::new();
    ad_sets.iter().for_each(|ad_set| by_campaign.entry(&ad_set.campaign_id).or_default().push(ad_set));
    let micros = |minor_units: i64| minor_units.saturating_mul(minor_unit(fetch.currency()));
    for campaign in &campaigns {
        let ad_sets = by_campaign.remove(&*campaign.id).unwrap_or_default();
        let budget = |holder: &Object, name, spenders: &[&Object]| {
            let (metrics, outcome) = delivery.get(&holder.id).cloned().unwrap_or_default();
            // A campaign's budget must cover each of its ad sets' minimums. Unknown ones allow no cut.
            let least = minimums.map(|minimums| spenders.iter().map(|ad_set| minimums.of(ad_set)).sum());
            Budget {
                budget_id: holder.id.clone(),
                name,
                campaign_id: Some(campaign.id.clone()),
                campaign_name: Some(campaign.name.clone()),
                daily_micros: Some(micros(holder.daily_budget.integer())).filter(|&micros| micros > 0),
                min_daily_micros: Some(micros(least.unwrap_or(holder.daily_budget.integer()))),
                changed_on: changes.get(&holder.id).copied(),
                changes_known: true,
                // A registration is not worth a purchase, though both may serve one objective.
                goal: campaign.objective.iter().chain(&outcome.goal).cloned().reduce(|both, goal| both + " " + &goal),
                learning: spenders.iter().any(|ad_set| ad_set.is_learning()),
                metrics: Metrics {
                    conversions: outcome.conversions,
                    conversion_value_micros: outcome.value_micros,
                    ..metrics
                },
                ..Budget::default()
            }
        };
        if campaign.daily_budget.integer() > 0 || campaign.lifetime_budget.integer() > 0 {
            page.rows.push(budget(campaign, campaign.name.clone(), &ad_sets));
        } else {
            page.rows
                .extend(ad_sets.iter().map(|set| budget(set, format!("{} / {}", campaign.name, set.name), &[set])));
        }
    }
    Ok(page)
}

/// What each campaign and ad set cost and showed, and what that brought, by its id.
fn delivery(api: &Api, fetch: &Fetch, notes: &mut Vec<String>) -> Result<BTreeMap<String, (Metrics, Outcome)>> {
    let mut sums = BTreeMap::<String, (Metrics, Outcome)>::new();
    for (level, fields) in [("campaign", "campaign_id"), ("adset", "adset_id")] {
        let report = Report { level, fields, rows: Rows::PartialSums, campaign_ids: &[] };
        let parts = report.read(api, fetch.period, &|row: Insight| {
            Some((row.metrics(), row.outcome, if level == "adset" { row.adset_id } else { row.campaign_id }))
        })?;
        notes.extend(parts.notes);
        for (part, outcome, id) in parts.rows {
            let (sum, outcomes) = sums.entry(id).or_default();
            sum.cost_micros = sum.cost_micros.saturating_add(part.cost_micros);
            sum.impressions = sum.impressions.saturating_add(part.impressions);
            sum.clicks = sum.clicks.saturating_add(part.clicks);
            *outcomes = std::mem::take(outcomes).plus(outcome);
        }
    }
    Ok(sums)
}

/// The day on which each budget last changed, by its holder's id. A campaign's `updated_time` ignores its budget, so
/// this reads the account's activity log.
fn last_changes(api: &Api, fetch: &Fetch, notes: &mut Vec<String>) -> Result<BTreeMap<String, Date>> {
    let request = (api.request("/activities", "object_id,event_type,event_time"))
        .query("category", "BUDGET")
        .query("since", fetch.changes_since().to_string());
    let activities = api.listing::<Activity>(&request)?;
    notes.extend(activities.notes);
    let mut changes = BTreeMap::new();
    for Activity { object_id, event_type, event_time } in activities.rows {
        if matches!(&*event_type, "update_campaign_budget" | "update_ad_set_budget") {
            let day = event_time.parse().ok().and_then(|time| fetch.local_date(time)).unwrap_or(fetch.yesterday);
            changes.entry(object_id).and_modify(|last: &mut Date| *last = day.max(*last)).or_insert(day);
        }
    }
    Ok(changes)
}

impl Minimums {
    fn of(&self, ad_set: &Object) -> i64 {
        let (minimum, bids) = match &*ad_set.billing_event {
            "IMPRESSIONS" => (self.min_daily_budget_imp, 1),
            "THRUPLAY" => (self.min_daily_budget_video_views, BIDS_PER_DAY),
            "CLICKS" | "LINK_CLICKS" | "PAGE_LIKES" | "POST_ENGAGEMENT" => {
                (self.min_daily_budget_high_freq, BIDS_PER_DAY)
            }
            _ => (self.min_daily_budget_low_freq, BIDS_PER_DAY),
        };
        minimum
            .integer()
            .max(ad_set.bid_amount.integer().saturating_mul(bids))
            .max(ad_set.daily_min_spend_target.integer())
    }
}
