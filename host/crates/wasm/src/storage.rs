//! The `storage` interface.

use crate::bindings::{ImportResult, storage};
use crate::state::State;

impl storage::Host for State {
    async fn get(&mut self, key: String) -> ImportResult<Option<Vec<u8>>> {
        let value = self.outside.imports.storage.get(&key).await;
        self.give(value)
    }

    async fn set(&mut self, key: String, value: Vec<u8>) -> ImportResult<()> {
        let write = async {
            self.outside.count_request()?;
            self.outside.imports.storage.set(&key, value).await
        };
        let written = write.await;
        self.give(written)
    }

    async fn stage(&mut self, part: Vec<u8>) -> ImportResult<()> {
        self.give(self.outside.imports.storage.stage(part))
    }
}
