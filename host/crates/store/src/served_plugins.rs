//! Audits what happens in the plugins directory, whoever does it, by comparing with what was last served.

use std::collections::BTreeMap;

use anyhow::Result;
use futures::future::try_join_all;
use model::Event;
use serde_json::{Value, json};

use sqlx::AnyPool;

use crate::{AuditEntry, AuditLog, Leases};

#[derive(Clone)]
pub struct ServedPlugins {
    pub(crate) pool: AnyPool,
    pub(crate) audit: AuditLog,
    pub(crate) leases: Leases,
}

impl ServedPlugins {
    /// Takes each plugin's digest and grant, by name. Replicas that see the same change write one row between them.
    pub async fn record(&self, served: &BTreeMap<String, Value>) -> Result<()> {
        if self.plugin_changes(served).await?.is_empty() {
            return Ok(());
        }
        let lease = self.leases.acquire("plugins").await?;
        let noted = self.record_plugin_changes(served).await;
        lease.release().await;
        noted
    }

    async fn plugin_changes(&self, served: &BTreeMap<String, Value>) -> Result<Vec<(Event, String)>> {
        let known = sqlx::query_as::<_, (String, String)>("SELECT name, facts FROM plugins").fetch_all(&self.pool);
        let mut known = BTreeMap::from_iter(known.await?);
        let mut changes = Vec::new();
        for (name, facts) in served {
            match known.remove(name).map(|known| serde_json::from_str::<Value>(&known).ok()) {
                None => changes.push((Event::PluginLoaded, name.clone())),
                Some(known) if known.as_ref() != Some(facts) => changes.push((Event::PluginChanged, name.clone())),
                Some(_) => {}
            }
        }
        changes.extend(known.into_keys().map(|name| (Event::PluginUnloaded, name)));
        Ok(changes)
    }

    /// The rows come first, so that a crash can repeat one but not lose it.
    async fn record_plugin_changes(&self, served: &BTreeMap<String, Value>) -> Result<()> {
        let rows = self.plugin_changes(served).await?.into_iter().map(|(event, name)| {
            let metadata = served.get(&name).cloned().unwrap_or_else(|| json!({ "plugin": name }));
            self.audit.record(AuditEntry::new(event, metadata))
        });
        try_join_all(rows).await?;
        let mut write = self.pool.begin().await?;
        sqlx::query("DELETE FROM plugins").execute(&mut *write).await?;
        for (name, facts) in served {
            let insert =
                sqlx::query("INSERT INTO plugins (name, facts) VALUES ($1, $2)").bind(name).bind(facts.to_string());
            insert.execute(&mut *write).await?;
        }
        Ok(write.commit().await?)
    }
}
