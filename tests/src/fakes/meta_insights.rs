//! The rows of Meta's `insights` edge.

use serde_json::{Value, json};

use super::account::{Account, Campaign, Day, Span, decimal};
use super::meta::{failure, objective, selected};
use super::{Reply, Request};

const FIELDS: &str = "date_start campaign_id campaign_name objective spend impressions clicks inline_link_clicks \
    results actions action_values conversions conversion_values";
/// The results of the two ad sets of a campaign whose own is `mixed`.
const MIXED: [&str; 2] = ["conversions:offsite_conversion.fb_pixel_custom.Demo", "actions:complete_registration"];

pub(super) fn span(request: &Request) -> Result<Span, Reply> {
    let range = request.json_parameter("time_range");
    Span::parse(range["since"].as_str(), range["until"].as_str(), request.parameter("time_increment") == Some("1"))
        .ok_or_else(|| failure(100, "Invalid time_range"))
}

pub(super) fn insights(account: &Account, request: &Request) -> Result<Vec<Value>, Reply> {
    let (span, filters) = (span(request)?, request.json_parameter("filtering"));
    let allowed = |field: &str| {
        let mut filters = filters.as_array().into_iter().flatten();
        filters.find(|filter| filter["field"] == field && filter["operator"] == "IN")?["value"].as_array()
    };
    let with_deleted =
        allowed("campaign.effective_status").is_some_and(|statuses| statuses.contains(&json!("DELETED")));
    let is_asked = |campaign: &Campaign| {
        (with_deleted || !campaign.deleted)
            && allowed("campaign.id").is_none_or(|ids| ids.contains(&json!(campaign.id.to_string())))
    };
    // `ad_set` is the first digit of the ad set's id.
    let rows = |campaign: &Campaign, ad_set: u8, result: &str, delivery: &dyn Fn(u64) -> Option<Day>| -> Vec<Value> {
        let row = |(date, day)| {
            let mut row = metrics(day, if campaign.for_reach { "reach" } else { result });
            row["date_start"] = json!(date);
            row["campaign_id"] = json!(campaign.id.to_string());
            row["campaign_name"] = json!(campaign.name);
            row["objective"] = json!(objective(campaign));
            row["adset_id"] = json!(format!("{ad_set}{}", campaign.id));
            row
        };
        account.report(span, delivery).into_iter().filter(|_| is_asked(campaign)).map(row).collect()
    };
    let whole = |campaign: &Campaign| rows(campaign, 2, campaign.meta_result, &campaign.delivery);
    let ad_sets = |campaign: &Campaign| match campaign.meta_result {
        "mixed" => {
            let unpaid = |ago| (campaign.delivery)(ago).map(|day| Day { cents: 0, ..day });
            [rows(campaign, 2, MIXED[0], &campaign.delivery), rows(campaign, 3, MIXED[1], &unpaid)].concat()
        }
        _ => whole(campaign),
    };
    let ads = account.keywords.iter().flat_map(|ad| {
        let campaign = account.campaign(ad.campaign);
        rows(campaign, 2, campaign.meta_result, &|_| Some(ad.daily)).into_iter().map(|mut row| {
            let (quality, others) = match ad.label {
                None => ("UNKNOWN", "UNKNOWN"),
                Some("1" | "2" | "3" | "4") => ("BELOW_AVERAGE_20", "AVERAGE"),
                Some(_) => ("ABOVE_AVERAGE", "ABOVE_AVERAGE"),
            };
            row["ad_name"] = json!(ad.name);
            row["quality_ranking"] = json!(quality);
            row["engagement_rate_ranking"] = json!(others);
            row["conversion_rate_ranking"] = json!(others);
            row
        })
    });
    let (records, own): (Vec<Value>, &[&str]) = match request.parameter("level") {
        Some("campaign") => (account.campaigns.iter().flat_map(whole).collect(), &[]),
        Some("adset") => (account.campaigns.iter().flat_map(ad_sets).collect(), &["adset_id"]),
        Some("ad") => {
            (ads.collect(), &["ad_name", "quality_ranking", "engagement_rate_ranking", "conversion_rate_ranking"])
        }
        _ => return Err(failure(100, "Invalid level")),
    };
    selected(&records, request, &Vec::from_iter(FIELDS.split(' ').chain(own.iter().copied())))
}

/// Every metric is a string, and `clicks` counts likes and the like too. One purchase goes by three names, and a custom
/// event has its own name only under `conversions`.
fn metrics(day: Day, result: &str) -> Value {
    let (actions, conversions): (&[&str], &[&str]) = match result.split_once(':') {
        Some((_, "offsite_conversion.fb_pixel_purchase")) => {
            (&["purchase", "omni_purchase", "offsite_conversion.fb_pixel_purchase"], &[])
        }
        Some(("actions", event)) => (&[event], &[]),
        Some((_, event)) => (&["offsite_conversion.fb_pixel_custom"], &[event]),
        None => (&[], &[]),
    };
    let list = |names: &[&str], value: String| {
        let entries = names.iter().map(|name| json!({"action_type": name, "value": value}));
        (day.conversions > 0 && !names.is_empty()).then(|| Vec::from_iter(entries))
    };
    let mut all_actions = list(actions, day.conversions.to_string()).unwrap_or_default();
    all_actions.push(json!({"action_type": "link_click", "value": day.clicks.to_string()}));
    let mut results = json!({"indicator": result});
    let count = if result == "reach" { day.impressions } else { day.conversions };
    if count > 0 && result != "mixed" {
        results["values"] = json!([{"value": count.to_string(), "attribution_windows": ["default"]}]);
    }
    json!({
        "spend": decimal(day.cents),
        "impressions": day.impressions.to_string(),
        "clicks": (day.clicks * 2).to_string(),
        "inline_link_clicks": day.clicks.to_string(),
        "results": [results],
        "actions": all_actions,
        "action_values": list(actions, decimal(day.value_cents)),
        "conversions": list(conversions, day.conversions.to_string()),
        "conversion_values": list(conversions, decimal(day.value_cents)),
    })
}
