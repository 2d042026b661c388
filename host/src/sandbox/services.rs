use std::path::PathBuf;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::config::Failure;
use crate::egress::{Request, Response};

/// MCP's log levels.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Debug,
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}

/// Something that clients may hold a stale copy of.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    Tools,
    Prompts,
    Resources,
    Contents(String),
}

/// What a guest's imports need from the call that it serves. Each default is what a guest gets outside any call.
#[async_trait]
pub trait Services: Send + Sync {
    fn tenant_id(&self) -> String {
        String::new()
    }

    fn request_id(&self) -> String {
        String::new()
    }

    fn client_capabilities(&self) -> String {
        "{}".to_owned()
    }

    async fn settings(&self) -> Result<String, Failure> {
        outside_a_call()
    }

    fn workspace(&self) -> Result<PathBuf, Failure> {
        outside_a_call()
    }

    fn log(&self, _level: Level, _message: String) {}

    fn progress(&self, _done: f64, _total: Option<f64>, _message: Option<String>) {}

    fn answer(&self, _id: &str) -> Option<String> {
        None
    }

    fn approval(&self, _id: &str) -> Option<String> {
        None
    }

    fn state(&self) -> Option<String> {
        None
    }

    fn changed(&self, _change: Change) {}

    async fn kv_get(&self, _key: &str) -> Result<Option<Vec<u8>>, Failure> {
        outside_a_call()
    }

    async fn kv_set(&self, _key: &str, _value: &[u8]) -> Result<(), Failure> {
        outside_a_call()
    }

    async fn kv_delete(&self, _key: &str) -> Result<(), Failure> {
        outside_a_call()
    }

    async fn kv_keys(&self, _prefix: &str) -> Result<Vec<String>, Failure> {
        outside_a_call()
    }

    async fn send(&self, _request: Request) -> Result<Response, Failure> {
        outside_a_call()
    }

    fn platform(&self) -> Option<String> {
        None
    }

    fn supplies(&self, _dataset: &str) -> bool {
        false
    }

    async fn fetch(&self, _dataset: &str, _query: &str, _cursor: Option<&str>) -> Result<String, Failure> {
        outside_a_call()
    }

    /// Whether the guest may run this command.
    fn command(&self, _command: &[String]) -> Result<(), Failure> {
        outside_a_call()
    }
}

fn outside_a_call<T>() -> Result<T, Failure> {
    Err(Failure::new("denied", "`describe` runs with no permissions."))
}
