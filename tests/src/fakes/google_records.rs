//! An account as the records behind Google's resources: flat objects whose keys are GAQL field names.

use serde_json::{Value, json};

use super::account::{Account, Campaign, Day, Item, Span};
use super::gaql::Query;

const METRICS: &str = "metrics.impressions metrics.clicks metrics.cost_micros metrics.conversions \
    metrics.conversions_value segments.date";
const CAMPAIGN: &str = "campaign.id campaign.name campaign.status campaign.primary_status \
    campaign.primary_status_reasons campaign.advertising_channel_type campaign.bidding_strategy_type \
    campaign.end_date_time";
const AD_GROUP: &str = "ad_group.id ad_group.name ad_group.status";

/// The fields that may be selected from a resource, in groups separated by spaces.
pub fn fields_of(resource: &str) -> Option<&'static [&'static str]> {
    Some(match resource {
        "customer" => &[
            "customer.id customer.descriptive_name customer.currency_code customer.time_zone",
            "customer.manager customer.status",
        ],
        "campaign" => &[
            CAMPAIGN,
            METRICS,
            "campaign_budget.id campaign_budget.amount_micros campaign_budget.period segments.ad_network_type",
            "segments.ad_using_product_data",
            "metrics.search_impression_share metrics.search_top_impression_share \
             metrics.search_absolute_top_impression_share metrics.search_budget_lost_impression_share \
             metrics.search_rank_lost_impression_share",
            "segments.auction_insight_domain metrics.auction_insight_search_impression_share \
             metrics.auction_insight_search_overlap_rate metrics.auction_insight_search_outranking_share \
             metrics.auction_insight_search_position_above_rate",
        ],
        "search_term_view" => &[CAMPAIGN, AD_GROUP, METRICS, "search_term_view.search_term search_term_view.status"],
        "campaign_search_term_view" => {
            &[CAMPAIGN, METRICS, "campaign_search_term_view.search_term segments.search_term_targeting_status"]
        }
        "keyword_view" => &[
            CAMPAIGN,
            AD_GROUP,
            METRICS,
            "ad_group_criterion.criterion_id ad_group_criterion.status ad_group_criterion.negative \
             ad_group_criterion.keyword.text ad_group_criterion.keyword.match_type \
             ad_group_criterion.quality_info.quality_score ad_group_criterion.quality_info.creative_quality_score \
             ad_group_criterion.quality_info.post_click_quality_score \
             ad_group_criterion.quality_info.search_predicted_ctr",
        ],
        "asset_group" => &[
            CAMPAIGN,
            METRICS,
            "asset_group.id asset_group.name asset_group.ad_strength",
            "asset_group.status asset_group.primary_status_reasons",
        ],
        "change_event" => &[
            "change_event.change_date_time change_event.change_resource_type change_event.change_resource_name",
            "change_event.changed_fields change_event.old_resource change_event.new_resource",
        ],
        "currency_constant" => {
            &["currency_constant.code currency_constant.demand_gen_info.minimum_budget_per_day_micros"]
        }
        _ => return None,
    })
}

pub fn records(account: &Account, query: &Query) -> Vec<Value> {
    // Without dates Google reports all time.
    let span = query.span.unwrap_or(Span { start: account.days_ago(1000), end: account.days_ago(0), daily: false });
    let with_metrics = |record: Value, delivery: &dyn Fn(u64) -> Option<Day>| -> Vec<Value> {
        let days = account.report(span, delivery).into_iter();
        days.map(|(date, day)| merge([record.clone(), metrics(day), json!({"segments.date": date})])).collect()
    };
    let items = |items: &[Item], fields: fn(&Item) -> Value| -> Vec<Value> {
        let record = |item: &Item| merge([campaign(account, account.campaign(item.campaign)), fields(item)]);
        items.iter().flat_map(|item| with_metrics(record(item), &|_| Some(item.daily))).collect()
    };
    let campaigns = account.campaigns.iter();
    match query.resource.as_str() {
        "customer" => vec![customer(account)],
        "search_term_view" => {
            let mut terms = items(&account.terms, term);
            terms.retain(|term| term["campaign.advertising_channel_type"] != "PERFORMANCE_MAX");
            terms
        }
        "campaign_search_term_view" => items(&account.terms, term),
        "keyword_view" => items(&account.keywords, keyword),
        "asset_group" => items(&account.asset_groups, asset_group),
        "change_event" => campaigns.flat_map(|campaign| changes(account, campaign, span)).collect(),
        "currency_constant" => vec![json!({
            "currency_constant.code": account.currency,
            "currency_constant.demand_gen_info.minimum_budget_per_day_micros": "5000000",
        })],
        _ if query.selects("segments.ad_network_type") => items(&account.channels, channel),
        _ if query.selects("segments.auction_insight_domain") => {
            campaigns.filter(|campaign| campaign.shares.is_some()).map(|of| competitor(account, of)).collect()
        }
        _ if query.selects("metrics.") => {
            campaigns.flat_map(|one| with_metrics(campaign(account, one), &one.delivery)).collect()
        }
        _ => campaigns.map(|one| campaign(account, one)).collect(),
    }
}

/// A search term whose text, cost and conversions are the placeholders `§text§`, `§cost§` and `§conversions§`.
pub fn term_template(account: &Account) -> Value {
    let item = Item { campaign: 12, name: "§text§", label: Some("NONE"), daily: Day::new([0, 20, 2, 0, 0]) };
    let placeholders = json!({"metrics.cost_micros": "§cost§", "metrics.conversions": "§conversions§"});
    merge([campaign(account, account.campaign(item.campaign)), term(&item), metrics(item.daily), placeholders])
}

fn customer(account: &Account) -> Value {
    json!({
        "customer.id": account.id,
        "customer.descriptive_name": format!("Account {}", account.id),
        "customer.currency_code": account.currency,
        "customer.time_zone": account.time_zone,
        "customer.manager": false,
        "customer.status": if account.suspended { "SUSPENDED" } else { "ENABLED" },
    })
}

fn campaign(account: &Account, campaign: &Campaign) -> Value {
    let share = |index: usize| campaign.shares.map(|shares| shares[index]);
    let limited = share(1) > Some(0.1);
    let primary_status = match (campaign.deleted, campaign.ended_days_ago, limited) {
        (true, ..) => "REMOVED",
        (_, Some(_), _) => "ENDED",
        (.., true) => "LIMITED",
        _ => "ELIGIBLE",
    };
    json!({
        "campaign.end_date_time": campaign.ended_days_ago.map(|ago| format!("{} 23:59:59", account.days_ago(ago))),
        "campaign.id": campaign.id.to_string(),
        "campaign.name": campaign.name,
        "campaign.status": if campaign.deleted { "REMOVED" } else { "ENABLED" },
        "campaign.primary_status": primary_status,
        "campaign.primary_status_reasons": limited.then_some(["BUDGET_CONSTRAINED"]),
        "campaign.advertising_channel_type": campaign.kind,
        "campaign.bidding_strategy_type": if campaign.for_reach { "TARGET_CPM" } else { "MAXIMIZE_CONVERSIONS" },
        "campaign_budget.id": format!("9{}", campaign.id),
        "campaign_budget.amount_micros": (campaign.daily_budget * 10_000).to_string(),
        "campaign_budget.period": "DAILY",
        "metrics.search_impression_share": share(0),
        "metrics.search_budget_lost_impression_share": share(1),
        "metrics.search_rank_lost_impression_share": share(2),
        "metrics.search_top_impression_share": share(0).map(|won| won / 2.0),
        "metrics.search_absolute_top_impression_share": share(0).map(|_| 0.0999),
        "ad_group.id": format!("2{}", campaign.id),
        "ad_group.name": format!("{} group", campaign.name),
        "ad_group.status": "ENABLED",
    })
}

/// The last changes to a campaign's budget and status, if they fall in the span.
fn changes(account: &Account, campaign: &Campaign, span: Span) -> impl Iterator<Item = Value> {
    let event = |days_ago: Option<i64>, [kind, name, fields]: [&str; 3], [old, new]: [Value; 2]| {
        let day = account.days_ago(days_ago?);
        // A date without a time stands for the start of that day.
        (span.start..span.end).contains(&day).then(|| {
            json!({
                "change_event.change_date_time": format!("{day} 09:30:00.123456"),
                "change_event.change_resource_type": kind,
                "change_event.change_resource_name": format!("customers/{}/{name}{}", account.id, campaign.id),
                "change_event.changed_fields": fields,
                "change_event.old_resource": old,
                "change_event.new_resource": new,
            })
        })
    };
    let amount = |times: u64| (times * campaign.daily_budget * 10_000).to_string();
    let amounts = [2, 1].map(|times| json!({"campaignBudget": {"amountMicros": amount(times)}}));
    let statuses = ["ENABLED", "PAUSED"].map(|status| json!({"campaign": {"status": status}}));
    let budget = ["CAMPAIGN_BUDGET", "campaignBudgets/9", "amountMicros,name"];
    let status = event(campaign.paused_days_ago, ["CAMPAIGN", "campaigns/", "status"], statuses);
    event(campaign.budget_changed_days_ago, budget, amounts).into_iter().chain(status)
}

fn channel(channel: &Item) -> Value {
    json!({"segments.ad_network_type": channel.name, "segments.ad_using_product_data": channel.label.is_some()})
}

fn asset_group(group: &Item) -> Value {
    let disapproved = group.label == Some("DISAPPROVED");
    json!({
        "asset_group.id": "31",
        "asset_group.name": group.name,
        "asset_group.status": "ENABLED",
        "asset_group.ad_strength": if disapproved { Some("GOOD") } else { group.label },
        "asset_group.primary_status_reasons": disapproved.then_some(["ASSET_GROUP_DISAPPROVED"]),
    })
}

fn term(term: &Item) -> Value {
    json!({
        "search_term_view.search_term": term.name,
        "search_term_view.status": term.label,
        "campaign_search_term_view.search_term": term.name,
        "segments.search_term_targeting_status": term.label,
    })
}

fn keyword(keyword: &Item) -> Value {
    let score = keyword.label.map(|score| score.parse::<u8>().expect("a quality score"));
    let landing_page = score.map(|score| if score < 5 { "BELOW_AVERAGE" } else { "ABOVE_AVERAGE" });
    json!({
        "ad_group_criterion.criterion_id": "41",
        "ad_group_criterion.status": "ENABLED",
        "ad_group_criterion.negative": false,
        "ad_group_criterion.keyword.text": keyword.name,
        "ad_group_criterion.keyword.match_type": "PHRASE",
        "ad_group_criterion.quality_info.quality_score": score,
        "ad_group_criterion.quality_info.creative_quality_score": score.map(|_| "AVERAGE"),
        "ad_group_criterion.quality_info.post_click_quality_score": landing_page,
        "ad_group_criterion.quality_info.search_predicted_ctr": score.map(|_| "AVERAGE"),
    })
}

fn competitor(account: &Account, of: &Campaign) -> Value {
    let rival = json!({
        "segments.auction_insight_domain": "rival.example",
        "metrics.auction_insight_search_impression_share": 0.4,
        "metrics.auction_insight_search_overlap_rate": of.shares.map(|[won, ..]| won + 0.25),
        "metrics.auction_insight_search_outranking_share": 0.2,
        "metrics.auction_insight_search_position_above_rate": 0.6,
    });
    merge([campaign(account, of), rival])
}

/// Integers are strings, and a zero is left out.
fn metrics(day: Day) -> Value {
    let unless_zero = |number: u64| (number > 0).then_some(number);
    let integer = |number| unless_zero(number).map(|number| number.to_string());
    json!({
        "metrics.cost_micros": integer(day.cents * 10_000),
        "metrics.impressions": integer(day.impressions),
        "metrics.clicks": integer(day.clicks),
        "metrics.conversions": unless_zero(day.conversions),
        "metrics.conversions_value": unless_zero(day.value_cents).map(|cents| cents as f64 / 100.0),
    })
}

fn merge<const N: usize>(records: [Value; N]) -> Value {
    let fields =
        records.into_iter().filter_map(|record| if let Value::Object(fields) = record { Some(fields) } else { None });
    Value::Object(fields.flatten().collect())
}
