//! What an executor needs to pass a call on to another server, in a session that outlasts the call.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use home::Home;
use model::{Event, Granted, Name, Owner};
use serde_json::{Map, Value, json};
use store::{AuditEntry, AuditLog, Connection, Connections, Login, Revisions, Store, Tenants};
use tokio_util::sync::CancellationToken;

use crate::LogLevel;
use crate::catalog::{Catalog, Plugin};
use crate::drift::{self, Difference, Drift};
use crate::notices::{Notice, Notices};

/// The pause after a session has looked at a change, so that many changes in a row cost each session little.
const CHANGE_PAUSE: Duration = Duration::from_millis(500);

/// The facts of one call that a guest never gets.
pub struct ProxiedCall {
    pub plugin: Arc<Plugin>,
    /// The secrets of the call's connection, if the plugin takes one.
    pub login: Option<Arc<Login>>,
    /// What renews that login's access token.
    pub renewer: Option<egress::Renewer>,
    /// Whether the caller is at the host's machine, or is the operator.
    pub is_local: bool,
    /// What the caller can be asked.
    pub capabilities: Map<String, Value>,
    pub log_level: Option<LogLevel>,
    pub client_session: Option<u64>,
    /// The id of the caller's key or token, if it has one.
    pub key_id: Option<String>,
    /// The client's answers so far, by the ids of the questions.
    pub answers: Map<String, Value>,
    /// Cancelled once no further round can come. None for a client that answers by calling again.
    pub abandoned: Option<CancellationToken>,
    pub host: SessionHost,
}

/// The host as one owner's session sees it.
#[derive(Clone)]
pub struct SessionHost {
    pub owner: Owner,
    pub tenant: Name,
    pub(crate) connection: Option<Connection>,
    pub(crate) parts: Arc<SessionParts>,
}

/// The parts of the host that sessions use.
pub(crate) struct SessionParts {
    connections: Connections,
    home: Arc<Home>,
    catalog: Catalog,
    notices: Notices,
    tenants: Tenants,
    revisions: Revisions,
    audit: AuditLog,
}

impl SessionParts {
    pub fn new(home: Arc<Home>, catalog: Catalog, notices: Notices, store: &Store) -> Arc<Self> {
        let (connections, tenants) = (store.connections.clone(), store.tenants.clone());
        let (revisions, audit) = (store.revisions.clone(), store.audit.clone());
        Arc::new(Self { connections, home, catalog, notices, tenants, revisions, audit })
    }
}

impl SessionHost {
    pub fn login_id(&self) -> Option<&str> {
        Some(&self.connection.as_ref()?.login_id)
    }

    /// The connection's name, unless it is the one that calls use without naming it.
    pub fn named_connection(&self) -> Option<&Name> {
        self.connection.as_ref().filter(|connection| !connection.is_default).map(|connection| &connection.name)
    }

    /// The version of the plugin that serves now.
    pub fn plugin(&self) -> Option<Arc<Plugin>> {
        self.parts.catalog.current().plugins.get(&self.owner.plugin).cloned()
    }

    /// The plugin's file, unless it is only tried.
    pub fn plugin_file(&self) -> Option<PathBuf> {
        let snapshot = self.parts.catalog.current();
        snapshot.status(&self.owner.plugin).filter(|status| status.is_installed).map(|status| status.file.clone())
    }

    /// Tells the tenant's clients of a change. A server cannot speak of another plugin's resources.
    pub fn notify(&self, notice: Notice) {
        let is_own =
            |uri| self.parts.catalog.current().locate(uri).is_some_and(|found| found.plugin.name == self.owner.plugin);
        // Notices reach all of a tenant's clients, so none tells of what changed in one user's account.
        if !matches!(&notice, Notice::Contents(uri) if self.owner.user.is_some() || !is_own(uri)) {
            self.parts.notices.send(&self.owner.tenant, notice);
        }
    }

    /// Ends once the tenant, the connection's login or the plugin is gone, or the plugin has other permissions.
    pub async fn outdated(&self, granted: &Granted) {
        let (mut snapshots, mut revisions) = (self.parts.catalog.changes(), self.parts.revisions.subscribe());
        // While the database does not answer no call is let in, so the session may stay.
        while self.plugin().is_some_and(|plugin| plugin.policy.granted() == granted)
            && self.has_owner().await.unwrap_or(true)
        {
            tokio::select! {
                Ok(()) = snapshots.changed() => {}
                Ok(()) = revisions.changed() => {}
                else => return std::future::pending().await,
            }
            tokio::time::sleep(CHANGE_PAUSE).await;
        }
    }

    async fn has_owner(&self) -> Result<bool> {
        let Some(own) = &self.connection else { return self.parts.tenants.exists(&self.owner.tenant).await };
        let present = self.parts.connections.read(&self.owner).await?;
        Ok(present.iter().any(|connection| connection.id == own.id && connection.login_id == own.login_id))
    }

    /// Makes known how this owner's server differs from `plugin`, unless that is known already. The session itself
    /// refuses what has changed, so a failure here lets nothing through.
    pub async fn report(&self, plugin: &Plugin, difference: &Difference) {
        let digest = &plugin.version.digest;
        // What one user's account lists must not withhold tools from the others.
        if self.owner.user.is_some() {
            return;
        }
        if !plugin.is_installed || self.plugin().is_none_or(|serving| serving.version.digest != *digest) {
            return;
        }
        let drift = Drift {
            plugin: plugin.name.clone(),
            digest: digest.clone(),
            tenant: self.owner.tenant.clone(),
            tenant_name: self.tenant.clone(),
            connection: self.named_connection().cloned(),
            difference: difference.clone(),
        };
        let (home, recorded) = (self.parts.home.clone(), async {
            let (home, compared) = (self.parts.home.clone(), drift.clone());
            let is_known = tokio::task::spawn_blocking(move || drift::is_recorded(&home, &compared)).await?;
            if !is_known && !difference.is_empty() {
                let metadata = json!({ "plugin": plugin.name, "connection": drift.connection, "tools": difference.tools, "prompts": difference.prompts });
                let (tenant, plugin_digest) = (Some(self.owner.tenant.to_string()), Some(digest.to_string()));
                self.parts
                    .audit
                    .record(AuditEntry { tenant, plugin_digest, ..AuditEntry::new(Event::UpstreamChanged, metadata) })
                    .await?;
            }
            anyhow::Ok(is_known)
        });
        let recorded = match recorded.await {
            Ok(false) => {
                tokio::task::spawn_blocking(move || drift::record(&home, &drift)).await.map_err(Into::into).flatten()
            }
            other => other.map(drop),
        };
        if let Err(cause) = recorded {
            tracing::error!("A change to the server {} could not be recorded: {cause:#}", plugin.name);
        }
    }
}
