//! Turns a credential into a caller: a tenant, a key, and the tools that it may use.

mod claims;
mod issuer;
mod login;
mod oauth;
mod provider;
mod refusals;

use model::{Credential, GroupSettings, Membership, Name, Principal, Scope, Settings};
use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;
use store::{ApiKey, KeyState, Store};

use anyhow::Result;
use jiff::Timestamp;
use tokio::sync::Semaphore;

pub use self::claims::TokenFault;
pub use self::login::{LoginCallback, LoginClient, LoginError, LoginStart, SignedIn, cookie_value};
pub use self::oauth::OAuth;
use self::refusals::RefusalLog;

/// How many keys may be looked up at once. A flood of unknown keys then leaves the other connections for calls.
const MAX_LOOKUPS: usize = 2;
/// The least time between two checks of a stream's credential, however short `oauth.introspection_cache` is.
const MIN_RECHECK: Duration = Duration::from_millis(500);

pub struct Authenticator {
    store: Arc<Store>,
    oauth: Option<OAuth>,
    login: Option<LoginClient>,
    groups: BTreeMap<String, GroupSettings>,
    anonymous: Option<Name>,
    lookups: Semaphore,
    refusals: RefusalLog,
}

/// Why a credential does not let its holder in. No text in it comes from the credential.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Refusal {
    #[error("Send a key in `X-Api-Key` or as `Authorization: Bearer`. Make one: mortise key create TENANT")]
    Missing,
    #[error("{message}")]
    Invalid { reason: &'static str, message: String, key: Option<Arc<ApiKey>> },
    /// The credential is valid, but may not be used for this request.
    #[error("{message}")]
    Forbidden { reason: &'static str, message: String, key: Option<Arc<ApiKey>> },
    /// A token that does not pass. The reply has only its message, and the log has the rest.
    #[error("{}", .0.message)]
    Token(Arc<TokenFault>),
    #[error("The credential could not be checked. Try again; the host's log has the cause.")]
    Unavailable,
}

impl Authenticator {
    pub fn new(store: Arc<Store>, settings: &Settings) -> Result<Self> {
        let oauth = OAuth::new(settings)?;
        Ok(Self {
            login: oauth.as_ref().and_then(|oauth| LoginClient::new(oauth.providers(), &store)),
            oauth,
            groups: settings.groups.clone(),
            anonymous: settings.server.anonymous_tenant.clone(),
            lookups: Semaphore::new(MAX_LOOKUPS),
            refusals: RefusalLog::new(store.audit.clone()),
            store,
        })
    }

    pub fn oauth(&self) -> Option<&OAuth> {
        self.oauth.as_ref()
    }

    /// None unless an issuer has a `client_id`.
    pub fn login(&self) -> Option<&LoginClient> {
        self.login.as_ref()
    }

    /// Logs and audits a refusal that was made after a sign-in at the issuer.
    pub async fn note_refusal(&self, fault: Arc<TokenFault>, from: IpAddr) {
        let _ = self.refusals.record::<()>(Err(Refusal::Token(fault)), from).await;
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

    /// Ends once the credential would be refused, or no longer allows what it did for `caller`. It is for streams that
    /// outlast the request that opened them.
    pub async fn until_invalid(&self, credential: Option<&str>, caller: &Principal) {
        let mut revisions = self.store.revisions.subscribe();
        while let Ok((now, good_until)) = self.check(credential).await
            && (&now.scope, &now.accounts) == (&caller.scope, &caller.accounts)
        {
            let left = good_until.map_or(Duration::MAX, |end| Timestamp::now().duration_until(end).unsigned_abs());
            let _ = tokio::time::timeout(left.max(MIN_RECHECK), revisions.changed()).await;
        }
    }

    /// Whether a credential has been taken away, for replies that are under way. One that only expires, or that cannot be
    /// checked for a while, was good when its request was made.
    pub async fn is_revoked(&self, credential: Option<&str>) -> bool {
        match self.check(credential).await {
            Ok(_) | Err(Refusal::Unavailable | Refusal::Invalid { reason: "expired", .. }) => false,
            // An issuer calls a token that has only expired inactive too.
            Err(Refusal::Token(fault)) => !["expired", "inactive"].contains(&fault.reason),
            Err(_) => true,
        }
    }

    /// Checks a credential. Returns its principal, and the time at which it must be checked again.
    async fn check(&self, credential: Option<&str>) -> Result<(Principal, Option<Timestamp>), Refusal> {
        match (credential, &self.oauth) {
            (None, _) => {
                let name = self.anonymous.as_ref().ok_or(Refusal::Missing)?;
                let tenant = self.store.tenants.find(name).await.map_err(unavailable)?.ok_or(Refusal::Missing)?;
                Ok((Principal::remote(tenant, Credential::None, Scope::everything()), None))
            }
            (Some(token), Some(oauth)) if !token.starts_with(ApiKey::PREFIX) => {
                oauth.check(token, &self.store.tenants).await.map(|(caller, good_until)| (caller, Some(good_until)))
            }
            (Some(key), _) => {
                let key = self.active_key(key).await?;
                let no_tenant = || forbidden_key("admin_key", "An admin key calls no tools. Use a tenant's key.", &key);
                let tenant = key.tenant.clone().ok_or_else(no_tenant)?;
                let groups = key.user.as_ref().map_or(&[][..], |user| &user.groups);
                let (scope, accounts) =
                    Membership::of_key(&self.groups, groups, &tenant.name, (&key.scope, &key.accounts));
                let caller = Principal {
                    user: key.user.clone(),
                    accounts,
                    result_budget: key.result_budget,
                    searches: key.searches,
                    ..Principal::remote(tenant, Credential::Key(key.id.clone()), scope)
                };
                Ok((caller, key.expires_at))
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
                Err(Refusal::Invalid { reason, message, key: Some(found) })
            }
        }
    }
}

impl Refusal {
    fn invalid(reason: &'static str, message: &str) -> Self {
        Self::Invalid { reason, message: message.to_owned(), key: None }
    }
}

impl From<TokenFault> for Refusal {
    fn from(fault: TokenFault) -> Self {
        Self::Token(Arc::new(fault))
    }
}

fn forbidden_key(reason: &'static str, message: &str, key: &Arc<ApiKey>) -> Refusal {
    Refusal::Forbidden { reason, message: message.to_owned(), key: Some(key.clone()) }
}

fn unavailable(cause: anyhow::Error) -> Refusal {
    tracing::error!("A credential could not be checked: {cause:#}");
    Refusal::Unavailable
}
