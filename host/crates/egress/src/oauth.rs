//! Gets access tokens for a login, one process at a time.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use jiff::Timestamp;
use model::{Code, Failure, Fields, Policy, shortened};
use serde_json::Value;
use store::{AccessToken, Connections, Leases, Login, OAuthClient};
use tokio_util::task::TaskTracker;
use url::Url;

use crate::blank::Blankers;
use crate::code_flow::{Parameters, Tokens, pairs, reason_in, token_proof, token_request};
use crate::pool::{MAX_DOCUMENT, Pool};
use crate::{credentials, unreadable_login};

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

/// Renews one stored login's access token.
#[derive(Clone)]
pub struct Renewer {
    pub(crate) tokens: TokenClient,
    pub(crate) login_id: String,
}

impl Renewer {
    /// Gives the login with another token, if it can be renewed and its token is about to expire or `was_refused`.
    pub async fn renewed(
        &self,
        policy: &Policy,
        login: &Login,
        was_refused: bool,
    ) -> Result<Option<Arc<Login>>, Failure> {
        if login.renewable().is_none() || is_fresh(login) && !was_refused {
            return Ok(None);
        }
        self.tokens.refresh(policy, &self.login_id, login).await.map(Some)
    }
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
    let mut renewed = login.clone();
    if let Some(signed_in) = renewed.signed_in.as_mut()
        && let Some(refresh_token) = &signed_in.refresh_token
    {
        // An MCP server names its own token endpoint, so no grant lists that. The address rules still hold.
        if signed_in.resource.is_none() {
            policy.http("POST", &signed_in.token_url)?;
        }
        let mut parameters = pairs(&[("grant_type", "refresh_token"), ("refresh_token", refresh_token)]);
        parameters.extend(signed_in.resource.clone().map(|resource| ("resource".to_owned(), resource)));
        let tokens = ask(client, policy, login, (&signed_in.token_url, signed_in.client.clone()), parameters).await?;
        signed_in.refresh_token = tokens.refresh.or(signed_in.refresh_token.take());
        replace_token(&mut renewed.fields, &signed_in.field, signed_in.client.secret.as_deref(), &tokens.access.value);
        return Ok(Login { access_token: Some(tokens.access), ..renewed });
    }

    let grant = credentials::oauth_grant(&login.rules, login);
    let grant = grant.ok_or_else(|| Failure::new(Code::Reconnect, "The connection has no OAuth grant."))?;
    policy.http("POST", &grant.token_url)?;
    let mut parameters = match &grant.refresh_token {
        Some(field) => pairs(&[("grant_type", "refresh_token"), ("refresh_token", &login.fields[field])]),
        None => pairs(&[("grant_type", "client_credentials")]),
    };
    parameters.extend(grant.scope.clone().map(|scope| ("scope".to_owned(), scope)));
    let (id, secret) = (login.fields[&grant.client_id].clone(), Some(login.fields[&grant.client_secret].clone()));
    let endpoint = (&grant.token_url, OAuthClient { id, secret, uses_basic: false });
    let tokens = ask(client, policy, login, endpoint, parameters).await?;
    renewed.fields.extend(grant.refresh_token.clone().zip(tokens.refresh));
    Ok(Login { access_token: Some(tokens.access), ..renewed })
}

/// Puts a new access token in its field. A field that held the old token's proof gets the new one's.
fn replace_token(fields: &mut Fields, field: &str, client_secret: Option<&str>, token: &str) {
    if let (Some(old_token), Some(secret)) = (fields.insert(field.to_owned(), token.to_owned()), client_secret) {
        let old_proof = token_proof(secret, &old_token);
        fields.values_mut().filter(|value| **value == old_proof).for_each(|value| *value = token_proof(secret, token));
    }
}

async fn ask(
    TokenClient { pool, blankers, .. }: &TokenClient,
    policy: &Policy,
    login: &Login,
    (url, mut client): (&Url, OAuthClient),
    parameters: Parameters,
) -> Result<Tokens, Failure> {
    let mut response = pool.send(policy, token_request(url, &client, parameters.clone()), MAX_DOCUMENT).await?;
    // Servers take the client's secret in the body or in a header, and do not say which, so the header is tried next.
    let wants_header = response.headers().contains_key(http::header::WWW_AUTHENTICATE) && !client.uses_basic;
    if response.status() == StatusCode::UNAUTHORIZED && wants_header && client.secret.is_some() {
        client.uses_basic = true;
        response = pool.send(policy, token_request(url, &client, parameters), MAX_DOCUMENT).await?;
    }
    let reply: Value = serde_json::from_slice(response.body()).unwrap_or_default();
    if let Some(tokens) = Tokens::in_reply(&reply, Timestamp::now()).filter(|_| response.status().is_success()) {
        return Ok(tokens);
    }
    let reason = String::from_utf8_lossy(&blankers.of(login)?.bytes(reason_in(&reply).as_bytes())).into_owned();
    // Some providers refuse a dead refresh token with a success.
    let status = if reply["error"].is_string() && response.status().is_success() {
        StatusCode::BAD_REQUEST
    } else {
        response.status()
    };
    Err(refusal(status, &shortened(&reason, 300)))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_renewed_token_has_its_own_proof_and_other_fields_stay() {
        let with = |token| {
            Fields::from_iter(pairs(&[("token", token), ("proof", &token_proof("secret", token)), ("region", "eu")]))
        };
        let mut fields = with("old");
        replace_token(&mut fields, "token", Some("secret"), "new");
        assert_eq!(fields, with("new"));
    }
}
