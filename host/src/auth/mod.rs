//! Turns a credential into a caller: a tenant, a key, and the tools that it may use.

mod issuer;
mod oauth;
mod refusals;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use tokio::sync::Semaphore;

pub use self::oauth::OAuth;
use self::refusals::RefusalLog;
use crate::call::Caller;
use crate::config::{Name, Scope, Settings};
use crate::store::{ApiKey, Store};

/// Unknown keys may hold this many of the database's connections, so a flood of them leaves the rest for calls.
const LOOKUPS: usize = 2;

pub struct Gate {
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
    /// The credential is sound, but not for this.
    #[error("{message}")]
    Forbidden { reason: &'static str, message: String, key_id: Option<String> },
    #[error("The credential could not be checked. Try again; the host's log has the cause.")]
    Unavailable,
}

impl Gate {
    pub fn new(store: Arc<Store>, settings: &Settings) -> Result<Self> {
        Ok(Self {
            oauth: OAuth::new(&settings.oauth)?,
            anonymous: settings.server.anonymous_tenant.clone(),
            lookups: Semaphore::new(LOOKUPS),
            refusals: RefusalLog::new(store.clone()),
            store,
        })
    }

    pub fn oauth(&self) -> Option<&OAuth> {
        self.oauth.as_ref()
    }

    /// The caller that a tenant's key or token stands for. A refused credential is audited.
    pub async fn admit(&self, credential: Option<&str>, from: IpAddr) -> Result<Caller, Refusal> {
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
    pub async fn lapsed(&self, credential: Option<&str>) {
        let mut revisions = self.store.revisions();
        while let Ok((_, expires_at)) = self.check(credential).await {
            let left = expires_at.map_or(Duration::MAX, |end| Timestamp::now().duration_until(end).unsigned_abs());
            let _ = tokio::time::timeout(left, revisions.changed()).await;
        }
    }

    /// Gives the caller, and when its credential ends.
    async fn check(&self, credential: Option<&str>) -> Result<(Caller, Option<Timestamp>), Refusal> {
        match (credential, &self.oauth) {
            (None, _) => {
                let name = self.anonymous.as_ref().ok_or(Refusal::Missing)?;
                let tenant = self.store.find_tenant(name).await.map_err(unavailable)?.ok_or(Refusal::Missing)?;
                Ok((Caller::remote(tenant, None, Scope::everything()), None))
            }
            (Some(token), Some(oauth)) if !token.starts_with(ApiKey::PREFIX) => {
                oauth.check(token, &self.store).await.map(|(caller, expires_at)| (caller, Some(expires_at)))
            }
            (Some(key), _) => {
                let key = self.active_key(key).await?;
                let no_tenant = || forbidden_key("admin_key", "An admin key calls no tools. Use a tenant's key.", &key);
                let tenant = key.tenant.clone().ok_or_else(no_tenant)?;
                Ok((Caller::remote(tenant, Some(key.id.clone()), key.scope.clone()), key.expires_at))
            }
        }
    }

    async fn active_key(&self, key: &str) -> Result<Arc<ApiKey>, Refusal> {
        let found = match self.store.remembered_key(key) {
            Some(found) => Some(found),
            None => {
                let _turn = self.lookups.acquire().await;
                self.store.find_key(key).await.map_err(unavailable)?
            }
        };
        let found = found.ok_or_else(|| Refusal::invalid("unknown", "This host has no such key."))?;
        match found.state() {
            "active" => Ok(found),
            reason => {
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
