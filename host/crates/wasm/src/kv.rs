//! The `kv` interface.

use crate::bindings::{ImportResult, kv};
use crate::state::State;

impl kv::Host for State {
    async fn get(&mut self, key: String) -> ImportResult<Option<Vec<u8>>> {
        let value = self.outside.imports.kv.get(&key).await;
        self.give(value)
    }

    async fn set(&mut self, key: String, value: Vec<u8>) -> ImportResult<()> {
        self.write_kv(&key, Some(value)).await
    }

    async fn delete(&mut self, key: String) -> ImportResult<()> {
        self.write_kv(&key, None).await
    }

    async fn keys(&mut self, prefix: String) -> ImportResult<Vec<String>> {
        let keys = self.outside.imports.kv.keys(&prefix).await;
        self.give(keys)
    }
}

impl State {
    async fn write_kv(&mut self, key: &str, value: Option<Vec<u8>>) -> ImportResult<()> {
        let write = async {
            self.outside.count_request()?;
            self.outside.imports.kv.write(key, value).await
        };
        let written = write.await;
        self.give(written)
    }
}
