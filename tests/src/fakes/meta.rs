//! Meta's ad account node, with its `campaigns`, `adsets` and `insights` edges.

use axum::http::Method;
use serde_json::{Value, json};

use super::account::{Account, Campaign, Day, Span, decimal};
use super::{Reply, Request, World, select};

const VERSIONS: [&str; 3] = ["v25.0", "v26.0", "v27.0"];
const DEFAULT_PAGE_ROWS: usize = 25;
const PARAMETERS: [&str; 8] =
    ["fields", "limit", "after", "level", "time_range", "time_increment", "filtering", "appsecret_proof"];
const METRICS: [&str; 6] = ["spend", "impressions", "clicks", "inline_link_clicks", "actions", "action_values"];

/// An error as Meta sends it. Throttling and bad tokens alike are an `OAuthException` with HTTP 400.
pub fn failure(code: u32, message: &str) -> Reply {
    Reply::json(
        400,
        &json!({"error": {"message": message, "type": "OAuthException", "code": code, "fbtrace_id": "A1"}}),
    )
}

pub(super) fn answer(world: &World, request: &Request) -> Result<Reply, Reply> {
    let mut path = request.path.split('/').skip(1);
    let (version, node, edge) = (path.next().unwrap_or(""), path.next().unwrap_or(""), path.next());
    if !VERSIONS.contains(&version) {
        return Err(failure(2635, "You are calling a deprecated version of the Ads API."));
    }
    if !world.accounts.iter().any(|account| Some(&*account.token) == request.bearer()) {
        return Err(failure(190, "Invalid OAuth access token."));
    }
    let account = (node.strip_prefix("act_").and_then(|id| world.account(id)))
        .filter(|account| request.method == Method::GET && Some(&*account.token) == request.bearer())
        .ok_or_else(|| failure(100, "Unsupported get request."))?;
    if let Some(name) = request.unknown_parameter(&PARAMETERS) {
        return Err(failure(100, &format!("Unknown parameter {name}")));
    }

    let live = || account.campaigns.iter().filter(|campaign| !campaign.deleted);
    let budgeted = ["id", "name", "effective_status", "daily_budget", "lifetime_budget", "start_time"];
    let (records, known) = match edge {
        None => {
            let name = format!("Account {}", account.id);
            let node = json!({
                "name": name,
                "currency": account.currency,
                "timezone_name": account.time_zone,
                "account_status": if account.suspended { 2 } else { 1 },
            });
            (vec![node], vec!["name", "currency", "timezone_name", "account_status"])
        }
        Some("campaigns") => (live().map(campaign).collect(), [&budgeted[..], &["objective", "stop_time"]].concat()),
        Some("adsets") => (
            live().map(ad_set).collect(),
            [&budgeted[..], &["campaign_id", "end_time", "learning_stage_info"]].concat(),
        ),
        Some("insights") => insights(account, request)?,
        Some(_) => return Err(failure(100, "Unknown path components")),
    };
    let mut fields: Vec<&str> = request.parameter("fields").unwrap_or("").split(',').collect();
    if edge == Some("insights") {
        fields.push("date_start");
    }
    let rows =
        select(&records, &fields, &known).map_err(|field| failure(100, &format!("{field} is not valid for fields")))?;
    if edge.is_none() { Ok(Reply::json(200, &rows[0])) } else { page(world, account, request, &rows) }
}

fn page(world: &World, account: &Account, request: &Request, rows: &[Value]) -> Result<Reply, Reply> {
    let number =
        |text: Option<&str>| text.and_then(|text| text.parse().ok()).ok_or_else(|| failure(100, "Invalid paging"));
    let start = request.parameter("after").map_or(Ok(0), |cursor| number(cursor.strip_prefix("Q+/=")))?;
    let limit = request.parameter("limit").map_or(Ok(DEFAULT_PAGE_ROWS), |limit| number(Some(limit)))?;
    let end = rows.len().min(start + world.page_rows(limit));
    let mut body = json!({"data": rows.get(start..end).unwrap_or_default()});
    if start < end {
        body["paging"] = json!({"cursors": {"before": format!("Q+/={start}"), "after": format!("Q+/={end}")}});
    }
    if end < rows.len() {
        let query =
            url::form_urlencoded::Serializer::new(String::new()).append_pair("access_token", &account.token).finish();
        body["paging"]["next"] = json!(format!("https://graph.facebook.com{}?{query}", request.path));
    }
    Ok(Reply::json(200, &body))
}

fn campaign(campaign: &Campaign) -> Value {
    json!({
        "id": campaign.id.to_string(),
        "name": campaign.name,
        "effective_status": "ACTIVE",
        "objective": if campaign.for_reach { "OUTCOME_AWARENESS" } else { "OUTCOME_SALES" },
        "daily_budget": (!campaign.budget_on_ad_set).then(|| campaign.daily_budget.to_string()),
    })
}

fn ad_set(campaign: &Campaign) -> Value {
    json!({
        "id": format!("2{}", campaign.id),
        "name": format!("{} group", campaign.name),
        "campaign_id": campaign.id.to_string(),
        "effective_status": "ACTIVE",
        "daily_budget": if campaign.budget_on_ad_set { campaign.daily_budget } else { 0 }.to_string(),
        "lifetime_budget": "0",
        "learning_stage_info": {"status": "SUCCESS"},
    })
}

fn insights(account: &Account, request: &Request) -> Result<(Vec<Value>, Vec<&'static str>), Reply> {
    let range = request.json_parameter("time_range");
    let span =
        Span::parse(range["since"].as_str(), range["until"].as_str(), request.parameter("time_increment") == Some("1"))
            .ok_or_else(|| failure(100, "Invalid time_range"))?;
    let filter = &request.json_parameter("filtering")[0];
    let with_deleted = filter["field"] == "campaign.effective_status"
        && filter["operator"] == "IN"
        && filter["value"].as_array().is_some_and(|statuses| statuses.contains(&json!("DELETED")));
    let rows = |campaign: &Campaign, delivery: &dyn Fn(u64) -> Option<Day>| -> Vec<Value> {
        let row = |(date, day)| {
            let mut row = metrics(day);
            row["date_start"] = json!(date);
            row["campaign_id"] = json!(campaign.id.to_string());
            row["campaign_name"] = json!(campaign.name);
            row["adset_id"] = json!(format!("2{}", campaign.id));
            row
        };
        account.report(span, delivery).into_iter().filter(|_| with_deleted || !campaign.deleted).map(row).collect()
    };
    let campaigns = || account.campaigns.iter().flat_map(|campaign| rows(campaign, &campaign.delivery)).collect();
    let ads = account.keywords.iter().flat_map(|ad| {
        rows(account.campaign(ad.campaign), &|_| Some(ad.daily)).into_iter().map(|mut row| {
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
    let (records, own): (_, &[&str]) = match request.parameter("level") {
        Some("campaign") => (campaigns(), &[]),
        Some("adset") => (campaigns(), &["adset_id"]),
        Some("ad") => {
            (ads.collect(), &["ad_name", "quality_ranking", "engagement_rate_ranking", "conversion_rate_ranking"])
        }
        _ => return Err(failure(100, "Invalid level")),
    };
    Ok((records, [&METRICS[..], &["date_start", "campaign_id", "campaign_name"], own].concat()))
}

/// Every metric is a string, one purchase goes by three names, and `clicks` counts likes and the like too.
fn metrics(day: Day) -> Value {
    let purchases = |value: String| {
        let names = ["purchase", "omni_purchase", "offsite_conversion.fb_pixel_purchase"];
        let mut actions = vec![json!({"action_type": "link_click", "value": day.clicks.to_string()})];
        actions.extend(names.map(|name| json!({"action_type": name, "value": value})));
        (day.conversions > 0).then_some(actions)
    };
    json!({
        "spend": decimal(day.cents),
        "impressions": day.impressions.to_string(),
        "clicks": (day.clicks * 2).to_string(),
        "inline_link_clicks": day.clicks.to_string(),
        "actions": purchases(day.conversions.to_string()),
        "action_values": purchases(decimal(day.value_cents)),
    })
}
