//! Chooses where a sign-in goes, and the OAuth client as which it is made.

use anyhow::{Context, Result};
use egress::discovery::{Discovered, client_metadata};
use egress::{Authorization, Obtained};
use model::{CLIENT_ID, CLIENT_SECRET, ConnectionSpec, Digest, Event, Name, Policy, Settings, TenantId};
use runtime::Host;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use store::{Actor, ClientKey, OAuthClient};
use url::Url;

use crate::AdminError;

/// Where the command line waits for the browser. Many providers want the exact address beforehand.
pub const LOOPBACK_REDIRECT: &str = "http://127.0.0.1:3003/callback";

/// A plugin's way to sign in, for one tenant.
pub struct Provider<'a> {
    pub host: &'a Host,
    pub tenant: &'a TenantId,
    pub plugin: &'a Name,
    pub spec: &'a ConnectionSpec,
    pub policy: &'a Policy,
}

/// What a person has chosen for one sign-in.
pub struct SignInOptions {
    pub redirect_uri: Url,
    /// Without one, the host uses the one that it keeps, or registers one where it can.
    pub client: Option<OAuthClient>,
    /// Asked for beside the usual ones.
    pub scopes: Vec<String>,
}

/// A sign-in whose browser is at the provider.
#[derive(Clone, Serialize, Deserialize)]
pub struct Waiting {
    /// Where to send the browser.
    pub url: Url,
    authorization: Authorization,
    client_key: Option<ClientKey>,
}

/// The tokens of a sign-in. Nothing of it has been stored yet.
#[derive(Clone, Serialize, Deserialize)]
pub struct Granted {
    pub obtained: Obtained,
    /// Where to keep the client, now that it is known to work.
    pub(super) client_key: Option<ClientKey>,
}

impl Provider<'_> {
    pub async fn begin(&self, options: SignInOptions) -> Result<Waiting> {
        let (SignInOptions { redirect_uri, client, scopes }, host) = (options, self.host);
        let (mut authorization, client_key) = match (&self.spec.sign_in, &self.spec.protected_resource) {
            (Some(flow), _) => {
                let own = self.own_client(flow.token_url.as_str(), client).await?;
                let (client, key) = own.ok_or_else(|| self.needs_client(&redirect_uri))?;
                (Authorization::declared(self.policy, flow.clone(), client, &redirect_uri)?, key)
            }
            (None, resource) => {
                let (found, field) = (self.discover().await?, resource.as_ref().map_or("", |(_, field)| field));
                let (client, key) = self.client_for(&found, client, &redirect_uri).await?;
                (Authorization::discovered(found, field, client, &redirect_uri), key)
            }
        };
        authorization.add_scopes(&scopes);
        Ok(Waiting { url: host.egress.authorize_url(&authorization), authorization, client_key })
    }

    /// `query` is that of the address which the browser came back to.
    pub async fn finish(&self, waiting: Waiting, query: &str) -> Result<Granted> {
        let obtained = self.host.egress.redeem(self.policy, &waiting.authorization, query).await;
        Ok(Granted { obtained: obtained.context("nothing was stored")?, client_key: waiting.client_key })
    }

    /// Keeps the client for the tenant's later sign-ins, or with none forgets all that it has for the plugin.
    pub async fn set_client(&self, by: &Actor, client: Option<&OAuthClient>) -> Result<()> {
        let (store, metadata) = (&self.host.store, json!({ "plugin": self.plugin }));
        let Some(client) = client else {
            let mut change = store.begin_change(by).await?;
            let removed = store.sign_ins.remove_clients(&mut change, self.tenant, self.plugin).await?;
            anyhow::ensure!(removed > 0, "the tenant has no OAuth client for {}", self.plugin);
            return change.commit(Event::ConnectionClientRemoved, Some(self.tenant), metadata).await;
        };
        let key = match &self.spec.sign_in {
            Some(flow) => self.key(flow.token_url.as_str()),
            None => self.key(&self.discover().await?.server.issuer),
        };
        let mut change = store.begin_change(by).await?;
        store.sign_ins.put_client(&mut change, &key, client).await?;
        change.commit(Event::ConnectionClientSaved, Some(self.tenant), metadata).await
    }

    pub async fn discover(&self) -> Result<Discovered> {
        let none = || format!("{} has no way to sign in with a browser", self.plugin);
        let (url, _) = self.spec.protected_resource.as_ref().with_context(none)?;
        self.host.egress.discover(self.policy, url).await?.with_context(none)
    }

    /// The client that was given, or else the one that is kept, and where to keep it. One that is given for a single
    /// sign-in does not take the place of another, which users' links may depend on.
    async fn own_client(
        &self,
        endpoint: &str,
        given: Option<OAuthClient>,
    ) -> Result<Option<(OAuthClient, Option<ClientKey>)>> {
        let key = self.key(endpoint);
        let kept = self.host.store.sign_ins.client(&key).await?;
        let is_another = given.as_ref().zip(kept.as_ref()).is_some_and(|(given, kept)| given.id != kept.id);
        Ok(given.or(kept).map(|client| (client, (!is_another).then_some(key))))
    }

    /// In MCP's order: a client that the operator registered, the host's metadata document, and then a registration.
    async fn client_for(
        &self,
        Discovered { server, .. }: &Discovered,
        given: Option<OAuthClient>,
        redirect_uri: &Url,
    ) -> Result<(OAuthClient, Option<ClientKey>)> {
        let host = self.host;
        if let Some((client, key)) = self.own_client(&server.issuer, given).await? {
            return Ok((OAuthClient { uses_basic: server.takes("client_secret_basic"), ..client }, key));
        }
        let settings = &host.home.settings;
        if let Some(id) = &settings.upstreams.client_metadata_url
            && server.client_id_metadata_document_supported
            && redirect_uris(settings, self.plugin).iter().any(|listed| is_same_redirect(listed, redirect_uri))
        {
            return Ok((OAuthClient { id: id.to_string(), secret: None, uses_basic: false }, None));
        }
        // Servers forget registrations, and say so only to the browser. So one is taken out here, and is put back only
        // by a sign-in that works.
        let key = self.key(&format!("{} for {redirect_uri}", server.issuer));
        let client = match host.store.sign_ins.take_client(&key).await? {
            Some(client) => Some(client),
            None => host.egress.register(self.policy, server, redirect_uri).await?,
        };
        Ok((client.ok_or_else(|| self.needs_client(redirect_uri))?, Some(key)))
    }

    /// A client is kept for one endpoint or issuer, and for the rules that send its secret. So neither a server nor a new
    /// version of a plugin can have that secret sent elsewhere.
    fn key(&self, endpoint: &str) -> ClientKey {
        let sends_secret = |rule: &&model::AuthRule| rule.attach.fields().iter().any(|name| *name == CLIENT_SECRET);
        let rules = Vec::from_iter(self.spec.auth.iter().filter(sends_secret));
        let provider = Digest::of(json!([endpoint, rules]).to_string().as_bytes()).hex().to_owned();
        ClientKey { tenant: self.tenant.clone(), plugin: self.plugin.clone(), provider }
    }

    fn needs_client(&self, redirect_uri: &Url) -> AdminError {
        AdminError::NeedsClient { plugin: self.plugin.clone(), redirect_uri: redirect_uri.to_string() }
    }
}

impl Waiting {
    pub fn state(&self) -> &str {
        &self.authorization.request.state
    }

    pub(super) fn client(&self) -> &OAuthClient {
        &self.authorization.client
    }
}

/// Takes the client's id and secret out of the fields that a person gave.
pub fn take_client(given: &mut Map<String, Value>) -> Result<Option<OAuthClient>> {
    let fields = json!([{ "name": CLIENT_ID }, { "name": CLIENT_SECRET }]);
    let spec: ConnectionSpec = serde_json::from_value(json!({ "fields": fields }))?;
    let is_clients = |name: &str| spec.fields.iter().any(|field| field.name.eq_ignore_ascii_case(name.trim()));
    let (own, others) = std::mem::take(given).into_iter().partition(|(name, _)| is_clients(name));
    *given = others;
    let mut values = spec.read(&own)?;
    let secret = values.remove(CLIENT_SECRET);
    anyhow::ensure!(secret.is_none() || !values.is_empty(), "a {CLIENT_SECRET} needs its {CLIENT_ID}");
    Ok(values.remove(CLIENT_ID).map(|id| OAuthClient { id, secret, uses_basic: false }))
}

/// The document that `upstreams.client_metadata_url` leads to.
pub fn metadata_document<'a>(settings: &Settings, plugins: impl Iterator<Item = &'a Name>) -> Option<Value> {
    let mut uris = Vec::from_iter(plugins.flat_map(|plugin| redirect_uris(settings, plugin)));
    uris.extend(LOOPBACK_REDIRECT.parse::<Url>());
    uris.sort();
    uris.dedup();
    let mut document = client_metadata(&uris);
    document["client_id"] = settings.upstreams.client_metadata_url.as_ref()?.as_str().into();
    Some(document)
}

/// Where a user's browser comes back to, if users can be given links.
pub fn users_redirect_uri(settings: &Settings, plugin: &Name) -> Option<Url> {
    runtime::links::pages_url(settings)?.join(&format!("callback/{plugin}")).ok()
}

/// Those of the command line, of a console on loopback, and of users' links.
fn redirect_uris(settings: &Settings, plugin: &Name) -> Vec<Url> {
    let console = format!("http://127.0.0.1:{}/connect/callback/{plugin}", settings.admin.listen.port());
    let local = [LOOPBACK_REDIRECT, &console].into_iter().filter_map(|uri| uri.parse().ok());
    local.chain(users_redirect_uri(settings, plugin)).collect()
}

/// On loopback any port matches (RFC 8252).
fn is_same_redirect(listed: &Url, used: &Url) -> bool {
    let mut used = used.clone();
    if used.host_str() == Some("127.0.0.1") {
        let _ = used.set_port(listed.port());
    }
    used == *listed
}
