//! The `platform` import: a report's way to its adapter, for the datasets that it was granted.

use std::sync::Arc;

use async_trait::async_trait;
use model::{Code, Failure};

use crate::imports::Platform;
use crate::pipeline::run::Run;

pub struct PlatformImport {
    pub run: Arc<Run>,
    /// None for anything but a report.
    pub adapter: Option<Arc<dyn Platform>>,
}

#[async_trait]
impl Platform for PlatformImport {
    fn name(&self) -> Option<String> {
        self.adapter.as_ref()?.name()
    }

    fn supplies(&self, dataset: &str) -> bool {
        self.adapter.as_ref().is_some_and(|adapter| adapter.supplies(dataset))
    }

    async fn fetch(&self, dataset: String, query: String, cursor: Option<String>) -> Result<String, Failure> {
        let run = &self.run;
        run.noting_denial(run.part.plugin.policy.dataset(&dataset))?;
        let adapter =
            self.adapter.as_ref().ok_or_else(|| Failure::new(Code::Denied, "Only a report can read datasets."))?;
        match run.part.is_read_only {
            true => run.kv.give_up_turn().await,
            false => run.kv.before_effect().await?,
        }
        adapter.fetch(dataset, query, cursor).await
    }
}
