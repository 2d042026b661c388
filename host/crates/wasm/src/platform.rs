//! The `platform` interface.

use std::time::Duration;

use wasmtime::Result;

use super::State;
use super::bindings::{ImportResult, platform};

impl platform::Host for State {
    async fn name(&mut self) -> Result<Option<String>> {
        Ok(self.outside.imports.platform.name())
    }

    async fn supplies(&mut self, dataset: String) -> Result<bool> {
        Ok(self.outside.imports.platform.supplies(&dataset))
    }

    async fn fetch(&mut self, dataset: String, query: String, cursor: Option<String>) -> ImportResult<String> {
        let fetch = async {
            self.outside.count_request()?;
            self.outside.imports.platform.fetch(dataset, query, cursor).await
        };
        let page = fetch.await;
        self.give(page)
    }

    async fn accounts(&mut self, report: String) -> ImportResult<String> {
        let list = async {
            self.outside.count_request()?;
            self.outside.imports.platform.accounts().await?.list(&report).await
        };
        let accounts = list.await;
        self.give(accounts)
    }

    async fn run_report(
        &mut self,
        report: String,
        arguments: String,
        accounts: String,
        patience_seconds: u32,
    ) -> ImportResult<String> {
        let run = async {
            self.outside.count_request()?;
            let patience = Duration::from_secs(patience_seconds.into());
            self.outside.imports.platform.accounts().await?.run(&report, &arguments, &accounts, patience).await
        };
        let results = run.await;
        self.give(results)
    }
}
