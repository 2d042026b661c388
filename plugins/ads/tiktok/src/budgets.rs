//! The running budgets, with when each last changed and the least that it may be.

use std::collections::{BTreeMap, BTreeSet};

use mortise_ads::adapter::{Fetch, in_chunks};
use mortise_ads::datasets::{Budget, Query};
use mortise_ads::millionths;
use mortise_sdk::{Page, Result};

use crate::api::Api;
use crate::datasets::note_missing_conversions;
use crate::objects::{Object, Tree, trees};
use crate::report::{Line, REVENUE, by_ad_group, by_campaign};

/// The least daily budgets, in units of a currency whose ratio is 1.
const CAMPAIGN_MINIMUM: f64 = 50.0;
const AD_GROUP_MINIMUM: f64 = 20.0;

pub fn budgets(query: Query, cursor: Option<String>) -> Result<Page<Budget>> {
    let (api, fetch) = Api::open(query)?;
    fetch.label(in_chunks(cursor.as_deref(), || read(&api, &fetch))?)
}

fn read(api: &Api, fetch: &Fetch) -> Result<Page<Budget>> {
    let (mut trees, mut page) = (trees(api)?, Page::new(Vec::new()));
    page.notes = trees.notes;
    trees.rows.retain(|tree| tree.is_active(fetch));

    let mut delivery = BTreeMap::new();
    for request in [by_campaign(api, fetch.period, None, &[REVENUE]), by_ad_group(api, fetch.period)] {
        let mut all = api.listing::<Line>(&request)?;
        note_missing_conversions(&mut all);
        page.notes.extend(all.notes);
        for Line { dimensions: ids, metrics } in all.rows {
            delivery
                .insert(if ids.adgroup_id.is_empty() { ids.campaign_id } else { ids.adgroup_id }, metrics.delivery());
        }
    }

    let (least_of_campaign, least_of_ad_group) = minimums(fetch.currency(), &trees.rows);
    for tree @ Tree { campaign, .. } in &trees.rows {
        let budget = |holder: &Object, id: &String, name, least: i64| Budget {
            budget_id: id.clone(),
            name,
            campaign_id: Some(campaign.campaign_id.clone()),
            campaign_name: Some(campaign.campaign_name.clone()),
            daily_micros: holder.daily_micros(),
            min_daily_micros: Some(least),
            changed_on: holder.modified_on(fetch),
            changes_known: holder.modified_on(fetch).is_some(),
            goal: goal(
                campaign,
                if holder.adgroup_id.is_empty() { &tree.ad_groups } else { std::slice::from_ref(holder) },
            ),
            metrics: delivery.get(id).copied().unwrap_or_default(),
            ..Budget::default()
        };
        let groups = tree.running_ad_groups(fetch);
        if tree.campaign_holds_budget() {
            let least = least_of_campaign.max(least_of_ad_group.saturating_mul(groups.count() as i64));
            page.rows.push(budget(campaign, &campaign.campaign_id, campaign.campaign_name.clone(), least));
        } else {
            let spent = delivery.get(&campaign.campaign_id).map_or(0, |metrics| metrics.cost_micros);
            let headroom = campaign.daily_micros().map(|cap| (cap - spent / i64::from(fetch.period.days())).max(0));
            page.rows.extend(groups.map(|group| {
                let name = format!("{} / {}", campaign.campaign_name, group.adgroup_name);
                Budget {
                    campaign_headroom_micros: headroom,
                    ..budget(group, &group.adgroup_id, name, least_of_ad_group)
                }
            }));
        }
    }
    Ok(page)
}

/// The objective, and the events that these ad groups count as conversions. Unlike events must not be compared.
fn goal(campaign: &Object, ad_groups: &[Object]) -> Option<String> {
    let events = BTreeSet::from_iter(ad_groups.iter().filter_map(|group| group.optimization_event.as_deref()));
    let objective = campaign.objective_type.as_deref()?;
    Some(Vec::from_iter([objective].into_iter().chain(events)).join(" "))
}

/// The least daily micros of a campaign and of an ad group. No API gives them.
fn minimums(currency: &str, trees: &[Tree]) -> (i64, i64) {
    let ratio = match currency {
        "USD" | "EUR" | "GBP" | "AUD" | "CAD" | "BRL" => 1.0,
        "MXN" | "SEK" | "THB" => 10.0,
        "JPY" | "INR" => 100.0,
        "KRW" => 1000.0,
        "IDR" | "VND" => 10_000.0,
        // In any other currency, the smallest budgets that the account already has are the least known to be accepted.
        _ => {
            let of_campaigns = trees.iter().filter_map(|tree| tree.campaign.daily_micros());
            let own_budgets = trees.iter().filter(|tree| !tree.campaign_holds_budget());
            let of_ad_groups = own_budgets.flat_map(|tree| &tree.ad_groups).filter_map(Object::daily_micros);
            let of_campaign = of_campaigns.min();
            let implied = of_campaign.map(|micros| (micros as f64 * AD_GROUP_MINIMUM / CAMPAIGN_MINIMUM) as i64);
            return (of_campaign.unwrap_or(0), of_ad_groups.chain(implied).min().unwrap_or(0));
        }
    };
    (millionths(CAMPAIGN_MINIMUM * ratio), millionths(AD_GROUP_MINIMUM * ratio))
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_goal_has_the_objective_and_each_event_once() {
        let campaign = from_value::<Object>(json!({"objective_type": "WEB_CONVERSIONS"})).unwrap();
        let group = |event: Option<&str>| from_value::<Object>(json!({"optimization_event": event})).unwrap();
        assert_eq!(goal(&campaign, &[group(None)]).unwrap(), "WEB_CONVERSIONS");
        let groups = [group(Some("SHOPPING")), group(Some("ON_WEB_CART")), group(Some("SHOPPING"))];
        assert_eq!(goal(&campaign, &groups).unwrap(), "WEB_CONVERSIONS ON_WEB_CART SHOPPING");
    }

    #[test]
    fn minimums_follow_the_currency_or_else_the_accounts_smallest_budgets() {
        let object = |budget: u32, shares_out: bool| {
            let fields = json!({"budget": budget, "budget_mode": "BUDGET_MODE_DAY", "budget_optimize_on": shares_out});
            from_value::<Object>(fields).unwrap()
        };
        let trees = [
            // This ad group's budget is ignored, so it proves nothing.
            Tree { campaign: object(900, true), ad_groups: vec![object(1, false)] },
            Tree { campaign: object(2000, false), ad_groups: vec![object(300, false)] },
        ];
        for (currency, campaign, ad_group) in [("USD", 50.0, 20.0), ("JPY", 5000.0, 2000.0), ("CZK", 900.0, 300.0)] {
            assert_eq!(minimums(currency, &trees), (millionths(campaign), millionths(ad_group)), "{currency}");
        }
    }
}
