//! The `context` import: facts about the call, and messages for its client.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use model::{Failure, MAX_PROGRESS_TEXT, Permission, User, shortened};
use serde_json::json;

use crate::catalog::Catalog;
use crate::imports::CallContext;
use crate::notices::{Notice, Notices};
use crate::pipeline::questions::RoundState;
use crate::pipeline::run::Run;
use crate::{LogLevel, Message};

pub struct ContextImport {
    pub run: Arc<Run>,
    pub round: RoundState,
    pub catalog: Catalog,
    pub notices: Notices,
}

#[async_trait]
impl CallContext for ContextImport {
    fn tenant_id(&self) -> String {
        self.run.part.owner.tenant.to_string()
    }

    fn request_id(&self) -> String {
        self.run.call.id.clone()
    }

    fn client_capabilities(&self) -> String {
        json!(self.run.call.client.capabilities).to_string()
    }

    fn result_budget(&self) -> Option<u64> {
        self.run.call.result_budget
    }

    fn user(&self) -> Result<String, Failure> {
        self.run.noting_denial(self.run.part.plugin.policy.check(&Permission::User))?;
        Ok(json!(self.run.call.principal.user.as_deref().map(User::to_json)).to_string())
    }

    fn settings(&self) -> Result<String, Failure> {
        Ok(json!(self.run.connection()?.settings).to_string())
    }

    fn workspace(&self) -> Result<PathBuf, Failure> {
        self.run.noting_denial(self.run.part.plugin.policy.workspace())?;
        self.run.workspace.clone().expect("it is looked up for every plugin that may see it")
    }

    fn log(&self, level: LogLevel, text: String) {
        let call = &self.run.call;
        if call.client.log_level.is_some_and(|wanted| level >= wanted) {
            call.tell_client(Message::Log { level, logger: self.run.part.plugin.name.to_string(), text });
        }
    }

    fn progress(&self, done: f64, total: Option<f64>, text: Option<String>) {
        let call = &self.run.call;
        if call.client.wants_progress && call.facts().progress.passes(done, total, Instant::now()) {
            let text = text.map(|text| shortened(&text, MAX_PROGRESS_TEXT).into_owned());
            call.tell_client(Message::Progress { done, total: total.filter(|total| total.is_finite()), text });
        }
    }

    fn answer(&self, id: &str) -> Option<String> {
        self.round.answers.get(id).map(ToString::to_string)
    }

    fn approval(&self, id: &str) -> Option<String> {
        self.round.approvals.get(id).map(ToString::to_string)
    }

    fn state(&self) -> Option<String> {
        self.round.state.clone()
    }

    async fn changed(&self, notice: Notice) {
        let owner = &self.run.part.owner;
        let is_own = |uri| self.catalog.current().locate(uri).is_some_and(|found| found.plugin.name == owner.plugin);
        // A client that reads again at once must find what was written. If the commit fails, so does the run.
        if !matches!(&notice, Notice::Contents(uri) if !is_own(uri)) && self.run.kv.commit().await.is_ok() {
            self.notices.send(&owner.tenant, notice);
        }
    }
}
