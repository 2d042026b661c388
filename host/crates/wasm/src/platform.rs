//! The `platform` interface.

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
}
