//! Gets access tokens for a login, one process at a time.

use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use jiff::{SignedDuration, Timestamp};
use model::{Code, Failure, OAuthGrant, Policy, shortened};
use serde_json::Value;
use store::{AccessToken, Connections, Leases, Login};
use tokio_util::task::TaskTracker;
use url::form_urlencoded::Serializer;

use crate::blank::Blankers;
use crate::pool::Pool;
use crate::{OutboundRequest, credentials, unreadable_login};

const TOKEN_TIMEOUT: Duration = Duration::from_secs(20);

/// How often saving new tokens is tried, over about half a minute. A provider that rotates refresh tokens gives each
/// one only once.
const SAVE_ATTEMPTS: u32 = 6;

#[derive(Clone)]
pub struct TokenClient {
    pub connections: Connections,
    pub leases: Leases,
    pub pool: Arc<Pool>,
    pub blankers: Blankers,
    pub work: TaskTracker,
}

pub fn is_fresh(login: &Login) -> bool {
    login.access_token.as_ref().is_some_and(|token| token.refresh_at > Timestamp::now())
}

impl TokenClient {
    /// Gives the login with another access token than `stale` has, saved before anyone uses it. The work is a task of
    /// its own, since a refresh that was cut short with its call, or with the host, could lose a rotated token.
    pub async fn refresh(&self, policy: &Policy, login_id: &str, stale: &Login) -> Result<Arc<Login>, Failure> {
        let (client, policy, id, stale) =
            (self.clone(), policy.clone(), login_id.to_owned(), stale.access_token.clone());
        let task = self.work.spawn(async move {
            let lease = client.leases.acquire(&format!("login {id}")).await.map_err(unreadable_login)?;
            let refreshed = client.refresh_unless_done(&policy, &id, stale).await;
            lease.release().await;
            refreshed
        });
        task.await.map_err(|cause| Failure::internal(Code::Internal, "A token could not be refreshed", cause))?
    }

    async fn refresh_unless_done(
        &self,
        policy: &Policy,
        id: &str,
        stale: Option<AccessToken>,
    ) -> Result<Arc<Login>, Failure> {
        let login = self.connections.read_login(id).await.map_err(unreadable_login)?;
        if login.access_token != stale && is_fresh(&login) {
            return Ok(login);
        }
        let login = tokio::time::timeout(TOKEN_TIMEOUT, exchange(self, policy, &login)).await;
        let login =
            Arc::new(login.map_err(|_| Failure::new(Code::Network, "The token endpoint did not answer in time."))??);
        for attempt in 1..SAVE_ATTEMPTS {
            match self.connections.update_login(id, &login).await {
                Ok(()) => return Ok(login),
                Err(cause) => tracing::warn!("A new token is not saved yet: {cause:#}"),
            }
            tokio::time::sleep(Duration::from_millis(500 << attempt)).await;
        }
        self.connections.update_login(id, &login).await.map(|()| login).map_err(unreadable_login)
    }
}

/// Asks the token endpoint, and gives the login with the tokens of its reply.
async fn exchange(client: &TokenClient, policy: &Policy, login: &Login) -> Result<Login, Failure> {
    let grant = credentials::oauth_grant(&login.rules, login);
    let grant = grant.ok_or_else(|| Failure::new(Code::Reconnect, "The connection has no OAuth grant."))?;
    policy.http("POST", &grant.token_url)?;
    let send = |in_header| client.pool.send(policy, token_request(grant, login, in_header), ByteSize::mib(1));
    let mut response = send(false).await?;
    // Servers take the client's secret in the body or in a header, and do not say which, so the header is tried next.
    if response.status() == StatusCode::UNAUTHORIZED && response.headers().contains_key(header::WWW_AUTHENTICATE) {
        response = send(true).await?;
    }
    let reply: Value = serde_json::from_slice(response.body()).unwrap_or_default();
    let Some(token) = reply["access_token"].as_str().filter(|_| response.status().is_success()) else {
        let reason = [&reply["error"], &reply["error_description"]].into_iter().filter_map(Value::as_str);
        let reason = reason.collect::<Vec<_>>().join(": ");
        let reason = String::from_utf8_lossy(&client.blankers.of(login)?.bytes(reason.as_bytes())).into_owned();
        return Err(refusal(response.status(), &shortened(&reason, 300)));
    };
    let lifetime = reply["expires_in"].as_i64().or_else(|| reply["expires_in"].as_str()?.parse().ok());
    let lifetime = lifetime.unwrap_or(3600).clamp(0, 365 * 24 * 3600);
    // The token is refreshed early, so that no request is sent with one that is about to expire.
    let refresh_at = Timestamp::now() + SignedDuration::from_secs(lifetime - (lifetime / 2).min(60));
    let mut login = Login { access_token: Some(AccessToken { value: token.to_owned(), refresh_at }), ..login.clone() };
    let rotated = reply["refresh_token"].as_str().filter(|token| !token.is_empty());
    if let (Some(field), Some(rotated)) = (&grant.refresh_token, rotated) {
        login.fields.insert(field.clone(), rotated.to_owned());
    }
    Ok(login)
}

fn token_request(grant: &OAuthGrant, login: &Login, client_in_header: bool) -> OutboundRequest {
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
    OutboundRequest { method: Method::POST, url: grant.token_url.clone(), headers, body: form.finish().into() }
}

fn refusal(status: StatusCode, reason: &str) -> Failure {
    match status {
        StatusCode::TOO_MANY_REQUESTS => {
            Failure::retry_after(Code::RateLimited, "The token endpoint wants a pause.", Duration::from_secs(30))
        }
        _ if status.is_client_error() => Failure::new(Code::Reconnect, format!("The login was refused ({reason}).")),
        _ => Failure::new(Code::Upstream, format!("The token endpoint answered {status} with no token. {reason}")),
    }
}
