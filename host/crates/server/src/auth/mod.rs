//! Turns a credential into a caller: a tenant, a key, and the tools that it may use.

mod issuer;
mod oauth;
mod refusals;

use model::{Credential, Name, Principal, Scope, Settings};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;
use store::{ApiKey, KeyState, Store};

use anyhow::Result;
use jiff::Timestamp;
use tokio::sync::Semaphore;

pub use self::oauth::OAuth;
use self::refusals::RefusalLog;

/// How many keys may be looked up at once. A flood of unknown keys then leaves the other connections for calls.
const MAX_LOOKUPS: usize = 2;

pub struct Authenticator {
    store: Arc<Store>,
    oauth: Option<OAuth>,
    anonymous: Option<Name>,
    lookups: Semaphore,
    refusals: RefusalLog,
}

/// Why a credential does not let its holder in. No text in it comes from the credential.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("Send a key in `X-Api-Key` or as `Authorization: Bearer`. Make one: mortise key create TENANT")]
    Missing,
    #[error("{message}")]
    Invalid { reason: &'static str, message: String, key_id: Option<String> },
    /// The credential is valid, but may not be used for this request.
    #[error("{message}")]
    Forbidden { reason: &'static str, message: String, key_id: Option<String> },
    #[error("The credential could not be checked. Try again; the host's log has the cause.")]
    Unavailable,
}

impl Authenticator {
    pub fn new(store: Arc<Store>, settings: &Settings) -> Result<Self> {
        Ok(Self {
            oauth: OAuth::new(&settings.oauth)?,
            anonymous: settings.server.anonymous_tenant.clone(),
            lookups: Semaphore::new(MAX_LOOKUPS),
            refusals: RefusalLog::new(store.audit.clone()),
            store,
        })
    }

    pub fn oauth(&self) -> Option<&OAuth> {
        self.oauth.as_ref()
    }

    /// The caller that a tenant's key or token stands for. A refused credential is audited.
    pub async fn admit(&self, credential: Option<&str>, from: IpAddr) -> Result<Principal, Refusal> {
        let admitted = self.check(credential).await.map(|(caller, _)| caller);
        self.refusals.record(admitted, from).await
    }

    /// The record of an admin key. A refused credential is audited.
    pub async fn admit_admin(&self, credential: &str, from: IpAddr) -> Result<Arc<ApiKey>, Refusal> {
        let admitted = self.active_key(credential).await.and_then(|key| match key.tenant {
            None => Ok(key),
            Some(_) => {
                Err(forbidden_key("tenant_key", "This is a tenant's key. Make one: mortise key create --admin", &key))
            }
        });
        self.refusals.record(admitted, from).await
    }

    /// Ends once the credential would be refused, for streams that outlast the request that opened them.
    pub async fn until_invalid(&self, credential: Option<&str>) {
        let mut revisions = self.store.revisions.subscribe();
        while let Ok((_, expires_at)) = self.check(credential).await {
            let left = expires_at.map_or(Duration::MAX, |end| Timestamp::now().duration_until(end).unsigned_abs());
            let _ = tokio::time::timeout(left, revisions.changed()).await;
        }
    }

    /// Whether a credential has been taken away, for replies that are under way. One that only expires, or that cannot be
    /// checked for a while, was good when its request was made.
    pub async fn is_revoked(&self, credential: Option<&str>) -> bool {
        !matches!(
            self.check(credential).await,
            Ok(_) | Err(Refusal::Unavailable | Refusal::Invalid { reason: "expired", .. })
        )
    }

    /// Checks a credential. Returns its principal, and the time at which it expires.
    async fn check(&self, credential: Option<&str>) -> Result<(Principal, Option<Timestamp>), Refusal> {
        match (credential, &self.oauth) {
            (None, _) => {
                let name = self.anonymous.as_ref().ok_or(Refusal::Missing)?;
                let tenant = self.store.tenants.find(name).await.map_err(unavailable)?.ok_or(Refusal::Missing)?;
                Ok((Principal::remote(tenant, Credential::None, Scope::everything()), None))
            }
            (Some(token), Some(oauth)) if !token.starts_with(ApiKey::PREFIX) => {
                oauth.check(token, &self.store.tenants).await.map(|(caller, expires_at)| (caller, Some(expires_at)))
            }
            (Some(key), _) => {
                let key = self.active_key(key).await?;
                let no_tenant = || forbidden_key("admin_key", "An admin key calls no tools. Use a tenant's key.", &key);
                let tenant = key.tenant.clone().ok_or_else(no_tenant)?;
                let caller = Principal::remote(tenant, Credential::Key(key.id.clone()), key.scope.clone());
                Ok((Principal { result_budget: key.result_budget, searches: key.searches, ..caller }, key.expires_at))
            }
        }
    }

    async fn active_key(&self, key: &str) -> Result<Arc<ApiKey>, Refusal> {
        let found = match self.store.keys.remembered(key) {
            Some(found) => Some(found),
            None => {
                let _turn = self.lookups.acquire().await;
                self.store.keys.find(key).await.map_err(unavailable)?
            }
        };
        let found = found.ok_or_else(|| Refusal::invalid("unknown", "This host has no such key."))?;
        match found.state() {
            KeyState::Active => Ok(found),
            state => {
                let reason = state.as_str();
                let message = format!("The key is {reason}. Ask the operator for another.");
                Err(Refusal::Invalid { reason, message, key_id: Some(found.id.clone()) })
            }
        }
    }
}

impl Refusal {
    fn invalid(reason: &'static str, message: &str) -> Self {
        Self::Invalid { reason, message: message.to_owned(), key_id: None }
    }
}

fn forbidden_key(reason: &'static str, message: &str, key: &ApiKey) -> Refusal {
    Refusal::Forbidden { reason, message: message.to_owned(), key_id: Some(key.id.clone()) }
}

fn unavailable(cause: anyhow::Error) -> Refusal {
    tracing::error!("A credential could not be checked: {cause:#}");
    Refusal::Unavailable
}
