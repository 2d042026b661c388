//! Adds MCP servers as plugins, and approves their definitions anew.

mod client_config;
mod review;
mod secrets;
mod variables;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use egress::Renewer;
use home::Home;
use model::{Fields, Granted, Manifest, Name, Permission, Policy, Tenant};
use runtime::catalog::{Catalog, Source, Status};
use runtime::{Host, Loaders, drift, implicit_connection};
use serde_json::{Map, Value};
use store::{Actor, Login};
pub use upstream::LastCall;
use upstream::{FILE_SUFFIX, Reach, UpstreamFile, UpstreamLoader};

pub use self::client_config::{ClientConfig, ClientKind};
pub use self::secrets::FoundSecrets;
use crate::AdminError;
use crate::connections::{self, Draft, Provider, Saving, SignInOptions, Waiting};
use crate::fetch::{Fetched, PluginSource};
use crate::plugins::{InstallOptions, Installation, PluginKind, read_grant};

/// The parts of an installation that these changes use.
pub struct Upstreams<'a> {
    pub host: &'a Host,
    pub loaders: &'a Loaders,
    pub loader: &'a UpstreamLoader,
    /// Whose connection is used, and stored.
    pub tenant: Arc<Tenant>,
}

/// A server that the operator wants to add.
#[derive(Clone)]
pub struct NewUpstream {
    pub name: Name,
    /// Its definitions are still empty.
    pub file: UpstreamFile,
    /// The values of the file's secrets, as far as they are known.
    pub secrets: Fields,
    /// The sign-in that gave one of them.
    pub sign_in: Option<connections::Granted>,
    /// The secrets that stay in replies, since they are too short to blank.
    pub unblanked: Vec<String>,
    /// What to grant beyond reaching the server.
    pub permissions: Vec<Permission>,
    pub timeout: Option<Duration>,
    pub aliases: Vec<(String, String)>,
    /// Globs over the tools to serve.
    pub only: Vec<String>,
    /// The names of tools that a client's configuration turns off.
    pub excluded: Vec<String>,
}

/// A server whose definitions have been read. Nothing has been written yet.
pub struct Proposal {
    pub installation: Installation,
    pub file: UpstreamFile,
    /// Every word that is new or changed, for the operator to approve.
    pub review: Vec<String>,
    secrets: Fields,
    sign_in: Option<connections::Granted>,
    unblanked: Vec<String>,
}

impl NewUpstream {
    pub fn new(name: Name, file: UpstreamFile, secrets: Fields) -> Self {
        let (unblanked, permissions, aliases, only, excluded) = Default::default();
        Self { name, file, secrets, sign_in: None, unblanked, permissions, timeout: None, aliases, only, excluded }
    }

    /// The secrets that would damage replies if they were blanked.
    pub fn short_secrets(&self) -> Result<Vec<String>> {
        let fields = self.file.server.connection()?.unwrap_or_default().fields.into_iter();
        let is_short = |field: &model::Field| {
            self.secrets.get(&field.name).is_some_and(|value| field.is_too_short_to_blank(value))
        };
        Ok(fields.filter(is_short).map(|field| field.name).collect())
    }

    /// The login that `connect` would store.
    fn login(&self) -> Result<Option<Arc<Login>>> {
        let Some(spec) = self.file.server.connection()? else { return Ok(None) };
        let fields = spec.read(&as_given(&self.secrets))?;
        let missing = Vec::from_iter(
            spec.fields.iter().map(|field| field.name.clone()).filter(|name| !fields.contains_key(name)),
        );
        if !missing.is_empty() {
            bail!(AdminError::MissingFields { plugin: self.name.clone(), fields: missing, could_be_kept: false });
        }
        if let Some(field) = self.short_secrets()?.into_iter().find(|field| !self.unblanked.contains(field)) {
            bail!(AdminError::SecretTooShort(field));
        }
        let (secret, unblanked) = (self.file.server.secrets.clone(), self.unblanked.clone());
        Ok(Some(Arc::new(Login { rules: spec.auth, fields, secret, unblanked, ..Login::default() })))
    }
}

impl Upstreams<'_> {
    /// Connects with the grant that the server would get, and reads its definitions. If it wants a token, the error is
    /// a [`Failure`](model::Failure) with the code `reconnect`.
    pub async fn propose(&self, new: &NewUpstream) -> Result<Proposal> {
        let (mut file, (policy, allowed)) = (new.file.clone(), self.trial_policy(new).await?);
        self.read_definitions(&new.name, &mut file, policy, new.login()?.map(|login| (login, None))).await?;

        let manifest = file.manifest()?;
        let (pin, only) = (file.follows.is_none(), served_tools(new, &manifest)?);
        let options =
            InstallOptions { widen: true, pin, aliases: new.aliases.clone(), only, ..InstallOptions::default() };
        let mut installation = self.prepare(&new.name, &file, &options).await?;
        installation.grant.allow.extend(allowed.list());
        installation.grant.limits.timeout = new.timeout.or(installation.grant.limits.timeout);
        installation.grant.digest = pin.then(|| installation.digest.clone());
        let review = review::lines(&Manifest::default(), &manifest);
        Ok(Proposal {
            installation,
            file,
            review,
            secrets: new.secrets.clone(),
            sign_in: new.sign_in.clone(),
            unblanked: new.unblanked.clone(),
        })
    }

    /// Whether a server that is not added yet says how to sign in to it.
    pub async fn has_sign_in(&self, new: &NewUpstream) -> Result<bool> {
        let (url, (policy, _)) =
            (new.file.server.url.as_ref().context("it has no URL")?, self.trial_policy(new).await?);
        Ok(self.host.egress.discover(&policy, url).await?.is_some())
    }

    pub async fn begin_sign_in(&self, new: &NewUpstream, options: SignInOptions) -> Result<Waiting> {
        let (spec, (policy, _)) = (new.file.server.connection()?.unwrap_or_default(), self.trial_policy(new).await?);
        self.provider(&new.name, &spec, &policy).begin(options).await
    }

    /// Gives `new` its token. `query` is that of the address which the browser came back to.
    pub async fn finish_sign_in(&self, new: &mut NewUpstream, waiting: Waiting, query: &str) -> Result<()> {
        let (spec, (policy, _)) = (new.file.server.connection()?.unwrap_or_default(), self.trial_policy(new).await?);
        let granted = self.provider(&new.name, &spec, &policy).finish(waiting, query).await?;
        new.secrets.extend(granted.obtained.fields.clone());
        new.sign_in = Some(granted);
        Ok(())
    }

    fn provider<'a>(&'a self, plugin: &'a Name, spec: &'a model::ConnectionSpec, policy: &'a Policy) -> Provider<'a> {
        Provider { host: self.host, tenant: &self.tenant.id, plugin, spec, policy }
    }

    /// What a server may do while it is being added, and what adding it would grant.
    async fn trial_policy(&self, new: &NewUpstream) -> Result<(Policy, Granted)> {
        new.file.server.check()?;
        let asks = new.file.manifest()?;
        let mut allowed = Granted::from_iter(asks.permissions.list().into_iter().chain(new.permissions.clone()));
        if let Some(url) = &new.file.server.url {
            allowed.extend(egress::private_addresses_of(url).await.into_iter().map(Permission::Address));
        }
        // What an earlier file of this name keeps counts too, since a server's lists may depend on it.
        let before = read_grant(&self.host.home.grant_file(&new.name))?;
        let mut trial = before.allow.carried_over_from_unknown(&asks);
        trial.extend(allowed.list());
        Ok((Policy::new(new.name.clone(), &asks, trial), allowed))
    }

    /// Reads an installed server's definitions again, with the tenant's connection. None if they are as approved.
    pub async fn propose_refresh(&self, status: &Status, connection: Option<&Name>) -> Result<Option<Proposal>> {
        let is_upstream = PluginKind::of(status) == PluginKind::Upstream;
        ensure!(is_upstream, "{} is not an upstream server. To upgrade it: mortise plugin add FILE", status.name);
        let (name, on_disk): (Name, _) = (status.name.parse()?, status.on_disk.as_ref());
        let on_disk = on_disk
            .with_context(|| format!("{name} cannot be loaded: {}", status.problem.as_deref().unwrap_or_default()))?;
        let grant = read_grant(&status.grant_file)?;
        if !grant.covers(&on_disk.version.digest) {
            bail!(AdminError::FileNotPinned(status.name.clone()));
        }
        let (mut file, approved) = (UpstreamFile::parse(&std::fs::read(&status.file)?)?, &on_disk.offers.manifest);
        let login = self.stored_login(&name, approved, connection).await?;
        self.read_definitions(&name, &mut file, Policy::new(name.clone(), approved, grant.allow), login).await?;

        let review = review::lines(approved, &file.manifest()?);
        if review.is_empty() {
            let is_settled = |drift: &drift::Drift| drift.plugin == name && drift.tenant == self.tenant.id;
            return drift::forget(&self.host.home, is_settled).map(|()| None);
        }
        let options = InstallOptions { pin: grant.digest.is_some(), ..InstallOptions::default() };
        let installation = self.prepare(&name, &file, &options).await?;
        Ok(Some(Proposal { installation, file, review, secrets: Fields::new(), sign_in: None, unblanked: Vec::new() }))
    }

    /// Writes the file and its grant, and stores the secrets as the tenant's default connection.
    pub async fn complete(&self, by: &Actor, proposal: &Proposal) -> Result<()> {
        let (Host { home, store, .. }, name) = (self.host, &proposal.installation.name);
        let source = match &proposal.file.server.url {
            Some(url) => PluginSource::Url(url.clone()),
            None => PluginSource::File(proposal.file.server.command[0].clone().into()),
        };
        proposal.installation.complete(home, self.loaders, &store.audit, by, &source).await?;
        drift::forget(home, |drift| drift.plugin == *name)?;
        if proposal.secrets.is_empty() {
            return Ok(());
        }
        let catalog = Catalog::open(home, self.loaders, Source::Once).await?;
        let names = (name.clone(), store::Connection::DEFAULT_NAME.parse()?);
        let mut draft = Draft::begin(&catalog, &store.connections, self.tenant.clone(), names, None).await?;
        let saving = Saving { is_confirmed: true, tests_first: false, unblanked: proposal.unblanked.clone() };
        let mut given = as_given(&proposal.secrets);
        if let Some(granted) = &proposal.sign_in {
            given = draft.use_sign_in(granted, given);
        }
        let saved = connections::save(self.host, by, &draft, &given, &saving).await;
        saved.with_context(|| format!("{name} is installed, but its connection is not stored"))
    }

    async fn read_definitions(
        &self,
        name: &Name,
        file: &mut UpstreamFile,
        policy: Policy,
        login: Option<(Arc<Login>, Option<Renewer>)>,
    ) -> Result<()> {
        let home: &Home = &self.host.home;
        let limits = home.settings.limits.with(&read_grant(&home.grant_file(name))?.limits);
        let variables = policy.variables().filter_map(|name| Some((name.clone(), std::env::var(name).ok()?))).collect();
        file.listed_for = login.is_some().then(|| self.tenant.name.clone());
        let (login, renewer) = login.unzip();
        let reach = Reach {
            name: name.clone(),
            server: file.server.clone(),
            policy,
            login,
            renewer: renewer.flatten(),
            is_personal: false,
            limits,
            variables,
        };
        (file.definitions, file.server.handshake) = self.loader.read_definitions(reach).await?;
        Ok(())
    }

    async fn prepare(&self, name: &Name, file: &UpstreamFile, options: &InstallOptions) -> Result<Installation> {
        let (file_name, fetched) =
            (format!("{name}{FILE_SUFFIX}"), Fetched { bytes: file.to_bytes(), signed_by: None });
        Installation::prepare(&self.host.home, self.loaders, name.clone(), (&file_name, fetched), options).await
    }

    async fn stored_login(
        &self,
        plugin: &Name,
        manifest: &Manifest,
        name: Option<&Name>,
    ) -> Result<Option<(Arc<Login>, Option<Renewer>)>> {
        let Some(spec) = &manifest.connection else { return Ok(None) };
        let stored = &self.host.store.connections;
        let own = connections::find(stored, (&self.tenant, None), plugin, name).await?;
        let chosen = if name.is_some() { own.first() } else { implicit_connection(&own) };
        let chosen = chosen.context("the tenant has several connections to it. Name one with --connection")?;
        let login = stored.read_login(&chosen.login_id).await?;
        let fix = format!("mortise connect {} {plugin} --name {}", self.tenant.name, chosen.name);
        ensure!(login.serves(spec, &chosen.settings), "its secrets now go elsewhere than when they were given: {fix}");
        Ok(Some((login, Some(self.host.egress.renewer(chosen)))))
    }
}

/// How each tenant's last call went in this process, failures first. Empty for a plugin of another kind.
pub async fn last_calls(status: &Status) -> Vec<LastCall> {
    let Some(plugin) = status.offered().filter(|_| PluginKind::of(status) == PluginKind::Upstream) else {
        return Vec::new();
    };
    let mut calls = upstream::last_calls(plugin).await;
    calls.sort_by_key(|call| call.failure.is_none());
    calls
}

/// The grant's `only`. That has no way to say "all but", so excluded tools make it name all the others.
fn served_tools(new: &NewUpstream, manifest: &Manifest) -> Result<Vec<String>> {
    if new.excluded.is_empty() {
        return Ok(new.only.clone());
    }
    let is_served = |name: &String| (new.only.is_empty() || new.only.contains(name)) && !new.excluded.contains(name);
    let served = Vec::from_iter(manifest.tools.iter().map(|tool| tool.name.clone()).filter(is_served));
    ensure!(!served.is_empty(), "all of its tools are turned off");
    Ok(served)
}

fn as_given(secrets: &Fields) -> Map<String, Value> {
    secrets.iter().map(|(field, value)| (field.clone(), value.as_str().into())).collect()
}
