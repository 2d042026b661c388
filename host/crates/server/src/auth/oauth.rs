//! OAuth 2.1 as a resource server: turns an access token into a caller, and remembers the tokens that it has checked.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use model::{
    AccountScope, Credential, GroupSettings, Introspect, Membership, Name, Principal, Scope, Settings, User, printable,
    shortened,
};
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use store::Tenants;
use url::Url;

use super::claims::{Checked, TokenFault, no_tenant_message};
use super::provider::{IntrospectedToken, Jwt, Provider, another_issuer};
use super::{Refusal, unavailable};

/// The memory for checked tokens, in bytes. One with a few groups takes about 1 kB. Past it, the least used are checked
/// again when they next come.
const CACHE_BYTES: u64 = 64 << 20;
const MAX_TOKEN: usize = 32 << 10;
/// How long a token that its issuer called inactive is refused without asking again, for clients that keep trying.
const INACTIVE_FOR: Duration = Duration::from_secs(5);

pub struct OAuth {
    providers: Vec<Arc<Provider>>,
    groups: BTreeMap<String, GroupSettings>,
    resource: String,
    metadata_url: Url,
    /// By the token's hash, so that no token stays in memory.
    checked: Cache<TokenHash, Arc<CheckedToken>, BySize>,
    inactive: Cache<TokenHash, (Instant, Arc<TokenFault>)>,
}

type TokenHash = [u8; 32];

/// What a sound token says.
struct CheckedToken {
    provider: Arc<Provider>,
    /// The version of the issuer's keys that signed it. None if the issuer was asked instead.
    keys_version: Option<u64>,
    id: String,
    user: Arc<User>,
    tenant: Name,
    scope: Scope,
    accounts: AccountScope,
    expires_at: Timestamp,
    /// Its expiry, or sooner if the issuer must be asked again.
    good_until: Timestamp,
}

#[derive(Clone)]
struct BySize;

impl OAuth {
    pub const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";

    /// Returns `None` unless the settings name an issuer.
    pub fn new(settings: &Settings) -> Result<Option<Self>> {
        let providers = Provider::all(&settings.oauth)?;
        if providers.is_empty() {
            return Ok(None);
        }
        let resource = settings.oauth.resource.as_deref().map(str::trim);
        let resource = resource.context("oauth.issuer needs oauth.resource, the public URL of this host's /mcp")?;
        let url: Url = resource.parse().context("oauth.resource is not a URL")?;
        Ok(Some(Self {
            providers,
            groups: settings.groups.clone(),
            metadata_url: url.join(&format!("{}{}", Self::METADATA_PATH, url.path().trim_end_matches('/')))?,
            resource: resource.to_owned(),
            checked: Cache::with_weighter(10_000, CACHE_BYTES, BySize),
            inactive: Cache::new(1000),
        }))
    }

    /// RFC 9728's protected-resource metadata.
    pub fn metadata(&self) -> Value {
        let mut metadata = json!({
            "resource": self.resource,
            "authorization_servers": self.issuer_names(),
            "bearer_methods_supported": ["header"],
        });
        if !self.advertised_scopes().is_empty() {
            metadata["scopes_supported"] = json!(self.advertised_scopes());
        }
        metadata
    }

    /// The parameters that this adds to a `WWW-Authenticate: Bearer` challenge.
    pub fn challenge(&self) -> Vec<(&'static str, String)> {
        let scope = Some(self.advertised_scopes().join(" ")).filter(|scope| !scope.is_empty());
        [("resource_metadata", self.metadata_url.to_string())]
            .into_iter()
            .chain(scope.map(|scope| ("scope", scope)))
            .collect()
    }

    pub(super) fn providers(&self) -> &[Arc<Provider>] {
        &self.providers
    }

    /// Gives the token's caller, and the time at which the token must be checked again.
    pub(super) async fn check(&self, token: &str, tenants: &Tenants) -> Result<(Principal, Timestamp), Refusal> {
        let hash: TokenHash = digest(&SHA256, token.as_bytes()).as_ref().try_into().expect("SHA-256 gives 32 bytes");
        let checked = match self.checked.get(&hash) {
            Some(known) if known.is_current().await => known,
            stale => {
                if stale.is_some() {
                    self.checked.remove(&hash);
                }
                // Requests that bring one token at once share one check. Few need it, so it is boxed.
                Box::pin(self.checked.get_or_insert_async(&hash, self.check_unless_inactive(token, hash))).await?
            }
        };
        let tenant = tenants.find(&checked.tenant).await.map_err(unavailable)?.ok_or_else(|| {
            let detail =
                format!("it leads to the tenant {0}, which does not exist: mortise tenant add {0}", checked.tenant);
            let fault = TokenFault::new("no_tenant", &no_tenant_message(&checked.provider.settings), detail);
            TokenFault { holder: Some((checked.id.clone(), checked.user.clone())), ..fault }
        })?;
        let credential = Credential::Token { id: checked.id.clone(), expires_at: checked.expires_at };
        let introspected = || Arc::new(IntrospectedToken(checked.provider.clone(), token.to_owned())) as _;
        let caller = Principal {
            recheck: checked.keys_version.is_none().then(introspected),
            user: Some(checked.user.clone()),
            accounts: checked.accounts.clone(),
            ..Principal::remote(tenant, credential, checked.scope.clone())
        };
        Ok((caller, checked.good_until))
    }

    async fn check_unless_inactive(&self, token: &str, hash: TokenHash) -> Result<Arc<CheckedToken>, Refusal> {
        if let Some((_, fault)) = self.inactive.get(&hash).filter(|(since, _)| since.elapsed() < INACTIVE_FOR) {
            return Err(Refusal::Token(fault));
        }
        self.check_anew(token).await.inspect_err(|refusal| match refusal {
            Refusal::Token(fault) if fault.reason == "inactive" => {
                self.inactive.insert(hash, (Instant::now(), fault.clone()))
            }
            _ => {}
        })
    }

    async fn check_anew(&self, token: &str) -> Result<Arc<CheckedToken>, Refusal> {
        let malformed = || {
            let detail = format!("it is no JWT of up to {MAX_TOKEN} bytes. For opaque tokens, set `oauth.introspect`");
            TokenFault::new("malformed", "The credential is neither a key nor a signed JWT.", detail)
        };
        if token.is_empty() || token.len() > MAX_TOKEN {
            return Err(malformed().into());
        }
        let Some(jwt) = Jwt::parse(token) else {
            let provider = self.providers.iter().find(|one| one.takes_opaque_tokens()).ok_or_else(malformed)?;
            return Ok(Arc::new(self.read(provider, &provider.introspect(token).await?, None)?));
        };
        let provider = self.providers.iter().find(|one| jwt.unchecked_claims["iss"] == one.issuer.name);
        let provider = provider.ok_or_else(|| another_issuer(&jwt.unchecked_claims, json!(self.issuer_names())))?;
        let (claims, keys_version) = provider.verify(&jwt).await?;
        provider.claims(&claims).check_is_access_token()?;
        Ok(Arc::new(match provider.settings.introspect {
            Introspect::Always | Introspect::TokenInfo => {
                self.read(provider, &provider.introspect(token).await?, None)?
            }
            Introspect::Never | Introspect::Opaque => self.read(provider, &claims, Some(keys_version))?,
        }))
    }

    /// Decides on claims that are known to be the provider's.
    fn read(&self, provider: &Arc<Provider>, all: &Value, keys_version: Option<u64>) -> Checked<CheckedToken> {
        let (claims, settings, now) = (provider.claims(all), &provider.settings, Timestamp::now());
        claims.check_is_access_token()?;
        claims.check_audience(&settings.audience_claim, settings.audience.as_ref().unwrap_or(&self.resource).trim())?;
        let expires_at = claims.lifetime(now)?;
        let user = Arc::new(claims.user(&provider.issuer.name, &settings.user_claim, provider.label.as_ref())?);
        let id = format!("oauth:{}", printable(&shortened(all["sub"].as_str().unwrap_or(&user.subject), 255)));

        let membership = Membership::new(&self.groups, &user.groups);
        let tenant = claims
            .check_scopes()
            .and_then(|()| claims.check_required())
            .and_then(|()| if self.groups.is_empty() { Ok(()) } else { claims.check_groups_are_whole() })
            .and_then(|()| claims.tenant(provider.label.is_none(), &membership))
            .map_err(|fault| TokenFault { holder: Some((id.clone(), user.clone())), ..fault })?;
        let tools = |claim: &String| Vec::from_iter(claims.words(claim).into_iter().map(str::to_owned)).into();
        let tools = settings.tools_claim.as_ref().map_or_else(Scope::everything, tools);
        let (scope, accounts) = membership.narrow(&tenant, &tools, &Scope::everything());
        let ask_again = now.checked_add(settings.introspection_cache).ok().filter(|_| keys_version.is_none());
        let (provider, good_until) = (provider.clone(), ask_again.map_or(expires_at, |time| time.min(expires_at)));
        Ok(CheckedToken { provider, keys_version, id, user, tenant, scope, accounts, expires_at, good_until })
    }

    fn issuer_names(&self) -> Vec<&str> {
        self.providers.iter().map(|one| one.issuer.name.as_str()).collect()
    }

    /// The first issuer's, since that is the one that clients sign in with.
    fn advertised_scopes(&self) -> &[String] {
        let settings = &self.providers[0].settings;
        if settings.advertised_scopes.is_empty() { &settings.scopes } else { &settings.advertised_scopes }
    }
}

impl CheckedToken {
    async fn is_current(&self) -> bool {
        Timestamp::now() < self.good_until
            && match self.keys_version {
                Some(version) => self.provider.issuer.keys(None).await.is_ok_and(|keys| keys.version == version),
                None => true,
            }
    }
}

impl Weighter<TokenHash, Arc<CheckedToken>> for BySize {
    fn weight(&self, _: &TokenHash, token: &Arc<CheckedToken>) -> u64 {
        1000 + token.user.groups.iter().map(|group| 32 + group.len() as u64).sum::<u64>()
    }
}
