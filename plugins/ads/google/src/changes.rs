//! The changes to campaigns' statuses and budgets, from Google's change history.

use std::collections::BTreeMap;

use mortise_ads::adapter::{Fetch, every_page, in_chunks};
use mortise_ads::datasets::{CampaignChange, ChangeKind, Query};
use mortise_ads::shift;
use mortise_sdk::{Page, Result};

use crate::api::Api;
use crate::budgets::{HISTORY_DAYS, MAX_CHANGES};
use crate::record::{Campaign, ChangeEvent, Record};

pub fn campaign_changes(query: Query, cursor: Option<String>) -> Result<Page<CampaignChange>> {
    let (api, fetch) = Api::open(query)?;
    fetch.label(in_chunks(cursor.as_deref(), || read(&api, &fetch))?)
}

fn read(api: &Api, fetch: &Fetch) -> Result<Page<CampaignChange>> {
    let (since, mut page) = (fetch.period.start.max(shift(fetch.yesterday, -HISTORY_DAYS)), Page::new(Vec::new()));
    if since > fetch.period.start {
        page.notes.push(format!("Google no longer has the changes from before {since}, so those are not seen."));
    }
    if since > fetch.period.end {
        return Ok(page);
    }
    // A date without a time stands for the start of that day.
    let gaql = format!(
        "SELECT change_event.change_date_time, change_event.change_resource_type, change_event.change_resource_name, \
         change_event.changed_fields, change_event.old_resource, change_event.new_resource FROM change_event \
         WHERE change_event.change_date_time BETWEEN '{since}' AND '{}' \
         AND change_event.change_resource_type IN ('CAMPAIGN', 'CAMPAIGN_BUDGET') \
         ORDER BY change_event.change_date_time DESC LIMIT {MAX_CHANGES}",
        shift(fetch.period.end, 1),
    );
    let events = every_page(|token| api.search(&gaql, token))?;
    page.notes.extend(events.notes);
    if events.rows.len() >= MAX_CHANGES {
        page.notes.push(format!("Google gives only the last {MAX_CHANGES} changes, so earlier ones are not seen."));
    }
    if events.rows.is_empty() {
        return Ok(page);
    }

    // A budget's event names no campaign if several share it, so each campaign is looked up under both ids.
    let gaql = "SELECT campaign.id, campaign.name, campaign_budget.id FROM campaign";
    let records = every_page(|token| api.search(gaql, token))?.rows;
    let mut campaigns = BTreeMap::<_, Vec<&Campaign>>::new();
    for Record { campaign, campaign_budget: budget, .. } in &records {
        campaigns.entry((ChangeKind::Status, &*campaign.id)).or_default().push(campaign);
        campaigns.entry((ChangeKind::Budget, &*budget.id)).or_default().push(campaign);
    }
    for (id, change) in events.rows.iter().filter_map(|record| change_of(&record.change_event)) {
        let changed = campaigns.get(&(change.kind, id)).into_iter().flatten();
        page.rows.extend(changed.map(|campaign| CampaignChange {
            campaign_id: campaign.id.clone(),
            campaign_name: campaign.name.clone(),
            ..change.clone()
        }));
    }
    Ok(page)
}

/// The id of the campaign or budget that an event changed, and the change, if it was to its status or its amount.
fn change_of(event: &ChangeEvent) -> Option<(&str, CampaignChange)> {
    let changed = |field| event.changed_fields.split(',').any(|changed| changed == field);
    let (collection, id) = event.change_resource_name.rsplit_once('/')?;
    let mut change = CampaignChange { date: event.change_date_time?, ..CampaignChange::default() };
    let resources = [&event.old_resource, &event.new_resource];
    if collection.ends_with("/campaignBudgets") && changed("amountMicros") {
        let amounts = resources.map(|resource| resource.campaign_budget.amount_micros);
        [change.old_micros, change.new_micros] = amounts.map(|amount| amount.is_known().then(|| amount.integer()));
        change.kind = ChangeKind::Budget;
    } else if collection.ends_with("/campaigns") && changed("status") {
        let statuses = resources.map(|resource| resource.campaign.status.to_ascii_lowercase());
        [change.old_status, change.new_status] = statuses.map(|status| Some(status).filter(|it| !it.is_empty()));
    } else {
        return None;
    }
    Some((id, change))
}
