//! TikTok's advertiser, campaign and ad group lists, its integrated report, and its shops' GMV Max report.

use axum::http::Method;
use serde_json::{Value, json};

use super::account::{Account, Campaign, Day, Span, decimal};
use super::{Reply, Request, World, select};

const STORE: &str = "7400000000000000001";
const DEFAULT_PAGE_ROWS: usize = 10;
const PARAMETERS: [&str; 16] = [
    "store_ids",
    "advertiser_id",
    "advertiser_ids",
    "fields",
    "page",
    "page_size",
    "service_type",
    "report_type",
    "data_level",
    "dimensions",
    "metrics",
    "start_date",
    "end_date",
    "filtering",
    "order_field",
    "order_type",
];
const METRICS: [&str; 7] = [
    "campaign_name",
    "spend",
    "impressions",
    "clicks",
    "conversion",
    "complete_payment",
    "total_complete_payment_rate",
];

/// An error as TikTok sends it: with HTTP 200.
pub fn failure(code: u32, message: &str) -> Reply {
    Reply::json(200, &json!({"code": code, "message": message, "request_id": "r1", "data": {}}))
}

pub(super) fn answer(world: &World, request: &Request) -> Result<Reply, Reply> {
    let endpoint = (request.path.strip_prefix("/open_api/v1.3/").filter(|_| request.method == Method::GET))
        .ok_or_else(|| failure(40006, "Invalid API version."))?;
    let token = request.header("access-token");
    if !world.accounts.iter().any(|account| Some(&*account.token) == token) {
        return Err(failure(40105, "Access token is incorrect or has been revoked."));
    }
    let ids = request.json_parameter("advertiser_ids");
    let id = if endpoint == "advertiser/info/" { ids[0].as_str() } else { request.parameter("advertiser_id") };
    let account = (id.and_then(|id| world.account(id)).filter(|account| Some(&*account.token) == token))
        .ok_or_else(|| failure(40001, "No permission to operate this advertiser."))?;
    if let Some(name) = request.unknown_parameter(&PARAMETERS) {
        return Err(invalid(name));
    }

    let live = || account.campaigns.iter().filter(|campaign| !campaign.deleted);
    let rows = match endpoint {
        "advertiser/info/" => {
            let name = format!("Account {}", account.id);
            let status = if account.suspended { "STATUS_LIMIT" } else { "STATUS_ENABLE" };
            let info =
                json!({"name": name, "currency": account.currency, "timezone": account.time_zone, "status": status});
            let fields = request.json_parameter("fields");
            select(&[info], &strings(&fields), &["name", "currency", "timezone", "status"])
                .map_err(|field| invalid(&field))?
        }
        "campaign/get/" => {
            let with_deleted = request.json_parameter("filtering")["secondary_status"] == "CAMPAIGN_STATUS_ALL";
            let listed = account.campaigns.iter().filter(|campaign| with_deleted || !campaign.deleted);
            listed.map(|one| campaign(account, one)).collect()
        }
        "adgroup/get/" => live().map(|one| ad_group(account, one)).collect(),
        "gmv_max/store/list/" => {
            let store = json!({"store_id": STORE, "is_gmv_max_available": true});
            let stores = Vec::from_iter((!account.gmv_max.is_empty()).then_some(store));
            return Ok(Reply::json(200, &json!({"code": 0, "message": "OK", "data": {"store_list": stores}})));
        }
        "gmv_max/report/get/" => gmv_max_report(account, request)?,
        "report/integrated/get/" => report(account, request)?,
        _ => return Err(failure(40006, "Invalid path.")),
    };
    page(world, request, &rows)
}

fn page(world: &World, request: &Request, rows: &[Value]) -> Result<Reply, Reply> {
    let number = |name, default| {
        let number = request.parameter(name).map_or(Some(default), |text| text.parse().ok());
        number.filter(|number| (1..=1000).contains(number)).ok_or_else(|| invalid(name))
    };
    let (page, size) = (number("page", 1)?, world.page_rows(number("page_size", DEFAULT_PAGE_ROWS)?));
    let info =
        json!({"page": page, "page_size": size, "total_number": rows.len(), "total_page": rows.len().div_ceil(size)});
    let list = rows.chunks(size).nth(page - 1).unwrap_or_default();
    Ok(Reply::json(200, &json!({"code": 0, "message": "OK", "data": {"list": list, "page_info": info}})))
}

fn campaign(account: &Account, campaign: &Campaign) -> Value {
    let holds_budget = !campaign.budget_on_ad_set;
    let budget = if holds_budget { Some(campaign.daily_budget) } else { campaign.second_budget };
    json!({
        "campaign_id": campaign.id.to_string(),
        "campaign_name": campaign.name,
        "operation_status": "ENABLE",
        "secondary_status": if campaign.deleted { "CAMPAIGN_STATUS_DELETE" } else { "CAMPAIGN_STATUS_ENABLE" },
        "objective_type": if campaign.for_reach { "REACH" } else { "WEB_CONVERSIONS" },
        "budget": budget.unwrap_or(0) as f64 / 100.0,
        "budget_mode": if budget.is_some() { "BUDGET_MODE_DAY" } else { "BUDGET_MODE_INFINITE" },
        "budget_optimize_on": holds_budget,
        "modify_time": utc(account, campaign.budget_changed_days_ago.filter(|_| holds_budget).unwrap_or(400)),
    })
}

fn ad_group(account: &Account, campaign: &Campaign) -> Value {
    let (holds_budget, ended) = (campaign.budget_on_ad_set, campaign.ended_days_ago);
    let budget = if holds_budget { Some(campaign.daily_budget) } else { campaign.second_budget };
    json!({
        "adgroup_id": format!("2{}", campaign.id),
        "adgroup_name": format!("{} group", campaign.name),
        "campaign_id": campaign.id.to_string(),
        "operation_status": "ENABLE",
        "secondary_status": if ended.is_some() { "ADGROUP_STATUS_TIME_DONE" } else { "ADGROUP_STATUS_DELIVERY_OK" },
        "budget": budget.unwrap_or(0) as f64 / 100.0,
        "budget_mode": if budget.is_some() { "BUDGET_MODE_DYNAMIC_DAILY_BUDGET" } else { "BUDGET_MODE_INFINITE" },
        "schedule_type": if ended.is_some() { "SCHEDULE_START_END" } else { "SCHEDULE_FROM_NOW" },
        "schedule_start_time": utc(account, 1000),
        "schedule_end_time": utc(account, ended.unwrap_or(-3650)),
        "modify_time": utc(account, campaign.budget_changed_days_ago.filter(|_| holds_budget).unwrap_or(400)),
    })
}

fn utc(account: &Account, days_ago: i64) -> String {
    account.late_on(days_ago).timestamp().strftime("%F %T").to_string()
}

fn report(account: &Account, request: &Request) -> Result<Vec<Value>, Reply> {
    let [dimensions, filters] = ["dimensions", "filtering"].map(|name| request.json_parameter(name));
    let dimensions = strings(&dimensions);
    let known_dimensions: &[&str] = match (request.parameter("report_type"), request.parameter("data_level")) {
        (Some("BASIC"), Some("AUCTION_CAMPAIGN")) => &["campaign_id", "stat_time_day", "search_terms"],
        (Some("BASIC"), Some("AUCTION_ADGROUP")) => &["adgroup_id", "stat_time_day"],
        _ => return Err(invalid("data_level")),
    };
    if !dimensions.contains(&known_dimensions[0]) {
        return Err(invalid("dimensions"));
    }
    let daily = dimensions.contains(&"stat_time_day");
    let span = span(request, daily)?;
    let with_deleted = filters[0]
        == json!({"field_name": "campaign_status", "filter_type": "IN", "filter_value": r#"["STATUS_ALL"]"#});

    let records = |campaign: &Campaign, term: Option<&str>, delivery: &dyn Fn(u64) -> Option<Day>| -> Vec<Value> {
        let days = account.report(span, delivery).into_iter().filter(|_| with_deleted || !campaign.deleted);
        days.map(|(date, day)| record(campaign, term, &format!("{date} 00:00:00"), day)).collect()
    };
    let records: Vec<Value> = if dimensions.contains(&"search_terms") {
        // Only Google has excluded terms in its report.
        let terms = account.terms.iter().filter(|term| term.label != Some("EXCLUDED"));
        terms
            .flat_map(|term| records(account.campaign(term.campaign), Some(term.name), &|_| Some(term.daily)))
            .collect()
    } else {
        account.campaigns.iter().flat_map(|campaign| records(campaign, None, &campaign.delivery)).collect()
    };
    lines(&records, request, known_dimensions, &METRICS)
}

fn gmv_max_report(account: &Account, request: &Request) -> Result<Vec<Value>, Reply> {
    if request.json_parameter("store_ids") != json!([STORE]) {
        return Err(invalid("store_ids"));
    }
    let filter = request.json_parameter("filtering");
    let [promotion_type @ ("PRODUCT" | "LIVE")] = strings(&filter["gmv_max_promotion_types"])[..] else {
        return Err(invalid("gmv_max_promotion_types"));
    };
    let span = span(request, request.mentions("stat_time_day"))?;
    let records = account.gmv_max.iter().filter(|item| item.label == Some(promotion_type)).flat_map(|item| {
        account.report(span, |_| Some(item.daily)).into_iter().map(|(date, day)| {
            json!({
                "campaign_id": item.campaign.to_string(),
                "stat_time_day": format!("{date} 00:00:00"),
                "campaign_name": item.name,
                "cost": decimal(day.cents),
                "orders": day.conversions.to_string(),
                "gross_revenue": decimal(day.value_cents),
            })
        })
    });
    let metrics = ["campaign_name", "cost", "orders", "gross_revenue"];
    lines(&Vec::from_iter(records), request, &["campaign_id", "stat_time_day"], &metrics)
}

fn span(request: &Request, daily: bool) -> Result<Span, Reply> {
    Span::parse(request.parameter("start_date"), request.parameter("end_date"), daily)
        .filter(|span| span.days() <= if daily { 30 } else { 365 })
        .ok_or_else(|| failure(40002, "max time span is 30 days when use stat_time_day"))
}

/// The records as a report's lines, with the dimensions and metrics that were asked for out of those known.
fn lines(records: &[Value], request: &Request, dimensions: &[&str], metrics: &[&str]) -> Result<Vec<Value>, Reply> {
    let asked =
        |name, known| select(records, &strings(&request.json_parameter(name)), known).map_err(|name| invalid(&name));
    let (dimensions, metrics) = (asked("dimensions", dimensions)?, asked("metrics", metrics)?);
    let rows = dimensions.into_iter().zip(metrics);
    Ok(rows.map(|(dimensions, metrics)| json!({"dimensions": dimensions, "metrics": metrics})).collect())
}

fn record(campaign: &Campaign, term: Option<&str>, time: &str, day: Day) -> Value {
    json!({
        "campaign_id": campaign.id.to_string(),
        "adgroup_id": format!("2{}", campaign.id),
        "stat_time_day": time,
        "search_terms": term,
        "campaign_name": campaign.name,
        "spend": decimal(day.cents),
        "impressions": day.impressions.to_string(),
        "clicks": day.clicks.to_string(),
        "conversion": day.conversions.to_string(),
        "complete_payment": day.conversions.to_string(),
        "total_complete_payment_rate": if day.value_cents > 0 { decimal(day.value_cents) } else { "-".to_owned() },
    })
}

fn invalid(name: &str) -> Reply {
    failure(40002, &format!("Invalid value: {name}"))
}

fn strings(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}
