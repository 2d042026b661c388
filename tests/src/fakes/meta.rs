//! Meta's ad account node with its edges, and the background jobs that report on it.

use axum::http::Method;
use serde_json::{Value, json};

use super::account::{Account, Campaign};
use super::meta_insights::{insights, span};
use super::{Reply, Request, World, form, select};

const VERSIONS: [&str; 3] = ["v25.0", "v26.0", "v27.0"];
const DEFAULT_PAGE_ROWS: usize = 25;
const PARAMETERS: [&str; 11] = [
    "fields",
    "limit",
    "after",
    "level",
    "time_range",
    "time_increment",
    "filtering",
    "category",
    "since",
    "until",
    "appsecret_proof",
];
/// A job's id is this and its index.
const FIRST_JOB: usize = 6_000_000;
const JOB_FIELDS: [&str; 5] =
    ["async_status", "async_percent_completion", "error_code", "error_subcode", "error_message"];
const TOO_MUCH: &str = "Please reduce the amount of data you're asking for, then retry your request";

/// An error as Meta sends it. Throttling and bad tokens alike are an `OAuthException` with HTTP 400.
pub fn failure(code: u32, message: &str) -> Reply {
    Reply::json(
        400,
        &json!({"error": {"message": message, "type": "OAuthException", "code": code, "fbtrace_id": "A1"}}),
    )
}

pub(super) fn answer(world: &mut World, request: &Request) -> Result<Reply, Reply> {
    let mut path = request.path.split('/').skip(1);
    let (version, node, edge) = (path.next().unwrap_or(""), path.next().unwrap_or(""), path.next());
    if !VERSIONS.contains(&version) {
        return Err(failure(2635, "You are calling a deprecated version of the Ads API."));
    }
    if !world.accounts.iter().any(|account| Some(&*account.token) == request.bearer()) {
        return Err(failure(190, "Invalid OAuth access token."));
    }
    if let Some(name) = request.unknown_parameter(&PARAMETERS) {
        return Err(failure(100, &format!("Unknown parameter {name}")));
    }
    let job = node.parse::<usize>().ok().and_then(|id| id.checked_sub(FIRST_JOB)).filter(|&job| job < world.jobs.len());
    let [days_at_once, days_in_a_job] = world.max_insight_days.unwrap_or([i32::MAX; 2]);
    let account = authorize(world, job.map_or(request, |job| &world.jobs[job].0), request)?.clone();
    match (&request.method, job, edge) {
        (&Method::POST, None, Some("insights")) => {
            let job = Request { query: form(&request.body), ..request.clone() };
            rows(&account, &job, edge)?;
            world.jobs.push((job, false));
            Ok(Reply::json(200, &json!({"report_run_id": (FIRST_JOB + world.jobs.len() - 1).to_string()})))
        }
        (&Method::GET, Some(job), None) => {
            let (asked, was_polled) = &mut world.jobs[job];
            let mut status = json!({"async_status": "Job Running", "async_percent_completion": 100});
            if std::mem::replace(was_polled, true) {
                status["async_status"] = json!("Job Completed");
                if span(asked)?.days() > days_in_a_job {
                    status = json!({
                        "async_status": "Job Failed",
                        "error_code": 100,
                        "error_subcode": 1487534,
                        "error_message": TOO_MUCH,
                    });
                }
            }
            Ok(Reply::json(200, &selected(&[status], request, &JOB_FIELDS)?[0]))
        }
        (&Method::GET, Some(job), Some("insights")) if world.jobs[job].1 => {
            page(world, &account, request, &rows(&account, &world.jobs[job].0, edge)?)
        }
        (&Method::GET, None, Some("insights")) if span(request)?.days() > days_at_once => {
            Err(Reply { status: 500, ..failure(1, TOO_MUCH) })
        }
        (&Method::GET, None, None) => Ok(Reply::json(200, &rows(&account, request, edge)?[0])),
        (&Method::GET, None, _) => page(world, &account, request, &rows(&account, request, edge)?),
        _ => Err(failure(100, "Unsupported request.")),
    }
}

/// The account in the path of `about`, if the token of `request` may read it.
fn authorize<'a>(world: &'a World, about: &Request, request: &Request) -> Result<&'a Account, Reply> {
    (about.path.split('/').nth(2).and_then(|node| world.account(node.strip_prefix("act_")?)))
        .filter(|account| Some(&*account.token) == request.bearer())
        .ok_or_else(|| failure(100, "Unsupported get request."))
}

/// All the rows of the account's node or of one of its edges, with the fields that were asked for.
fn rows(account: &Account, request: &Request, edge: Option<&str>) -> Result<Vec<Value>, Reply> {
    let live = || account.campaigns.iter().filter(|campaign| !campaign.deleted);
    let (records, known) = match edge {
        None => {
            let node = json!({
                "name": format!("Account {}", account.id),
                "currency": account.currency,
                "timezone_name": account.time_zone,
                "account_status": if account.suspended { 2 } else { 1 },
            });
            (vec![node], "name currency timezone_name account_status")
        }
        Some("campaigns") => (
            live().map(|one| campaign(account, one)).collect(),
            "id name effective_status daily_budget lifetime_budget start_time stop_time objective",
        ),
        Some("adsets") => (
            live().map(|one| ad_set(account, one)).collect(),
            "id name effective_status daily_budget lifetime_budget start_time end_time campaign_id learning_stage_info \
             billing_event bid_amount daily_min_spend_target",
        ),
        Some("activities") => (
            live().filter_map(|one| change(account, one, request)).collect(),
            "object_id object_name event_type event_time extra_data",
        ),
        Some("minimum_budgets") => (
            vec![minimums("XCD", 270), minimums(account.currency, 100)],
            "currency min_daily_budget_imp min_daily_budget_video_views min_daily_budget_high_freq \
             min_daily_budget_low_freq",
        ),
        Some("insights") => return insights(account, request),
        Some(_) => return Err(failure(100, "Unknown path components")),
    };
    selected(&records, request, &Vec::from_iter(known.split(' ')))
}

/// The fields that were asked for. Insights always have their `date_start`.
pub(super) fn selected(records: &[Value], request: &Request, known: &[&str]) -> Result<Vec<Value>, Reply> {
    let asked = request.parameter("fields").unwrap_or("").split(',');
    let fields = Vec::from_iter(asked.chain(known.iter().copied().filter(|&field| field == "date_start")));
    select(records, &fields, known).map_err(|field| failure(100, &format!("{field} is not valid for fields")))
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

fn campaign(account: &Account, campaign: &Campaign) -> Value {
    json!({
        "id": campaign.id.to_string(),
        "name": campaign.name,
        "effective_status": "ACTIVE",
        "objective": objective(campaign),
        "daily_budget": (!campaign.budget_on_ad_set).then(|| campaign.daily_budget.to_string()),
        "stop_time": end_time(account, campaign),
    })
}

pub(super) fn objective(campaign: &Campaign) -> &'static str {
    if campaign.for_reach { "OUTCOME_AWARENESS" } else { "OUTCOME_SALES" }
}

fn ad_set(account: &Account, campaign: &Campaign) -> Value {
    json!({
        "id": format!("2{}", campaign.id),
        "name": format!("{} group", campaign.name),
        "campaign_id": campaign.id.to_string(),
        "effective_status": "ACTIVE",
        "daily_budget": if campaign.budget_on_ad_set { campaign.daily_budget } else { 0 }.to_string(),
        "lifetime_budget": "0",
        "billing_event": "LINK_CLICKS",
        "end_time": end_time(account, campaign),
        "learning_stage_info": {"status": "SUCCESS"},
    })
}

fn end_time(account: &Account, campaign: &Campaign) -> Option<String> {
    Some(account.late_on(campaign.ended_days_ago?).strftime("%FT%T%z").to_string())
}

/// The last change of the category that was asked for, if it is within those dates. Its time is in UTC.
fn change(account: &Account, campaign: &Campaign, request: &Request) -> Option<Value> {
    let amount = |key: &str, times: u64| json!({"type": "payment_amount", key: times * campaign.daily_budget});
    let (days_ago, what, extra) = match request.parameter("category")? {
        "BUDGET" => {
            let extra = json!({"old_value": amount("old_value", 2), "new_value": amount("new_value", 1)});
            (campaign.budget_changed_days_ago, "budget", extra)
        }
        "STATUS" => (campaign.paused_days_ago, "run_status", json!({"old_value": "Active", "new_value": "Inactive"})),
        _ => return None,
    };
    let (id, name, level) = match campaign.budget_on_ad_set {
        true => (format!("2{}", campaign.id), format!("{} group", campaign.name), "ad_set"),
        false => (campaign.id.to_string(), campaign.name.to_owned(), "campaign"),
    };
    let (time, date) = (account.late_on(days_ago?), |name| request.parameter(name)?.parse().ok());
    (time.date() >= date("since")? && date("until").is_none_or(|until| time.date() < until)).then(|| {
        json!({
            "object_id": id,
            "object_name": name,
            "event_type": format!("update_{level}_{what}"),
            "event_time": time.timestamp().strftime("%FT%T+0000").to_string(),
            "extra_data": extra.to_string(),
        })
    })
}

/// An ad set that pays by the click needs five times the budget of one that pays by the impression.
fn minimums(currency: &str, by_impression: u32) -> Value {
    json!({
        "currency": currency,
        "min_daily_budget_imp": by_impression,
        "min_daily_budget_video_views": by_impression,
        "min_daily_budget_high_freq": 5 * by_impression,
        "min_daily_budget_low_freq": 40 * by_impression,
    })
}
