//! Stores what a tenant gives for a plugin's connection, secrets apart from settings.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use super::{Caller, Client, Host, Request, Target};
use crate::config::{Failure, Name, Scope};
use crate::manifest::{ConnectionSpec, Field, Fields};
use crate::store::{Actor, Connection, Login, NewConnection, Tenant};

/// A connection that is about to be added or replaced.
pub struct Draft {
    pub tenant: Arc<Tenant>,
    pub plugin: Name,
    pub name: Name,
    spec: ConnectionSpec,
    /// The connection whose login this one takes.
    login_of: Option<Connection>,
    replaced: Option<Connection>,
    /// What the fields hold unless they are given.
    defaults: Fields,
    /// The fields of the replaced login, once its values are kept.
    kept_login: Option<Fields>,
    /// The others that share the login which this replaces. They move to the new one, unless this is cleared.
    pub sharers: Vec<Name>,
}

impl Draft {
    /// The fields to ask for.
    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.spec.fields.iter().filter(|field| self.login_of.is_none() || !self.spec.is_login(field))
    }

    /// Whether a field has a value if it is left blank. Null clears it.
    pub fn has_default(&self, field: &Field) -> bool {
        self.defaults.contains_key(&field.name)
    }

    /// That value, unless it is a secret.
    pub fn inherited(&self, field: &Field) -> Option<&String> {
        self.defaults.get(&field.name).filter(|_| !field.secret)
    }

    pub fn is_new(&self) -> bool {
        self.replaced.is_none()
    }

    pub fn can_be_tried(&self) -> bool {
        self.spec.test.is_some()
    }

    fn values(&self, given: &Map<String, Value>) -> Result<Fields> {
        let mut values = self.spec.read(given)?;
        if let Some(name) = values.keys().find(|name| self.fields().all(|field| field.name != **name)) {
            bail!("{name} belongs to the shared login, so leave it out");
        }
        for (name, default) in &self.defaults {
            if !given.iter().any(|(given, value)| value.is_null() && given.trim().eq_ignore_ascii_case(name)) {
                values.entry(name.clone()).or_insert_with(|| default.clone());
            }
        }
        let missing = self.fields().filter(|field| !field.optional && !values.contains_key(&field.name));
        let missing = Vec::from_iter(missing.map(|field| field.name.as_str()));
        let hint = if self.is_new() || self.kept_login.is_some() { "" } else { ". --update keeps what it has now" };
        ensure!(missing.is_empty(), "a connection to {} needs {}{hint}", self.plugin, missing.join(", "));
        Ok(values)
    }
}

impl Host {
    pub async fn draft_connection(
        &self,
        tenant: Arc<Tenant>,
        plugin: Name,
        name: Name,
        login_of: Option<&Name>,
    ) -> Result<Draft> {
        let loaded = self.catalog.find(|snapshot| snapshot.plugins.get(&plugin).cloned()).await;
        let loaded = loaded.with_context(|| format!("no plugin {plugin} is loaded. See: mortise plugin list"))?;
        let spec =
            loaded.manifest().connection.clone().with_context(|| format!("the plugin {plugin} takes no connection"))?;
        let all = self.store.read_connections(&tenant.id).await?;
        let find = |name: &Name| all.iter().find(|connection| connection.plugin == plugin && connection.name == *name);
        let absent = |other: &Name| {
            format!("{} has no connection {other} to {plugin}. See: mortise connection list", tenant.name)
        };
        let login_of = login_of.map(|other| find(other).cloned().with_context(|| absent(other))).transpose()?;
        let replaced = find(&name).cloned();
        let old_login = replaced.as_ref().filter(|_| login_of.is_none()).map(|old| &old.login_id);
        let sharers = all.iter().filter(|other| other.name != name && old_login == Some(&other.login_id));
        let sharers = sharers.map(|other| other.name.clone()).collect();
        let shared = spec.fields.iter().filter(|field| field.shared || spec.is_login(field));
        let defaults = login_of.as_ref().map(|other| only(&other.settings, shared)).unwrap_or_default();
        Ok(Draft { tenant, plugin, name, spec, login_of, replaced, defaults, kept_login: None, sharers })
    }

    /// Makes the replaced connection's values the defaults.
    pub async fn keep_values(&self, draft: &mut Draft) -> Result<()> {
        let Draft { spec, replaced: Some(old), login_of, defaults, kept_login, .. } = draft else { return Ok(()) };
        let own = spec.fields.iter().filter(|field| !spec.is_login(field) && (login_of.is_none() || !field.shared));
        defaults.extend(only(&old.settings, own));
        if login_of.is_some() {
            return Ok(());
        }
        let login = self.store.read_login(&old.login_id).await?;
        let is_still_secret = |name: &String| spec.fields.iter().any(|field| field.name == *name && field.secret);
        // A plugin that would now send a secret elsewhere, or read it, must be given it anew.
        let is_same = login.rules == spec.auth && login.secret.iter().all(is_still_secret);
        let kept = only(&login.fields, spec.fields.iter().filter(|_| is_same));
        defaults.extend(kept_login.insert(kept).clone());
        Ok(())
    }

    /// With `try_first`, a connection that fails its plugin's test is not stored, and the one before it stays.
    pub async fn connect(
        self: &Arc<Self>,
        by: &Actor,
        draft: &Draft,
        given: &Map<String, Value>,
        try_first: bool,
    ) -> Result<()> {
        let (values, spec) = (draft.values(given)?, &draft.spec);
        let of = |wanted: &dyn Fn(&Field) -> bool| only(&values, spec.fields.iter().filter(|field| wanted(field)));
        let fields = of(&|field| spec.is_login(field));
        // A copy of an unchanged login would fall behind when its refresh token rotates.
        let unchanged =
            draft.replaced.as_ref().filter(|_| !fields.is_empty() && draft.kept_login.as_ref() == Some(&fields));
        let login_id = match draft.login_of.as_ref().or(unchanged) {
            Some(other) => other.login_id.clone(),
            None => {
                let secret = of(&|field| field.secret).into_keys().collect();
                let login = Login { rules: spec.auth.clone(), fields, secret, access_token: None };
                self.store.add_login(&draft.tenant.id, &login).await?
            }
        };
        let (tenant, plugin, name) = (draft.tenant.id.clone(), draft.plugin.clone(), draft.name.clone());
        let settings = of(&|field| !field.secret);
        let trial = Connection {
            id: String::new(),
            tenant,
            plugin,
            name,
            login_id,
            settings,
            version: 0,
            updated_at: Timestamp::now(),
        };
        if try_first
            && draft.can_be_tried()
            && let Err(failure) = self.test_connection(draft.tenant.clone(), trial.clone()).await
        {
            self.store.discard_login(&trial.login_id).await?;
            bail!("the connection does not work, so it was not stored: {failure}");
        }
        let Connection { tenant, plugin, name, settings, login_id, .. } = trial;
        let move_sharers = unchanged.is_none() && !draft.sharers.is_empty();
        self.store.connect(by, NewConnection { tenant, plugin, name, settings, login_id }, move_sharers).await
    }

    /// Runs the test that the connection's plugin declares.
    pub async fn test_connection(self: &Arc<Self>, tenant: Arc<Tenant>, connection: Connection) -> Result<(), Failure> {
        let (caller, request) = (
            Caller::remote(tenant, None, Scope::everything()),
            Request::new(Target::ConnectionTest(connection), Map::new()),
        );
        self.call(caller, Client::default(), request, &CancellationToken::new()).await.map(drop)
    }
}

/// The values of these fields.
fn only<'a>(values: &Fields, fields: impl Iterator<Item = &'a Field>) -> Fields {
    fields.filter_map(|field| Some((field.name.clone(), values.get(&field.name)?.clone()))).collect()
}
