//! The three platforms' sign-ins, and their lists of a login's accounts. Whoever signs in gets the first account's login.

use serde_json::{Value, json};

use super::account::{Account, CLIENT_ID, CLIENT_SECRET};
use super::{Reply, Request, World, form, google, meta, tiktok};

/// Meta's first token, which opens nothing here, so that a host must trade it.
const SHORT_TOKEN: &str = "Fake-Short-Lived-Token";

/// None for a request that is about something else.
pub(super) fn answer(world: &mut World, request: &Request) -> Option<Result<Reply, Reply>> {
    let path = request.path.as_str();
    Some(match path {
        "/o/oauth2/v2/auth" | "/v27.0/dialog/oauth" => authorize(world, request, "client_id", "code"),
        "/portal/auth" => authorize(world, request, "app_id", "auth_code"),
        "/token" if request.body.contains("grant_type=authorization_code") => google_token(world, request),
        "/v27.0/oauth/access_token" => meta_token(world, request),
        "/open_api/v1.3/oauth2/access_token/" => tiktok_token(world, request),
        "/v26/customers:listAccessibleCustomers" => google_accounts(world, request, None),
        _ if request.body.contains("FROM customer_client") => google_accounts(world, request, path.split('/').nth(3)),
        "/v27.0/me/adaccounts" => {
            let row = |account: &Account| json!({ "account_id": account.id, "name": name_of(account) });
            Ok(Reply::json(200, &json!({ "data": Vec::from_iter(seen_by(world, request.bearer()).map(row)) })))
        }
        "/open_api/v1.3/advertiser/info/" if request.json_parameter("fields")[0] == "advertiser_id" => {
            let asked = request.json_parameter("advertiser_ids").to_string();
            let seen = seen_by(world, request.header("access-token")).filter(|account| asked.contains(&account.id));
            let list =
                Vec::from_iter(seen.map(|account| json!({ "advertiser_id": account.id, "name": name_of(account) })));
            Ok(Reply::json(200, &json!({ "code": 0, "message": "OK", "data": { "list": list } })))
        }
        _ => return None,
    })
}

fn authorize(world: &mut World, request: &Request, client: &str, code_name: &str) -> Result<Reply, Reply> {
    let back = request.parameter("redirect_uri").filter(|_| request.parameter(client) == Some(CLIENT_ID));
    let mut back: url::Url = back.ok_or_else(|| Reply::text(400, "Unknown client."))?.parse().expect("a URL");
    let code = format!("Fake-Code-{:06}", world.requests.len());
    back.query_pairs_mut().append_pair(code_name, &code).append_pair("state", request.parameter("state").unwrap_or(""));
    world.codes.insert(code, request.clone());
    Ok(Reply::text(302, "").with_header("location", back))
}

/// The request that a form's code was given for. A code is good once, for its own client and redirect URI.
fn redeem(world: &mut World, request: &Request) -> Option<Request> {
    let form = form(&request.body);
    let asked = world.codes.remove(form.get("code")?)?;
    (is_client(request) && asked.query.get("redirect_uri") == form.get("redirect_uri")).then_some(asked)
}

fn is_client(request: &Request) -> bool {
    let form = form(&request.body);
    [("client_id", CLIENT_ID), ("client_secret", CLIENT_SECRET)]
        .iter()
        .all(|(name, value)| form.get(*name).is_some_and(|sent| sent == value))
}

fn google_token(world: &mut World, request: &Request) -> Result<Reply, Reply> {
    let asked = redeem(world, request).ok_or_else(|| Reply::json(400, &json!({ "error": "invalid_grant" })))?;
    let is_offline =
        [("access_type", "offline"), ("prompt", "consent"), ("scope", "https://www.googleapis.com/auth/adwords")]
            .iter()
            .all(|(name, value)| asked.parameter(name) == Some(value));
    let refresh_token = is_offline.then(|| &world.accounts[0].token);
    Ok(Reply::json(
        200,
        &json!({ "access_token": "ya29.Fake-First", "expires_in": 3599, "refresh_token": refresh_token }),
    ))
}

fn meta_token(world: &mut World, request: &Request) -> Result<Reply, Reply> {
    let form = form(&request.body);
    let is_trade = form.get("grant_type").is_some_and(|grant| grant == "fb_exchange_token");
    let token = match form.get("fb_exchange_token") {
        Some(token) if is_trade && token == SHORT_TOKEN && is_client(request) => world.accounts[0].token.clone(),
        _ => {
            redeem(world, request).map(|_| SHORT_TOKEN.to_owned()).ok_or_else(|| meta::failure(100, "Invalid code."))?
        }
    };
    Ok(Reply::json(200, &json!({ "access_token": token, "token_type": "bearer", "expires_in": 5_183_944 })))
}

fn tiktok_token(world: &mut World, request: &Request) -> Result<Reply, Reply> {
    let body: Value = serde_json::from_str(&request.body).unwrap_or_default();
    let code = body["auth_code"].as_str().unwrap_or_default();
    if world.codes.remove(code).is_none()
        || body != json!({ "app_id": CLIENT_ID, "secret": CLIENT_SECRET, "auth_code": code })
    {
        return Err(tiktok::failure(40110, "The auth_code is invalid."));
    }
    let token = &world.accounts[0].token;
    let ids = Vec::from_iter(seen_by(world, Some(token)).map(|account| &account.id));
    Ok(Reply::json(
        200,
        &json!({ "code": 0, "message": "OK", "data": { "access_token": token, "advertiser_ids": ids } }),
    ))
}

/// The accounts that a login reaches by itself, or those at or below one of them.
fn google_accounts(world: &World, request: &Request, below: Option<&str>) -> Result<Reply, Reply> {
    let login = request.bearer().and_then(|token| world.access_tokens.get(token));
    let login = login.ok_or_else(|| google::failure(401, "authenticationError", "OAUTH_TOKEN_INVALID"))?;
    let top_of = |account: &Account| account.manager.clone().unwrap_or_else(|| account.id.clone());
    let Some(top) = below else {
        let names = Vec::from_iter(seen_by(world, Some(login)).map(|account| format!("customers/{}", top_of(account))));
        return Ok(Reply::json(200, &json!({ "resourceNames": names })));
    };
    let clients = Vec::from_iter(seen_by(world, Some(login)).filter(|account| top_of(account) == top));
    if clients.iter().all(|account| account.suspended) {
        return Err(google::failure(403, "authorizationError", "CUSTOMER_NOT_ENABLED"));
    }
    let row =
        |account: &Account| json!({ "customerClient": { "id": account.id, "descriptiveName": name_of(account) } });
    Ok(Reply::json(200, &json!({ "results": Vec::from_iter(clients.into_iter().map(row)) })))
}

fn seen_by<'a>(world: &'a World, login: Option<&'a str>) -> impl Iterator<Item = &'a Account> {
    world.accounts.iter().filter(move |account| Some(&*account.token) == login)
}

fn name_of(account: &Account) -> String {
    format!("Account {}", account.id)
}
