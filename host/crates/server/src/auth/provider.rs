//! One identity provider: its settings, and the two ways to learn what a token of its says.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use futures::future::BoxFuture;
use http::StatusCode;
use jsonwebtoken::{Header, Validation, decode, decode_header};
use model::{Introspect, Name, OAuthSettings, Recheck};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::claims::{Claims, TokenFault};
use super::issuer::{Issuer, shown};
use super::{Refusal, unavailable};

/// How many tokens an issuer is asked about at once, so that made-up tokens cannot make the host flood it.
const MAX_INTROSPECTIONS: usize = 16;
/// How long a token waits for its turn at that.
const INTROSPECTION_WAIT: Duration = Duration::from_secs(10);
/// The least time between two log lines about an issuer that does not answer.
const LOG_INTERVAL: Duration = Duration::from_secs(1);

pub struct Provider {
    /// Its name under `oauth.issuers`. None for `oauth.issuer`.
    pub label: Option<Name>,
    pub settings: OAuthSettings,
    pub issuer: Arc<Issuer>,
    introspections: Semaphore,
    last_logged: Mutex<Option<Instant>>,
}

/// A token that its issuer was asked about, kept so that it can be asked again after a call has waited for a person.
pub struct IntrospectedToken(pub Arc<Provider>, pub String);

/// A token in the form of a JWT. Nothing in it has been checked.
pub struct Jwt<'a> {
    text: &'a str,
    header: Header,
    pub unchecked_claims: Value,
}

impl Provider {
    /// Every issuer of the settings, with the main one first.
    pub fn all(settings: &OAuthSettings) -> Result<Vec<Arc<Self>>> {
        let main = settings.issuer.as_ref().map(|_| Self::new(None, settings).context("[oauth] is not valid"));
        let further = settings.issuers.iter().map(|(label, settings)| {
            Self::new(Some(label.clone()), settings).with_context(|| format!("[oauth.issuers.{label}] is not valid"))
        });
        let all: Vec<_> = main.into_iter().chain(further).collect::<Result<_>>()?;
        for (index, one) in all.iter().enumerate() {
            let name = &one.issuer.name;
            ensure!(all[..index].iter().all(|other| other.issuer.name != *name), "the issuer {name} is set twice");
        }
        ensure!(
            all.iter().filter(|one| one.takes_opaque_tokens()).count() <= 1,
            "only one issuer may have `introspect`: an opaque token does not say whose it is, and must not reach another"
        );
        Ok(all)
    }

    fn new(label: Option<Name>, settings: &OAuthSettings) -> Result<Arc<Self>> {
        let name = settings.issuer.as_deref().context("it has no `issuer`")?.trim();
        ensure!(
            label.is_none() || settings.resource.is_none() && settings.issuers.is_empty(),
            "`resource` and `issuers` belong in [oauth]"
        );
        ensure!(settings.tenant.is_none() || settings.tenants.is_empty(), "set `tenant` or `tenants`, not both");
        let needs_client = matches!(settings.introspect, Introspect::Opaque | Introspect::Always);
        ensure!(!needs_client || settings.client_id.is_some(), "`introspect` needs `client_id`");
        ensure!(
            settings.introspect != Introspect::TokenInfo || settings.introspection_url.is_some(),
            "`introspect = \"tokeninfo\"` needs `introspection_url`"
        );
        let (issuer, introspections) = (Issuer::new(name, settings)?, Semaphore::new(MAX_INTROSPECTIONS));
        Ok(Arc::new(Self { label, settings: settings.clone(), issuer, introspections, last_logged: Mutex::default() }))
    }

    pub fn takes_opaque_tokens(&self) -> bool {
        self.settings.introspect != Introspect::Never
    }

    pub fn claims<'a>(&'a self, all: &'a Value) -> Claims<'a> {
        Claims { all, settings: &self.settings }
    }

    /// Checks only the signature. Gives the claims, and the version of the keys that were used.
    pub async fn verify(&self, token: &Jwt<'_>) -> Result<(Value, u64), Refusal> {
        let id = token.header.kid.as_deref();
        let keys = self.issuer.keys(id).await.map_err(|cause| self.unavailable(cause))?;
        // Taking the algorithm from the token is safe: the library refuses one of another family than the key's, and
        // the issuer's keys include no shared secrets.
        let mut rules = Validation::new(token.header.alg);
        rules.required_spec_claims.clear();
        (rules.validate_exp, rules.validate_aud) = (false, false);
        let verified = keys.with_id(id).find_map(|key| decode::<Value>(token.text, key, &rules).ok());
        let verified = verified.ok_or_else(|| {
            let expected = format!("the id of a key of {} that fits the signature", self.issuer.name);
            TokenFault::of_claim(
                "signature",
                "None of the issuer's keys signed the token.",
                "kid",
                &json!(id),
                expected,
            )
        })?;
        Ok((verified.claims, keys.version))
    }

    /// Asks the issuer what a token says, by RFC 7662 or Google's `tokeninfo`. Refuses one that is not active.
    pub async fn introspect(&self, token: &str) -> Result<Value, Refusal> {
        let answer = self.ask_about(token).await.context("the issuer could not be asked about a token");
        let message = "The issuer does not know the token, or it has expired or was revoked.";
        let inactive = || TokenFault::of_claim("inactive", message, "active", &json!(false), true);
        let all = answer.map_err(|cause| self.unavailable(cause))?.ok_or_else(inactive)?;
        if all.get("iss").is_some_and(|named| *named != self.issuer.name) {
            return Err(another_issuer(&all, json!(self.issuer.name)).into());
        }
        Ok(all)
    }

    fn unavailable(&self, cause: anyhow::Error) -> Refusal {
        let mut last_logged = self.last_logged.lock();
        if last_logged.is_some_and(|logged| logged.elapsed() < LOG_INTERVAL) {
            return Refusal::Unavailable;
        }
        *last_logged = Some(Instant::now());
        unavailable(cause)
    }

    async fn ask_about(&self, token: &str) -> Result<Option<Value>> {
        let turn = tokio::time::timeout(INTROSPECTION_WAIT, self.introspections.acquire()).await;
        let _turn = turn.context("too many other tokens wait for it")?;
        let url = match &self.settings.introspection_url {
            Some(url) => url.clone(),
            None => self.issuer.endpoint("introspection_endpoint").await.context("`introspection_url` is not set")?,
        };
        let is_tokeninfo = self.settings.introspect == Introspect::TokenInfo;
        let (status, answer) = match is_tokeninfo {
            true => self.issuer.post(&url, &[("access_token", token)]).await?,
            false => self.issuer.post_as_client(&url, &[("token", token), ("token_type_hint", "access_token")]).await?,
        };
        match status {
            StatusCode::OK if answer.is_object() => Ok((is_tokeninfo || answer["active"] == true).then_some(answer)),
            StatusCode::BAD_REQUEST if is_tokeninfo || answer["error"] == "unsupported_token_type" => Ok(None),
            _ => Err(anyhow!("it answered {status}, with the error {}", shown(&answer["error"]))),
        }
    }
}

impl Recheck for IntrospectedToken {
    fn is_active(&self) -> BoxFuture<'_, Result<bool>> {
        Box::pin(async { Ok(self.0.ask_about(&self.1).await?.is_some()) })
    }
}

/// Leaves the token out.
impl fmt::Debug for IntrospectedToken {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "a token of {}", self.0.issuer.name)
    }
}

impl<'a> Jwt<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let header = decode_header(text).ok()?;
        let payload = BASE64_URL_SAFE_NO_PAD.decode(text.split('.').nth(1)?).ok()?;
        let unchecked_claims = serde_json::from_slice(&payload).ok().filter(Value::is_object)?;
        Some(Self { text, header, unchecked_claims })
    }
}

pub fn another_issuer(claims: &Value, expected: Value) -> TokenFault {
    match &claims["iss"] {
        Value::Null => TokenFault::of_claim("claims", "The token has no `iss`.", "iss", &Value::Null, expected),
        held => TokenFault::of_claim("issuer", "The token is from another issuer.", "iss", held, expected),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_that_cannot_work_or_would_leak_a_token_are_refused() {
        let asks = "introspect = 'opaque', client_id = 'c'";
        for (more, cause) in [
            ("issuers.b = { issuer = 'https://b.example' }".to_owned(), ""),
            ("issuers.b = { issuer = 'https://a.example' }".to_owned(), "set twice"),
            ("issuers.b = { tenant = 'acme' }".to_owned(), "[oauth.issuers.b] is not valid: it has no `issuer`"),
            ("issuers.b = { issuer = 'http://b.example' }".to_owned(), "must be https"),
            ("introspect = 'opaque'".to_owned(), "needs `client_id`"),
            ("tenant = 'a'\ntenants.x = 'b'".to_owned(), "not both"),
            (
                format!("{}\nissuers.b = {{ issuer = 'https://b.example', {asks} }}", asks.replace(", ", "\n")),
                "only one",
            ),
        ] {
            let settings = toml::from_str(&format!("issuer = 'https://a.example'\n{more}")).unwrap();
            let found = Provider::all(&settings).err().map(|error| format!("{error:#}")).unwrap_or_default();
            assert!(found.contains(cause) && found.is_empty() == cause.is_empty(), "{more}: {found}");
        }
    }
}
