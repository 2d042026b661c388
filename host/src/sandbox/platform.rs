use wasmtime::Result;

use super::State;
use super::bindings::{Answer, platform};

impl platform::Host for State {
    async fn name(&mut self) -> Result<Option<String>> {
        Ok(self.outside.services.platform())
    }

    async fn supplies(&mut self, dataset: String) -> Result<bool> {
        Ok(self.outside.services.supplies(&dataset))
    }

    async fn fetch(&mut self, dataset: String, query: String, cursor: Option<String>) -> Answer<String> {
        let fetch = async {
            self.outside.count_request()?;
            self.outside.services.fetch(&dataset, &query, cursor.as_deref()).await
        };
        Ok(fetch.await.map_err(Into::into))
    }
}
