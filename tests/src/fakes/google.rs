//! Google's token endpoint and `googleAds:search`.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use axum::http::Method;
use serde_json::{Value, json};

use super::account::{Account, CLIENT_ID, CLIENT_SECRET, generated_term};
use super::gaql::Query;
use super::google_records::{fields_of, records, term_template};
use super::{Reply, Request, World, form};

const VERSIONS: [&str; 4] = ["v23", "v24", "v25", "v26"];
const PAGE_ROWS: usize = 10_000;

/// An error as Google Ads sends it, such as `failure(429, "quotaError", "RESOURCE_EXHAUSTED")`.
pub fn failure(status: u16, family: &str, value: &str) -> Reply {
    let error = json!({"errorCode": {family: value}, "message": value.to_lowercase().replace('_', " ")});
    let details =
        json!([{"@type": "type.googleapis.com/google.ads.googleads.v26.errors.GoogleAdsFailure", "errors": [error]}]);
    Reply::json(status, &json!({"error": {"code": status, "message": "The request failed.", "details": details}}))
}

pub(super) fn token(world: &mut World, request: &Request) -> Result<Reply, Reply> {
    let form = form(&request.body);
    let field = |name: &str| form.get(name).map_or("", String::as_str);
    let refuse = |status, error: &str| Err(Reply::json(status, &json!({"error": error})));
    if request.method != Method::POST || field("grant_type") != "refresh_token" {
        return refuse(400, "unsupported_grant_type");
    }
    if (field("client_id"), field("client_secret")) != (CLIENT_ID, CLIENT_SECRET) {
        return refuse(401, "invalid_client");
    }
    let is_given = |login: &&String| {
        world.rotated.as_ref().and_then(|latest| latest.get(*login)).unwrap_or(login) == field("refresh_token")
    };
    let Some(login) = world.accounts.iter().map(|account| &account.token).find(is_given).cloned() else {
        return refuse(400, "invalid_grant");
    };
    let access_token = format!("ya29.Fake-Access-{:06}", world.requests.len());
    let mut reply = json!({"access_token": access_token, "expires_in": 3599, "token_type": "Bearer"});
    if let Some(latest) = &mut world.rotated {
        let next = format!("1//Fake-Rotated-{:06}", world.requests.len());
        reply["refresh_token"] = json!(next);
        latest.insert(login.clone(), next);
    }
    world.access_tokens.insert(access_token, login);
    Ok(Reply::json(200, &reply))
}

pub(super) fn search(world: &World, request: &Request) -> Result<Reply, Reply> {
    let account = authorize(world, request)?;
    let body: Value = serde_json::from_str(&request.body).unwrap_or_default();
    match body
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, _)| key.as_str())
        .find(|&key| key != "query" && key != "pageToken")
    {
        None => {}
        Some("pageSize") => return Err(failure(400, "requestError", "PAGE_SIZE_NOT_SUPPORTED")),
        Some(_) => return Err(failure(400, "requestError", "UNKNOWN")),
    }
    let text = body["query"].as_str().unwrap_or_default();
    let query = check(text, account)?;

    // A token is good only for the query that it came from.
    let signature = format!("{:x}:", BuildHasherDefault::<DefaultHasher>::default().hash_one(text));
    let start = match body["pageToken"].as_str() {
        None => 0,
        Some(token) => (token.strip_prefix(&signature).and_then(|offset| offset.parse().ok()))
            .ok_or_else(|| failure(400, "requestError", "INVALID_PAGE_TOKEN"))?,
    };
    let mut listed = records(account, &query);
    listed.retain(|record| query.admits(record));
    let total = listed.len() + if query.resource == "search_term_view" { account.generated_terms } else { 0 };
    let end = total.min(start + world.page_rows(PAGE_ROWS));

    let mut rows: Vec<String> = listed.iter().take(end).skip(start).map(|row| query.project(row).to_string()).collect();
    if end > listed.len() {
        rows.extend(generated_terms(account, &query, start.saturating_sub(listed.len())..end - listed.len()));
    }
    let mut members = vec![format!(r#""fieldMask":{}"#, json!(query.field_mask()))];
    members.extend((!rows.is_empty()).then(|| format!(r#""results":[{}]"#, rows.join(","))));
    members.extend((end < total).then(|| format!(r#""nextPageToken":"{signature}{end}""#)));
    Ok(Reply { status: 200, headers: Vec::new(), body: format!("{{{}}}", members.join(",")) })
}

fn authorize<'a>(world: &'a World, request: &Request) -> Result<&'a Account, Reply> {
    let ["", version, "customers", id, "googleAds:search"] = request.path.split('/').collect::<Vec<_>>()[..] else {
        return Err(Reply::json(404, &json!({})));
    };
    if request.method != Method::POST || request.header("content-type") != Some("application/json") {
        return Err(Reply::json(404, &json!({})));
    }
    if !VERSIONS.contains(&version) {
        return Err(failure(400, "requestError", "UNSUPPORTED_VERSION"));
    }
    let login = (request.bearer().and_then(|token| world.access_tokens.get(token)))
        .ok_or_else(|| failure(401, "authenticationError", "OAUTH_TOKEN_INVALID"))?;
    if id.len() != 10 || id.parse::<u64>().is_err() {
        return Err(failure(400, "requestError", "INVALID_CUSTOMER_ID"));
    }
    (world.account(id))
        .filter(|account| account.token == *login && account.manager.as_deref() == request.header("login-customer-id"))
        .ok_or_else(|| failure(403, "authorizationError", "USER_PERMISSION_DENIED"))
}

fn check(text: &str, account: &Account) -> Result<Query, Reply> {
    let refuse = |value| failure(400, "queryError", value);
    let query = Query::parse(text, account).map_err(refuse)?;
    let known = fields_of(&query.resource).ok_or_else(|| refuse("BAD_RESOURCE_TYPE_IN_FROM_CLAUSE"))?;
    let is_known = |field: &String| known.iter().flat_map(|group| group.split(' ')).any(|known| known == field);
    if !query.fields.iter().all(is_known) {
        return Err(refuse("UNRECOGNIZED_FIELD"));
    }
    if query.resource == "change_event" {
        let refuse = |value| Err(failure(400, "changeEventError", value));
        match (query.span, query.limit) {
            (None, _) => return refuse("CHANGE_DATE_RANGE_INFINITE"),
            (Some(span), _) if span.start <= account.days_ago(30) => return refuse("START_DATE_TOO_OLD"),
            (_, None) => return refuse("LIMIT_NOT_SPECIFIED"),
            (_, Some(limit)) if limit > PAGE_ROWS => return refuse("INVALID_LIMIT_CLAUSE"),
            _ => {}
        }
    }
    if query.selects("metrics.auction_insight") && !account.sees_competitors {
        return Err(failure(403, "authorizationError", "METRIC_ACCESS_DENIED"));
    }
    Ok(query)
}

/// Fills in a template, since building half a million JSON values would take longer than the host needs to read them.
fn generated_terms(account: &Account, query: &Query, indexes: std::ops::Range<usize>) -> Vec<String> {
    let template = query.project(&term_template(account)).to_string().replace("\"§conversions§\"", "§conversions§");
    let pieces: Vec<&str> = template.split('§').collect();
    let fill = |index| {
        let (cents, conversions) = generated_term(index);
        pieces.iter().fold(String::with_capacity(template.len() + 32), |row, &piece| match piece {
            "text" => row + "generated search term " + &index.to_string(),
            "cost" => row + &cents.to_string() + "0000",
            "conversions" => row + &conversions.to_string(),
            literal => row + literal,
        })
    };
    indexes.map(fill).collect()
}
