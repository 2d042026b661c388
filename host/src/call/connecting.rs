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
    /// The others that share the login which this replaces. They move to the new one, unless this is cleared.
    pub sharers: Vec<Name>,
}

impl Draft {
    /// The fields to ask for.
    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.spec.fields.iter().filter(|field| self.login_of.is_none() || !self.spec.is_login(field))
    }

    /// What a field holds if it is left blank.
    pub fn inherited(&self, field: &Field) -> Option<&String> {
        self.login_of.as_ref().filter(|_| field.shared || self.spec.is_login(field))?.settings.get(&field.name)
    }

    pub fn can_be_tried(&self) -> bool {
        self.spec.test.is_some()
    }

    fn values(&self, given: &Map<String, Value>) -> Result<Fields> {
        let mut values = self.spec.read(given)?;
        if let Some(name) = values.keys().find(|name| self.fields().all(|field| field.name != **name)) {
            bail!("{name} belongs to the shared login, so leave it out");
        }
        for field in &self.spec.fields {
            if let Some(inherited) = self.inherited(field) {
                values.entry(field.name.clone()).or_insert_with(|| inherited.clone());
            }
        }
        let missing = self.fields().filter(|field| !field.optional && !values.contains_key(&field.name));
        let missing = Vec::from_iter(missing.map(|field| field.name.as_str()));
        ensure!(missing.is_empty(), "a connection to {} needs {}", self.plugin, missing.join(", "));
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
        let replaced = find(&name).filter(|_| login_of.is_none());
        let sharers =
            all.iter().filter(|other| other.name != name && replaced.is_some_and(|old| old.login_id == other.login_id));
        let sharers = sharers.map(|other| other.name.clone()).collect();
        Ok(Draft { tenant, plugin, name, spec, login_of, sharers })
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
        let of = |wanted: &dyn Fn(&Field) -> bool| -> Fields {
            let fields = spec.fields.iter().filter(|field| wanted(field));
            fields.filter_map(|field| Some((field.name.clone(), values.get(&field.name)?.clone()))).collect()
        };
        let login_id = match &draft.login_of {
            Some(other) => other.login_id.clone(),
            None => {
                let secret = of(&|field| field.secret).into_keys().collect();
                let login = Login {
                    rules: spec.auth.clone(),
                    fields: of(&|field| spec.is_login(field)),
                    secret,
                    access_token: None,
                };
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
        self.store
            .connect(by, NewConnection { tenant, plugin, name, settings, login_id }, !draft.sharers.is_empty())
            .await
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
