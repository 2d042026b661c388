//! Gets access tokens for a login, one process at a time.

use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use url::form_urlencoded::Serializer;

use super::{Egress, Request, credentials, unreadable_login};
use crate::config::Failure;
use crate::manifest::{Attach, OAuthGrant, Policy};
use crate::store::{AccessToken, Login};
use crate::telemetry::shortened;

const TOKEN_TIMEOUT: Duration = Duration::from_secs(20);

pub fn is_fresh(login: &Login) -> bool {
    login.access_token.as_ref().is_some_and(|token| token.refresh_at > Timestamp::now())
}

/// Gives the login with a token other than `stale`, saved before anyone uses it.
pub async fn refresh(
    egress: Egress,
    policy: Policy,
    login_id: String,
    stale: Option<AccessToken>,
) -> Result<Arc<Login>, Failure> {
    let lease = egress.store.lease(&format!("login {login_id}")).await.map_err(unreadable_login)?;
    let refreshed = async {
        let login = egress.store.read_login(&login_id).await.map_err(unreadable_login)?;
        if login.access_token != stale && is_fresh(&login) {
            return Ok(login);
        }
        let login = tokio::time::timeout(TOKEN_TIMEOUT, exchange(&egress, &policy, &login)).await;
        let login = login.map_err(|_| Failure::new("network", "The token endpoint did not answer in time."))??;
        egress.store.update_login(&login_id, login).await.map_err(unreadable_login)
    };
    let refreshed = refreshed.await;
    lease.release().await;
    refreshed
}

async fn exchange(egress: &Egress, policy: &Policy, login: &Login) -> Result<Login, Failure> {
    let grant = login.rules.iter().find_map(|rule| match &rule.attach {
        Attach::OAuth(grant) => Some(grant),
        _ => None,
    });
    let grant = grant.ok_or_else(|| Failure::new("reconnect", "The connection has no OAuth grant."))?;
    policy.http(&grant.token_url)?;
    let send = |in_header| egress.pool.send(policy, token_request(grant, login, in_header), ByteSize::mib(1));
    let mut response = send(false).await?;
    // Servers take the client's secret in the body or in a header, and do not say which.
    if response.status() == StatusCode::UNAUTHORIZED && response.headers().contains_key(header::WWW_AUTHENTICATE) {
        response = send(true).await?;
    }
    let reply: Value = serde_json::from_slice(response.body()).unwrap_or_default();
    let Some(token) = reply["access_token"].as_str().filter(|_| response.status().is_success()) else {
        let reason = [&reply["error"], &reply["error_description"]].into_iter().filter_map(Value::as_str);
        let reason = reason.collect::<Vec<_>>().join(": ");
        let reason = String::from_utf8_lossy(&egress.blanker(login)?.bytes(reason.as_bytes())).into_owned();
        return Err(refusal(response.status(), &shortened(&reason, 300)));
    };
    let lifetime = reply["expires_in"].as_i64().or_else(|| reply["expires_in"].as_str()?.parse().ok());
    let lifetime = lifetime.unwrap_or(3600).clamp(0, 365 * 24 * 3600);
    // Early enough that no request sets out with a token about to end.
    let refresh_at = Timestamp::now() + SignedDuration::from_secs(lifetime - (lifetime / 2).min(60));
    let mut login = Login { access_token: Some(AccessToken { value: token.to_owned(), refresh_at }), ..login.clone() };
    let rotated = reply["refresh_token"].as_str().filter(|token| !token.is_empty());
    if let (Some(field), Some(rotated)) = (&grant.refresh_token, rotated) {
        login.fields.insert(field.clone(), rotated.to_owned());
    }
    Ok(login)
}

fn token_request(grant: &OAuthGrant, login: &Login, client_in_header: bool) -> Request {
    let (id, secret) = (&login.fields[&grant.client_id], &login.fields[&grant.client_secret]);
    let mut headers = HeaderMap::new();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
    headers.insert(header::ACCEPT, HeaderValue::from_static("application/json"));
    let mut form = Serializer::new(String::new());
    match &grant.refresh_token {
        Some(field) => {
            form.append_pair("grant_type", "refresh_token").append_pair("refresh_token", &login.fields[field])
        }
        None => form.append_pair("grant_type", "client_credentials"),
    };
    form.extend_pairs(grant.scope.iter().map(|scope| ("scope", scope)));
    if client_in_header {
        let encode = |text: &str| url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let value = format!("Basic {}", credentials::basic(&encode(id), &encode(secret)));
        headers.insert(header::AUTHORIZATION, value.try_into().expect("base64 is a valid header"));
    } else {
        form.append_pair("client_id", id).append_pair("client_secret", secret);
    }
    Request { method: Method::POST, url: grant.token_url.clone(), headers, body: form.finish().into() }
}

fn refusal(status: StatusCode, reason: &str) -> Failure {
    match status {
        StatusCode::TOO_MANY_REQUESTS => {
            Failure::retry_after("rate_limited", "The token endpoint wants a pause.", Duration::from_secs(30))
        }
        _ if status.is_client_error() => Failure::new("reconnect", format!("The login was refused ({reason}).")),
        _ => Failure::new("upstream", format!("The token endpoint answered {status} with no token. {reason}")),
    }
}
