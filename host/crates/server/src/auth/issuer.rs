//! The signing keys of the authorization server, fetched when first needed and again when they rotate.

use egress::client_builder_for;
use model::is_private_channel;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use arc_swap::ArcSwapOption;
use http_body_util::{BodyExt, Limited};
use jsonwebtoken::DecodingKey;
use jsonwebtoken::jwk::{AlgorithmParameters, Jwk, PublicKeyUse};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;
use url::Url;

/// How long fetched keys are used, and so how long a key still works after the issuer withdraws it.
const KEY_LIFETIME: Duration = Duration::from_secs(10 * 60);
/// The least time between two fetches, so that tokens with made-up key ids cannot make the host flood the issuer.
const FETCH_INTERVAL: Duration = Duration::from_secs(5);
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_DOCUMENT: usize = 1 << 20;

pub struct Issuer {
    pub name: String,
    url: Url,
    jwks_url: Option<Url>,
    keys: ArcSwapOption<SigningKeys>,
    last_attempt: Mutex<Option<Instant>>,
}

struct SigningKeys {
    fetched: Instant,
    by_id: Vec<(Option<String>, DecodingKey)>,
}

impl Issuer {
    pub fn new(name: &str, jwks_url: Option<Url>) -> Result<Self> {
        let url: Url = name.parse().context("oauth.issuer is not a URL")?;
        ensure!(is_private_channel(&url), "oauth.issuer must be https, unless it is on loopback");
        Ok(Self { name: name.to_owned(), url, jwks_url, keys: ArcSwapOption::empty(), last_attempt: Mutex::default() })
    }

    /// The keys that a token with this key id may be signed with.
    pub async fn keys(&self, id: Option<&str>) -> Result<Vec<DecodingKey>> {
        if let Some(known) = self.known(id).filter(|known| !known.is_empty()) {
            return Ok(known);
        }
        let mut last_attempt = self.last_attempt.lock().await;
        if last_attempt.is_none_or(|attempt| attempt.elapsed() >= FETCH_INTERVAL) {
            *last_attempt = Some(Instant::now());
            let fetched = self.fetch_keys().await;
            *last_attempt = Some(Instant::now());
            self.keys.store(Some(Arc::new(fetched?)));
        }
        self.known(id).context("the issuer's keys could not be fetched a moment ago")
    }

    fn known(&self, id: Option<&str>) -> Option<Vec<DecodingKey>> {
        let keys = self.keys.load_full().filter(|keys| keys.fetched.elapsed() < KEY_LIFETIME)?;
        let fitting = keys.by_id.iter().filter(|(own, _)| id.is_none() || own.as_deref() == id);
        Some(fitting.map(|(_, key)| key.clone()).collect())
    }

    async fn fetch_keys(&self) -> Result<SigningKeys> {
        let url = match &self.jwks_url {
            Some(url) => url.clone(),
            None => self.discover().await?,
        };
        ensure!(is_private_channel(&url), "the issuer's keys are at {url}, which is not https");
        let set = get(url).await?;
        // Skips the keys that do not parse, since a set may hold kinds of key that the host has no use for.
        let keys = set["keys"].as_array().into_iter().flatten().filter_map(|key| Jwk::deserialize(key).ok());
        let signing = keys.filter(|key| {
            let is_shared_secret = matches!(key.algorithm, AlgorithmParameters::OctetKey(_));
            !is_shared_secret && key.common.public_key_use != Some(PublicKeyUse::Encryption)
        });
        let by_id = signing.filter_map(|key| Some((key.common.key_id.clone(), DecodingKey::from_jwk(&key).ok()?)));
        Ok(SigningKeys { fetched: Instant::now(), by_id: by_id.collect() })
    }

    async fn discover(&self) -> Result<Url> {
        let path = self.url.path().trim_end_matches('/');
        let places = [
            format!("{path}/.well-known/openid-configuration"),
            format!("/.well-known/oauth-authorization-server{path}"),
        ];
        let mut causes = Vec::new();
        for place in places {
            match get(self.url.join(&place)?).await {
                Ok(metadata) if metadata["issuer"] == self.name => {
                    return Url::deserialize(&metadata["jwks_uri"])
                        .context("the issuer names no keys; set oauth.jwks_url");
                }
                Ok(metadata) => {
                    causes.push(format!("it calls itself {}, so oauth.issuer must too", metadata["issuer"]))
                }
                Err(cause) => causes.push(format!("{cause:#}")),
            }
        }
        bail!("cannot read the issuer's metadata: {}", causes.join("; "))
    }
}

async fn get(url: Url) -> Result<Value> {
    let client = client_builder_for(&url).timeout(FETCH_TIMEOUT).redirect(reqwest::redirect::Policy::none()).build()?;
    let body = http::Response::from(client.get(url).send().await?.error_for_status()?).into_body();
    let body = Limited::new(body, MAX_DOCUMENT).collect().await.map_err(anyhow::Error::from_boxed)?;
    Ok(serde_json::from_slice(&body.to_bytes())?)
}
