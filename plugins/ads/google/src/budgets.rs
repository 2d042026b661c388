//! The running campaigns' budgets, with when each last changed and the least that it may be.

use std::collections::BTreeMap;

use mortise_ads::adapter::{Fetch, every_page, in_chunks, map_rows};
use mortise_ads::datasets::{Budget, Query};
use mortise_ads::{Date, shift};
use mortise_sdk::{Page, Result};

use crate::api::Api;
use crate::datasets::filled_in;
use crate::record::Record;

/// Google keeps changes for 30 days, and refuses a query that starts earlier.
pub const HISTORY_DAYS: i32 = 28;
/// The most changes that Google gives for one query.
pub const MAX_CHANGES: usize = 10_000;
/// The first API version that states the least budget of a Demand Gen campaign.
const MINIMUM_SINCE_VERSION: u32 = 26;

pub fn budgets(query: Query, cursor: Option<String>) -> Result<Page<Budget>> {
    let (api, fetch) = Api::open(query)?;
    fetch.label(in_chunks(cursor.as_deref(), || read(&api, &fetch))?)
}

fn read(api: &Api, fetch: &Fetch) -> Result<Page<Budget>> {
    let gaql = "SELECT campaign.id, campaign.name, campaign.status, campaign.primary_status, \
                campaign.primary_status_reasons, campaign.bidding_strategy_type, campaign.advertising_channel_type, \
                campaign_budget.id, campaign_budget.amount_micros, campaign_budget.period, \
                metrics.search_impression_share, metrics.search_budget_lost_impression_share, {METRICS} \
                FROM campaign WHERE {DATES} AND campaign.status = 'ENABLED'";
    let gaql = filled_in(gaql, fetch.period);
    let mut records = every_page(|token| api.search(&gaql, token))?;
    let changes = last_changes(api, fetch, &mut records.notes)?;
    let is_demand_gen = |record: &Record| record.campaign.advertising_channel_type == "DEMAND_GEN";
    let least_demand_gen = if records.rows.iter().any(is_demand_gen) { demand_gen_minimum(api, fetch)? } else { None };

    Ok(map_rows(records, |record| {
        // Only Demand Gen has a minimum. Where Google does not state it, today's amount is the least known to be good.
        let amount = record.campaign_budget.amount_micros.integer();
        let min_daily_micros = is_demand_gen(&record).then(|| least_demand_gen.unwrap_or(amount));
        let Record { campaign, campaign_budget: budget, metrics, .. } = record;
        let daily = budget.period != "CUSTOM_PERIOD" && budget.amount_micros.is_known();
        (campaign.is_active() && !campaign.is_blocked()).then(|| Budget {
            changed_on: changes.get(&budget.id).copied(),
            changes_known: history_start(fetch) == fetch.changes_since(),
            budget_id: budget.id,
            daily_micros: daily.then_some(amount),
            min_daily_micros,
            goal: Some(if campaign.seeks_visibility() { "visibility" } else { "conversions" }.to_owned()),
            learning: campaign.has_reason("BIDDING_STRATEGY_LEARNING"),
            campaign_id: Some(campaign.id),
            name: campaign.name,
            impression_share: metrics.search_impression_share,
            lost_to_budget: metrics.search_budget_lost_impression_share,
            metrics: metrics.delivery(),
            ..Budget::default()
        })
    }))
}

/// The first day that is of interest and whose changes Google still has.
fn history_start(fetch: &Fetch) -> Date {
    fetch.changes_since().max(shift(fetch.yesterday, -HISTORY_DAYS))
}

/// The day on which each budget's amount last changed, by its id. Today's changes count.
fn last_changes(api: &Api, fetch: &Fetch, notes: &mut Vec<String>) -> Result<BTreeMap<String, Date>> {
    let since = history_start(fetch);
    if since > fetch.changes_since() {
        notes.push(format!("Google no longer has the budget changes from before {since}, so those are not seen."));
    }
    let gaql = format!(
        "SELECT change_event.change_date_time, change_event.change_resource_type, change_event.change_resource_name, \
         change_event.changed_fields FROM change_event \
         WHERE change_event.change_date_time BETWEEN '{since}' AND '{}' \
         AND change_event.change_resource_type = 'CAMPAIGN_BUDGET' \
         ORDER BY change_event.change_date_time DESC LIMIT {MAX_CHANGES}",
        shift(fetch.yesterday, 2),
    );
    let events = every_page(|token| api.search(&gaql, token))?;
    notes.extend(events.notes);
    if events.rows.len() >= MAX_CHANGES {
        notes.push(format!("Incomplete: Google gives only the last {MAX_CHANGES} changes to budgets."));
    }
    let mut changes = BTreeMap::new();
    for Record { change_event: event, .. } in events.rows {
        let changed_amount = event.changed_fields.split(',').any(|field| field == "amountMicros");
        if let (true, Some(day), Some((_, id))) =
            (changed_amount, event.change_date_time, event.change_resource_name.rsplit_once('/'))
        {
            changes.entry(id.to_owned()).and_modify(|last: &mut Date| *last = day.max(*last)).or_insert(day);
        }
    }
    Ok(changes)
}

fn demand_gen_minimum(api: &Api, fetch: &Fetch) -> Result<Option<i64>> {
    let currency = fetch.currency();
    let is_stated = api.version[1..].parse().is_ok_and(|version: u32| version >= MINIMUM_SINCE_VERSION);
    if !is_stated || !currency.bytes().all(|byte| byte.is_ascii_uppercase()) {
        return Ok(None);
    }
    let gaql = format!(
        "SELECT currency_constant.code, currency_constant.demand_gen_info.minimum_budget_per_day_micros \
         FROM currency_constant WHERE currency_constant.code = '{currency}'"
    );
    let minimum = api.search(&gaql, None)?.rows.pop().map(|record| record.currency_constant.demand_gen_info);
    Ok(minimum.map(|info| info.minimum_budget_per_day_micros.integer()).filter(|&micros| micros > 0))
}
