//! The host as an OpenID Connect client: it learns who is at a browser by sending them to their identity provider.
//!
//! [`LoginClient::begin`] gives a redirect and a cookie, and [`LoginClient::finish`] turns the provider's redirect back
//! into a verified user. All that lies between is sealed in the cookie, so any replica can finish, and only the browser
//! that began can.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use egress::code_flow::random_token;
use http::{HeaderMap, header};
use jiff::Timestamp;
use model::{OAuthSettings, User};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::{Keyring, Leases, Store};
use url::Url;

use super::Refusal;
use super::claims::{Checked, Claims, TokenFault};
use super::issuer::shown;
use super::provider::{Jwt, Provider, another_issuer};

/// How long a person has to sign in at the provider.
const LIFETIME: Duration = Duration::from_secs(10 * 60);
/// Browsers let no other host of the same domain set a cookie whose name starts so.
const HOST_ONLY: &str = "__Host-";

pub struct LoginClient {
    /// Those that have a `client_id`.
    providers: Vec<Arc<Provider>>,
    keyring: Arc<Keyring>,
    leases: Leases,
}

/// Answer with a redirect to `location`, and with `cookie` as `Set-Cookie`.
pub struct LoginStart {
    pub location: Url,
    pub cookie: String,
}

/// The query with which the provider sends the browser back.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct LoginCallback {
    state: String,
    code: String,
    iss: Option<String>,
    /// The label of a further issuer, which is part of its redirect URI.
    via: Option<String>,
    error: Option<String>,
}

pub struct SignedIn {
    /// It has the same id as the user of that person's access tokens.
    pub user: Arc<User>,
    /// As it was given to [`LoginClient::begin`].
    pub purpose: String,
    /// Why the user's groups are not known, if the provider left them out for their number.
    pub groups_fault: Option<TokenFault>,
}

/// Each message is fit for the person at the browser.
#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    #[error("This host cannot sign in the users of that identity provider. Its operator can set `oauth.client_id`.")]
    NoClient,
    #[error("This sign-in was used already, took too long, or began in another browser. Start again.")]
    Stale,
    #[error("The identity provider did not sign you in. It said {0}.")]
    Denied(String),
    /// Hand it to `Authenticator::note_refusal`.
    #[error("{}", .0.message)]
    Token(Arc<TokenFault>),
    #[error("The sign-in could not be checked with the identity provider. Try again; the host's log has the cause.")]
    Unavailable,
}

/// A sign-in that has begun.
#[derive(Serialize, Deserialize)]
struct Pending {
    issuer: String,
    redirect_uri: Url,
    nonce: String,
    verifier: String,
    purpose: String,
    ends_at: i64,
}

impl LoginClient {
    pub(super) fn new(providers: &[Arc<Provider>], store: &Store) -> Option<Self> {
        let providers = Vec::from_iter(providers.iter().filter(|one| one.settings.client_id.is_some()).cloned());
        (!providers.is_empty()).then(|| Self {
            providers,
            keyring: store.keyring.clone(),
            leases: store.leases.clone(),
        })
    }

    /// The issuers at which people can sign in, as in [`User::issuer`].
    pub fn issuers(&self) -> impl Iterator<Item = &str> {
        self.providers.iter().map(|one| one.issuer.name.as_str())
    }

    /// `redirect_uri` is the host's own page that calls [`Self::finish`]. `purpose` comes back from there unchanged and
    /// unseen by anyone; it must fit in a cookie, so keep it under 2 kB.
    pub async fn begin(&self, issuer: &str, redirect_uri: &Url, purpose: &str) -> Result<LoginStart, LoginError> {
        let provider = self.provider(issuer)?;
        let mut location = provider.issuer.endpoint("authorization_endpoint").await.map_err(unavailable)?;
        let mut redirect_uri = redirect_uri.clone();
        if let Some(label) = &provider.label {
            redirect_uri.query_pairs_mut().append_pair("via", label);
        }
        let (state, nonce, verifier) = (random_token(), random_token(), random_token());
        location.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", provider.settings.client_id.as_deref().unwrap_or_default()),
            ("redirect_uri", redirect_uri.as_str()),
            ("scope", provider.settings.sign_in_scopes.as_str()),
            ("state", state.as_str()),
            ("nonce", nonce.as_str()),
            ("code_challenge", BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes())).as_str()),
            ("code_challenge_method", "S256"),
        ]);
        let pending = Pending {
            issuer: issuer.to_owned(),
            redirect_uri: redirect_uri.clone(),
            nonce,
            verifier,
            purpose: purpose.to_owned(),
            ends_at: Timestamp::now().as_second() + LIFETIME.as_secs() as i64,
        };
        // Each sign-in has a cookie of its own, so that two tabs do not spoil each other's.
        let (prefix, path, secure) = match redirect_uri.scheme() {
            "https" => (HOST_ONLY, "/", "; Secure"),
            _ => ("", redirect_uri.path(), ""),
        };
        let name = format!("{prefix}{}", cookie_name(&state));
        let sealed = BASE64_URL_SAFE_NO_PAD
            .encode(self.keyring.state.seal(json!(pending).to_string().as_bytes(), name.as_bytes()));
        let cookie =
            format!("{name}={sealed}; Path={path}; Max-Age={}; HttpOnly; SameSite=Lax{secure}", LIFETIME.as_secs());
        Ok(LoginStart { location, cookie })
    }

    /// `headers` are those of the request that brought the callback. It succeeds once for each [`Self::begin`].
    pub async fn finish(&self, callback: &LoginCallback, headers: &HeaderMap) -> Result<SignedIn, LoginError> {
        let pending = self.pending(&callback.state, headers).ok_or(LoginError::Stale)?;
        let provider = self.provider(&pending.issuer)?;
        // One provider must never be sent a code that another gave. Not all name themselves in `iss`, so each also has a
        // redirect URI of its own.
        if callback.via.as_deref() != provider.label.as_deref() {
            return Err(LoginError::Stale);
        }
        if callback.iss.as_ref().is_some_and(|named| *named != pending.issuer) {
            return Err(another_issuer(&json!({ "iss": callback.iss }), json!(pending.issuer)).into());
        }
        if let Some(error) = &callback.error {
            return Err(LoginError::Denied(shown(&json!(error))));
        }
        let id_token = exchange(provider, &pending, &callback.code).await?;
        let jwt = Jwt::parse(&id_token).context("its ID token is not a signed JWT").map_err(unavailable)?;
        let (all, _) = provider.verify(&jwt).await.map_err(|refusal| match refusal {
            Refusal::Token(fault) => LoginError::Token(fault),
            _ => LoginError::Unavailable,
        })?;
        let user = Arc::new(user_of(provider, &all, &pending.nonce)?);
        if !self.leases.claim_once(&cookie_name(&callback.state), LIFETIME).await.map_err(unavailable)? {
            return Err(LoginError::Stale);
        }
        Ok(SignedIn {
            user,
            purpose: pending.purpose,
            groups_fault: provider.claims(&all).check_groups_are_whole().err(),
        })
    }

    fn provider(&self, issuer: &str) -> Result<&Provider, LoginError> {
        self.providers.iter().find(|one| one.issuer.name == issuer).map(Arc::as_ref).ok_or(LoginError::NoClient)
    }

    fn pending(&self, state: &str, headers: &HeaderMap) -> Option<Pending> {
        // A cookie opens only under the name that it was made with.
        let names = [HOST_ONLY, ""].map(|prefix| format!("{prefix}{}", cookie_name(state)));
        let (value, name) = names.iter().find_map(|name| Some((cookie_value(headers, name)?, name)))?;
        let sealed = BASE64_URL_SAFE_NO_PAD.decode(value).ok()?;
        let pending: Pending = serde_json::from_slice(&self.keyring.state.open(&sealed, name.as_bytes())?).ok()?;
        (pending.ends_at > Timestamp::now().as_second()).then_some(pending)
    }
}

impl From<TokenFault> for LoginError {
    fn from(fault: TokenFault) -> Self {
        Self::Token(Arc::new(fault))
    }
}

/// Finds a cookie by name. Cookies are read as bytes, since other programs on the machine set them too, and theirs need
/// not be text.
pub fn cookie_value<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let prefix = format!("{name}=");
    let mut pairs = headers.get_all(header::COOKIE).iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    str::from_utf8(pairs.find_map(|pair| pair.trim_ascii().strip_prefix(prefix.as_bytes()))?).ok()
}

/// Trades a code for an ID token.
async fn exchange(provider: &Provider, pending: &Pending, code: &str) -> Result<String, LoginError> {
    let form = [
        ("grant_type", "authorization_code"),
        ("code", code),
        ("redirect_uri", pending.redirect_uri.as_str()),
        ("code_verifier", pending.verifier.as_str()),
    ];
    let url = provider.issuer.endpoint("token_endpoint").await.map_err(unavailable)?;
    let (status, reply) = provider.issuer.post_as_client(&url, &form).await.map_err(unavailable)?;
    match reply["id_token"].as_str() {
        Some(token) if status.is_success() => Ok(token.to_owned()),
        _ if reply["error"] == "invalid_grant" => Err(LoginError::Stale),
        _ => {
            Err(unavailable(anyhow!("it answered {status} with no ID token, and the error {}", shown(&reply["error"]))))
        }
    }
}

/// Checks that an ID token was made for this sign-in, and reads its user.
fn user_of(provider: &Provider, all: &Value, nonce: &str) -> Checked<User> {
    let (claims, settings, issuer) = (provider.claims(all), &provider.settings, &provider.issuer.name);
    if all["iss"] != *issuer {
        return Err(another_issuer(all, json!(issuer)));
    }
    let client = settings.client_id.as_deref().unwrap_or_default();
    claims.check_audience("aud", client)?;
    if !all["azp"].is_null() {
        claims.check_audience("azp", client)?;
    }
    claims.lifetime(Timestamp::now())?;
    if all["nonce"] != nonce {
        return Err(claims.fault("nonce", "The ID token is for another sign-in.", "nonce", "the one that it sent"));
    }
    claims.check_required()?;
    // In Okta's tokens, `sub` is a name in one kind and an id in the other.
    let name_claim = settings.name_claim.clone().filter(|claim| Some(claim) != settings.id_token_user_claim.as_ref());
    let claims = Claims { all, settings: &OAuthSettings { name_claim, ..settings.clone() } };
    claims.user(issuer, settings.id_token_user_claim.as_ref().unwrap_or(&settings.user_claim), provider.label.as_ref())
}

fn cookie_name(state: &str) -> String {
    format!("mortise-login-{state}")
}

fn unavailable(cause: anyhow::Error) -> LoginError {
    tracing::error!("A sign-in at the identity provider failed: {cause:#}");
    LoginError::Unavailable
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_token_must_be_for_this_client_and_this_sign_in() {
        let settings = "issuer = 'https://id.example'\nclient_id = 'host'\nuser_claim = 'uid'\nid_token_user_claim = 'sub'\n\
            require.hd = 'example.com'";
        let providers = Provider::all(&toml::from_str(settings).unwrap()).unwrap();
        let exp = Timestamp::now().as_second() + 600;
        for (claim, value, outcome) in [
            ("azp", json!("host"), Ok("https://id.example#00u1")),
            ("azp", json!("other"), Err("audience")),
            ("aud", json!("other"), Err("audience")),
            ("iss", json!("https://other.example"), Err("issuer")),
            ("nonce", json!(null), Err("nonce")),
            ("exp", json!(1), Err("expired")),
            ("hd", json!("other.example"), Err("required_claim")),
        ] {
            let mut all = json!({ "iss": "https://id.example", "aud": "host", "sub": "00u1", "nonce": "n", "exp": exp, "hd": "example.com" });
            all[claim] = value;
            let found = user_of(&providers[0], &all, "n").map(|user| user.id());
            assert_eq!(found.as_deref().map_err(|fault| fault.reason), outcome, "{claim}");
        }
    }
}
