//! All that the host fetches from an issuer: its metadata, its signing keys, and its answers to the host's own client.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use arc_swap::ArcSwapOption;
use egress::client_builder_for;
use http::StatusCode;
use http_body_util::{BodyExt, Limited};
use jsonwebtoken::DecodingKey;
use jsonwebtoken::jwk::{AlgorithmParameters, Jwk, PublicKeyUse};
use model::{OAuthSettings, is_private_channel, printable, shortened};
use reqwest::{Client, RequestBuilder};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;
use url::form_urlencoded::{Serializer, byte_serialize};
use url::{Origin, Url};

/// The least time between two fetches, so that tokens with made-up key ids cannot make the host flood the issuer.
const FETCH_INTERVAL: Duration = Duration::from_secs(5);
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a request waits for new keys when the old ones would do.
const REFRESH_WAIT: Duration = Duration::from_secs(2);
const MAX_DOCUMENT: usize = 1 << 20;

pub struct Issuer {
    pub name: String,
    url: Url,
    settings: OAuthSettings,
    metadata: ArcSwapOption<(Instant, Value)>,
    keys: ArcSwapOption<SigningKeys>,
    /// When the keys were last asked for. It is locked during a fetch.
    last_attempt: Mutex<Option<Instant>>,
    clients: parking_lot::Mutex<HashMap<Origin, Client>>,
}

#[derive(Clone)]
pub struct SigningKeys {
    /// Changes only when the keys do. A token that was checked with another version is checked again.
    pub version: u64,
    fetched: Instant,
    /// Whether the issuer failed to answer when it was last asked.
    is_down: bool,
    published: Vec<Jwk>,
    by_id: Vec<(Option<String>, DecodingKey)>,
}

impl Issuer {
    pub fn new(name: &str, settings: &OAuthSettings) -> Result<Arc<Self>> {
        let url: Url = name.parse().context("`issuer` is not a URL")?;
        ensure!(is_private_channel(&url), "`issuer` must be https, unless it is on loopback");
        ensure!(!name.contains(['#', ' ']), "`issuer` cannot hold a `#` or a space");
        let (metadata, keys, last_attempt, clients) = Default::default();
        Ok(Arc::new(Self {
            name: name.to_owned(),
            url,
            settings: settings.clone(),
            metadata,
            keys,
            last_attempt,
            clients,
        }))
    }

    /// The issuer's keys. They are fetched again when they are old, or lack the key id `wanted`. While the issuer is down,
    /// the last ones serve.
    pub async fn keys(self: &Arc<Self>, wanted: Option<&str>) -> Result<Arc<SigningKeys>> {
        let usable = || self.keys.load_full().filter(|keys| keys.with_id(wanted).next().is_some());
        match usable() {
            Some(keys) if keys.fetched.elapsed() < self.settings.keys_refresh => return Ok(keys),
            Some(keys) if keys.is_down => {
                if self.last_attempt.try_lock().is_ok_and(|last| self.is_due(*last)) {
                    tokio::spawn(self.clone().refresh_keys());
                }
                return Ok(keys);
            }
            // A fetch is a task of its own, so that it ends even if its request does not wait.
            Some(_) => _ = tokio::time::timeout(REFRESH_WAIT, tokio::spawn(self.clone().refresh_keys())).await,
            None => tokio::spawn(self.clone().refresh_keys()).await?,
        }
        let keys = usable().or_else(|| self.keys.load_full().filter(|keys| !keys.is_down));
        keys.with_context(|| format!("the keys of {} could not be fetched", self.name))
    }

    /// The address that the issuer's metadata gives under this name.
    pub async fn endpoint(&self, name: &str) -> Result<Url> {
        let known = self.metadata.load_full();
        let metadata = match known {
            Some(known) if known.0.elapsed() < self.settings.keys_refresh => known,
            _ => match self.discover().await {
                Ok(metadata) => {
                    let fetched = Arc::new((Instant::now(), metadata));
                    self.metadata.store(Some(fetched.clone()));
                    fetched
                }
                Err(cause) => known.ok_or(cause)?,
            },
        };
        let url =
            Url::deserialize(&metadata.1[name]).with_context(|| format!("the issuer's metadata has no {name}"))?;
        ensure!(is_private_channel(&url), "the issuer's {name} is {url}, which is not https");
        Ok(url)
    }

    /// Posts a form with no credential of the host's.
    pub async fn post(&self, url: &Url, form: &[(&str, &str)]) -> Result<(StatusCode, Value)> {
        read(self.form_request(url, form)?).await
    }

    /// Posts a form as the host's own client.
    pub async fn post_as_client(&self, url: &Url, form: &[(&str, &str)]) -> Result<(StatusCode, Value)> {
        let id = self.settings.client_id.as_deref().context("`client_id` is not set")?;
        let Some(secret) = self.settings.client_secret.as_deref() else {
            return self.post(url, &[form, &[("client_id", id)]].concat()).await;
        };
        let encode = |text: &str| String::from_iter(byte_serialize(text.as_bytes()));
        let reply = read(self.form_request(url, form)?.basic_auth(encode(id), Some(encode(secret)))).await?;
        // A client may be registered to send its secret in the body instead.
        if reply.0 == StatusCode::UNAUTHORIZED || reply.1["error"] == "invalid_client" {
            return self.post(url, &[form, &[("client_id", id), ("client_secret", secret)]].concat()).await;
        }
        Ok(reply)
    }

    fn is_due(&self, last_attempt: Option<Instant>) -> bool {
        last_attempt.is_none_or(|attempt| attempt.elapsed() >= FETCH_INTERVAL.min(self.settings.keys_refresh))
    }

    async fn refresh_keys(self: Arc<Self>) {
        let asked = Instant::now();
        let mut last_attempt = self.last_attempt.lock().await;
        if !self.is_due(*last_attempt) || last_attempt.is_some_and(|attempt| attempt > asked) {
            return;
        }
        let (fetched, old) = (self.fetch_keys().await, self.keys.load_full());
        *last_attempt = Some(Instant::now());
        match (fetched, old) {
            (Ok(published), old) => self.keys.store(Some(Arc::new(SigningKeys::new(published, old.as_deref())))),
            (Err(cause), Some(old)) if !old.is_down => {
                tracing::warn!(
                    "The keys of {} could not be fetched, so the last ones stay in use: {cause:#}",
                    self.name
                );
                self.keys.store(Some(Arc::new(SigningKeys { is_down: true, ..(*old).clone() })));
            }
            (Err(_), Some(_)) => {}
            (Err(cause), None) => tracing::error!("The keys of {} could not be fetched: {cause:#}", self.name),
        }
    }

    async fn fetch_keys(&self) -> Result<Vec<Jwk>> {
        let url = match &self.settings.jwks_url {
            Some(url) => url.clone(),
            None => self.endpoint("jwks_uri").await.context("`jwks_url` is not set")?,
        };
        let set = self.get(url).await?;
        // Skips the keys that do not parse, since a set may hold kinds of key that the host has no use for.
        let keys = set["keys"].as_array().context("the reply is no set of keys")?;
        let signing = keys.iter().filter_map(|key| Jwk::deserialize(key).ok()).filter(|key| {
            let is_shared_secret = matches!(key.algorithm, AlgorithmParameters::OctetKey(_));
            !is_shared_secret && key.common.public_key_use != Some(PublicKeyUse::Encryption)
        });
        Ok(signing.collect())
    }

    async fn discover(&self) -> Result<Value> {
        let path = self.url.path().trim_end_matches('/');
        let places = [
            format!("{path}/.well-known/openid-configuration"),
            format!("/.well-known/oauth-authorization-server{path}"),
        ];
        let mut causes = Vec::new();
        for place in places {
            match self.get(self.url.join(&place)?).await {
                Ok(metadata) if metadata["issuer"] == self.name => return Ok(metadata),
                Ok(metadata) => {
                    causes.push(format!("it calls itself {}, so `issuer` must too", shown(&metadata["issuer"])))
                }
                Err(cause) => causes.push(format!("{cause:#}")),
            }
        }
        bail!("cannot read the issuer's metadata: {}", causes.join("; "))
    }

    async fn get(&self, url: Url) -> Result<Value> {
        let (status, document) = read(self.client_for(&url)?.get(url.clone())).await?;
        ensure!(status.is_success() && document.is_object(), "{} answered {status} with no document", url.path());
        Ok(document)
    }

    fn form_request(&self, url: &Url, form: &[(&str, &str)]) -> Result<RequestBuilder> {
        let request = self.client_for(url)?.post(url.clone()).header("accept", "application/json");
        let body = Serializer::new(String::new()).extend_pairs(form).finish();
        Ok(request.header("content-type", "application/x-www-form-urlencoded").body(body))
    }

    fn client_for(&self, url: &Url) -> Result<Client> {
        ensure!(is_private_channel(url), "{} is not https", url.origin().ascii_serialization());
        let mut clients = self.clients.lock();
        if let Some(client) = clients.get(&url.origin()) {
            return Ok(client.clone());
        }
        let client =
            client_builder_for(url).timeout(FETCH_TIMEOUT).redirect(reqwest::redirect::Policy::none()).build()?;
        clients.insert(url.origin(), client.clone());
        Ok(client)
    }
}

impl SigningKeys {
    fn new(published: Vec<Jwk>, old: Option<&Self>) -> Self {
        let version = old.map_or(0, |old| old.version + u64::from(old.published != published));
        let by_id =
            published.iter().filter_map(|key| Some((key.common.key_id.clone(), DecodingKey::from_jwk(key).ok()?)));
        Self { version, fetched: Instant::now(), is_down: false, by_id: by_id.collect(), published }
    }

    /// The keys that a token with this key id may be signed with.
    pub fn with_id(&self, id: Option<&str>) -> impl Iterator<Item = &DecodingKey> {
        self.by_id.iter().filter(move |(own, _)| id.is_none() || own.as_deref() == id).map(|(_, key)| key)
    }
}

/// A value from an issuer or a token, as one short and harmless line.
pub fn shown(value: &Value) -> String {
    match value {
        Value::Null => "nothing".to_owned(),
        _ => printable(&shortened(&value.to_string(), 300)).into_owned(),
    }
}

/// A reply that is not JSON reads as null.
async fn read(request: RequestBuilder) -> Result<(StatusCode, Value)> {
    let response = request.send().await.map_err(reqwest::Error::without_url)?;
    let status = response.status();
    let body = Limited::new(http::Response::from(response).into_body(), MAX_DOCUMENT);
    let body = body.collect().await.map_err(anyhow::Error::from_boxed)?;
    Ok((status, serde_json::from_slice(&body.to_bytes()).unwrap_or_default()))
}
