//! What a guest's imports do during a call.

use std::path::PathBuf;

use async_trait::async_trait;
use serde_json::json;

use super::Message;
use super::dispatch::locate;
use super::run::Run;
use crate::config::{Failure, Name, TenantId};
use crate::egress::{Request, Response, Sender};
use crate::sandbox::{Change, Level, Services};

const MAX_KV_KEY: usize = 1024;

#[async_trait]
impl Services for Run {
    fn tenant_id(&self) -> String {
        self.call.caller.tenant.id.to_string()
    }

    fn request_id(&self) -> String {
        self.call.id.clone()
    }

    fn client_capabilities(&self) -> String {
        json!(self.call.client.capabilities).to_string()
    }

    async fn settings(&self) -> Result<String, Failure> {
        Ok(json!(self.connection().await?.settings).to_string())
    }

    fn workspace(&self) -> Result<PathBuf, Failure> {
        self.noting_denial(self.plugin.policy.workspace())?;
        self.real_workspace()
    }

    fn log(&self, level: Level, text: String) {
        if self.call.client.log_level.is_some_and(|wanted| level >= wanted) {
            self.tell_client(Message::Log { level, logger: self.plugin.name.to_string(), text });
        }
    }

    fn progress(&self, done: f64, total: Option<f64>, text: Option<String>) {
        let mut last = self.last_progress.lock();
        if self.call.client.wants_progress && done.is_finite() && done > *last {
            *last = done;
            self.tell_client(Message::Progress { done, total: total.filter(|total| total.is_finite()), text });
        }
    }

    fn answer(&self, id: &str) -> Option<String> {
        self.memory.answers.get(id).map(ToString::to_string)
    }

    fn approval(&self, id: &str) -> Option<String> {
        self.memory.approvals.get(id).map(ToString::to_string)
    }

    fn state(&self) -> Option<String> {
        self.memory.state.clone()
    }

    fn changed(&self, change: Change) {
        let host = &self.call.host;
        let is_own =
            |uri| locate(&host.catalog.current(), uri).is_some_and(|found| found.plugin.name == self.plugin.name);
        if !matches!(&change, Change::Contents(uri) if !is_own(uri)) {
            host.changes.announce(&self.call.caller.tenant.id, change);
        }
    }

    async fn kv_get(&self, key: &str) -> Result<Option<Vec<u8>>, Failure> {
        let (tenant, plugin) = self.kv_owner(key)?;
        self.call.host.store.kv_get(tenant, plugin, key).await.map_err(kv_unavailable)
    }

    async fn kv_set(&self, key: &str, value: &[u8]) -> Result<(), Failure> {
        let (tenant, plugin) = self.kv_owner(key)?;
        if self.call.host.store.kv_set(tenant, plugin, key, value).await.map_err(kv_unavailable)? {
            return Ok(());
        }
        let quota = self.call.host.home.settings.tenant.kv;
        Err(Failure::new(
            "kv_limit",
            format!("The plugin {plugin} may keep {quota} for a tenant. `tenant.kv` raises that."),
        ))
    }

    async fn kv_delete(&self, key: &str) -> Result<(), Failure> {
        let (tenant, plugin) = self.kv_owner(key)?;
        self.call.host.store.kv_delete(tenant, plugin, key).await.map_err(kv_unavailable)
    }

    async fn kv_keys(&self, prefix: &str) -> Result<Vec<String>, Failure> {
        let (tenant, plugin) = self.kv_owner(prefix)?;
        self.call.host.store.kv_keys(tenant, plugin, prefix).await.map_err(kv_unavailable)
    }

    async fn send(&self, request: Request) -> Result<Response, Failure> {
        let policy = &self.plugin.policy;
        self.noting_denial(policy.http(&request.url))?;
        let rules = self.plugin.manifest().connection.as_ref().map_or(&[][..], |spec| &spec.auth);
        let needs_login = rules.iter().flat_map(|rule| &rule.origins).any(|origin| origin.matches(&request.url));
        // Another origin gets no credentials, but may still echo them.
        let connection = match rules.is_empty() {
            true => None,
            false => match self.connection().await {
                Err(failure) if !needs_login && failure.is("not_connected") => None,
                connection => Some(connection?),
            },
        };
        let login = connection.map(|connection| (connection.login_id.as_str(), rules));
        let sender = Sender { policy, login, max_response: self.plugin.limits.response.into() };
        self.noting_denial(self.call.host.egress.send(&sender, request).await)
    }

    fn platform(&self) -> Option<String> {
        Some(self.platform.as_ref()?.name().to_string())
    }

    fn supplies(&self, dataset: &str) -> bool {
        self.platform.as_ref().is_some_and(|platform| platform.supplies(dataset))
    }

    async fn fetch(&self, dataset: &str, query: &str, cursor: Option<&str>) -> Result<String, Failure> {
        self.noting_denial(self.plugin.policy.dataset(dataset))?;
        let platform =
            self.platform.as_ref().ok_or_else(|| Failure::new("denied", "Only a report can read datasets."))?;
        platform.fetch(dataset, query, cursor).await
    }

    fn command(&self, command: &[String]) -> Result<(), Failure> {
        self.noting_denial(self.plugin.policy.command(command, self.call.caller.is_local))
    }
}

impl Run {
    fn tell_client(&self, message: Message) {
        // A client that has gone needs no telling.
        let _ = self.call.client.messages.as_ref().map(|messages| messages.send(message));
    }

    fn kv_owner(&self, key: &str) -> Result<(&TenantId, &Name), Failure> {
        match key.len() <= MAX_KV_KEY {
            true => Ok((&self.call.caller.tenant.id, &self.plugin.name)),
            false => Err(Failure::new("kv_limit", format!("A key may be {MAX_KV_KEY} bytes long."))),
        }
    }
}

fn kv_unavailable(cause: anyhow::Error) -> Failure {
    Failure::internal("unavailable", "The plugin's stored values could not be reached", cause)
}
