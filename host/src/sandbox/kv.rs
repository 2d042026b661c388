use super::State;
use super::bindings::{Answer, kv};

impl kv::Host for State {
    async fn get(&mut self, key: String) -> Answer<Option<Vec<u8>>> {
        Ok(self.outside.services.kv_get(&key).await.map_err(Into::into))
    }

    async fn set(&mut self, key: String, value: Vec<u8>) -> Answer<()> {
        let set = async {
            self.outside.count_request()?;
            self.outside.services.kv_set(&key, &value).await
        };
        Ok(set.await.map_err(Into::into))
    }

    async fn delete(&mut self, key: String) -> Answer<()> {
        let delete = async {
            self.outside.count_request()?;
            self.outside.services.kv_delete(&key).await
        };
        Ok(delete.await.map_err(Into::into))
    }

    async fn keys(&mut self, prefix: String) -> Answer<Vec<String>> {
        Ok(self.outside.services.kv_keys(&prefix).await.map_err(Into::into))
    }
}
