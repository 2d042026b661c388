//! The `platform` import: a report's way to its adapter, for the datasets that it was granted, and a tool's way to its
//! caller's accounts.

use std::sync::Arc;

use async_trait::async_trait;
use model::{Code, Failure, Permission};

use crate::imports::{Accounts, Platform};
use crate::pipeline::run::Run;

pub struct PlatformImport {
    pub run: Arc<Run>,
    /// None for anything but a report.
    pub adapter: Option<Arc<dyn Platform>>,
    /// None for anything but a tool that may use them.
    pub accounts: Option<Arc<dyn Accounts>>,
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
        self.before_adapters_run().await?;
        adapter.fetch(dataset, query, cursor).await
    }

    async fn accounts(&self) -> Result<Arc<dyn Accounts>, Failure> {
        let run = &self.run;
        run.noting_denial(run.part.plugin.policy.check(&Permission::Accounts))?;
        let refusal = || Failure::new(Code::Denied, "Only a tool that is not itself a report can use accounts.");
        let accounts = self.accounts.clone().ok_or_else(refusal)?;
        self.before_adapters_run().await?;
        Ok(accounts)
    }
}

impl PlatformImport {
    /// An adapter may commit to `kv` too, so this run must not hold its turn. Only a read-only tool may be run again.
    async fn before_adapters_run(&self) -> Result<(), Failure> {
        match self.run.part.is_read_only {
            true => self.run.kv.give_up_turn().await,
            false => self.run.kv.before_effect().await?,
        }
        Ok(())
    }
}
