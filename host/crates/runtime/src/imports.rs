//! What a running plugin can ask of the host: one trait for each imported interface of the WIT.
//!
//! An executor calls these, and `pipeline/imports` implements them. Each default is what a plugin gets outside any
//! call, which is while it describes itself.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
pub use databases::Statement;
use egress::{OutboundRequest, OutboundResponse};
use model::{Code, Failure};

use crate::notices::Notice;
use crate::request::LogLevel;
use crate::{ProxiedCall, Reply};

pub struct Imports {
    pub context: Arc<dyn CallContext>,
    pub kv: Arc<dyn KeyValue>,
    pub storage: Arc<dyn Storage>,
    pub http: Arc<dyn Http>,
    pub sql: Arc<dyn Sql>,
    pub platform: Arc<dyn Platform>,
    pub commands: Arc<dyn Commands>,
    pub proxy: Arc<dyn Proxy>,
}

#[async_trait]
pub trait CallContext: Send + Sync {
    fn tenant_id(&self) -> String {
        String::new()
    }

    fn request_id(&self) -> String {
        String::new()
    }

    fn client_capabilities(&self) -> String {
        "{}".to_owned()
    }

    fn result_budget(&self) -> Option<u64> {
        None
    }

    /// The calling user as JSON, which is `null` if there is none.
    fn user(&self) -> Result<String, Failure> {
        outside_a_call()
    }

    /// The fields of the tenant's connection that are not secret.
    fn settings(&self) -> Result<String, Failure> {
        outside_a_call()
    }

    fn workspace(&self) -> Result<PathBuf, Failure> {
        outside_a_call()
    }

    fn log(&self, _level: LogLevel, _message: String) {}

    fn progress(&self, _done: f64, _total: Option<f64>, _message: Option<String>) {}

    /// The client's answer to a question of an earlier round.
    fn answer(&self, _id: &str) -> Option<String> {
        None
    }

    /// The operator's answer to a question of an earlier round.
    fn approval(&self, _id: &str) -> Option<String> {
        None
    }

    /// What the plugin kept from its last round.
    fn state(&self) -> Option<String> {
        None
    }

    async fn changed(&self, _notice: Notice) {}
}

#[async_trait]
pub trait KeyValue: Send + Sync {
    async fn get(&self, _key: &str) -> Result<Option<Vec<u8>>, Failure> {
        outside_a_call()
    }

    /// Stores a value, or with none deletes the key.
    async fn write(&self, _key: &str, _value: Option<Vec<u8>>) -> Result<(), Failure> {
        outside_a_call()
    }

    async fn keys(&self, _prefix: &str) -> Result<Vec<String>, Failure> {
        outside_a_call()
    }
}

#[async_trait]
pub trait Storage: Send + Sync {
    async fn get(&self, _key: &str) -> Result<Option<Vec<u8>>, Failure> {
        outside_a_call()
    }

    /// Adds a part to the start of the value that the next `set` stores.
    fn stage(&self, _part: Vec<u8>) -> Result<(), Failure> {
        outside_a_call()
    }

    async fn set(&self, _key: &str, _last_part: Vec<u8>) -> Result<(), Failure> {
        outside_a_call()
    }
}

#[async_trait]
pub trait Http: Send + Sync {
    async fn send(&self, _request: OutboundRequest) -> Result<OutboundResponse, Failure> {
        outside_a_call()
    }
}

#[async_trait]
pub trait Sql: Send + Sync {
    /// Gives the result as JSON.
    async fn run(&self, _statement: Statement) -> Result<String, Failure> {
        outside_a_call()
    }

    async fn dialect(&self) -> Result<&'static str, Failure> {
        outside_a_call()
    }
}

/// A report's adapter.
#[async_trait]
pub trait Platform: Send + Sync {
    fn name(&self) -> Option<String> {
        None
    }

    fn supplies(&self, _dataset: &str) -> bool {
        false
    }

    async fn fetch(&self, _dataset: String, _query: String, _cursor: Option<String>) -> Result<String, Failure> {
        outside_a_call()
    }

    /// The way to the caller's accounts, for a tool that was granted it.
    async fn accounts(&self) -> Result<Arc<dyn Accounts>, Failure> {
        outside_a_call()
    }
}

/// The caller's accounts on the adapters that can serve one of the plugin's `accountReports`. All that crosses is JSON.
#[async_trait]
pub trait Accounts: Send + Sync {
    async fn list(&self, report: &str) -> Result<String, Failure>;

    async fn run(&self, report: &str, arguments: &str, accounts: &str, patience: Duration) -> Result<String, Failure>;
}

#[async_trait]
pub trait Commands: Send + Sync {
    /// Allows a command that is about to start, and gives the workspace to run it in.
    async fn allow(&self, _command: &[String]) -> Result<PathBuf, Failure> {
        outside_a_call()
    }
}

/// For the executor of an upstream server. The WIT has no such interface.
#[async_trait]
pub trait Proxy: Send + Sync {
    /// Fails if the plugin takes a connection, and the call has none that it may use.
    async fn begin(&self) -> Result<ProxiedCall, Failure> {
        outside_a_call()
    }

    /// Passes a reply on, and remembers a denial for the audit row and the console.
    fn noting_denial(&self, reply: Result<Reply, Failure>) -> Result<Reply, Failure> {
        reply
    }

    /// Says that a secret was blanked in what the server sent.
    fn note_blanking(&self) {}
}

struct NoCall;

impl CallContext for NoCall {}
impl KeyValue for NoCall {}
impl Storage for NoCall {}
impl Http for NoCall {}
impl Sql for NoCall {}
impl Platform for NoCall {}
impl Commands for NoCall {}
impl Proxy for NoCall {}

impl Imports {
    /// Imports that refuse everything.
    pub fn none() -> Self {
        let none = Arc::new(NoCall);
        Self {
            context: none.clone(),
            kv: none.clone(),
            storage: none.clone(),
            http: none.clone(),
            sql: none.clone(),
            platform: none.clone(),
            proxy: none.clone(),
            commands: none,
        }
    }
}

fn outside_a_call<T>() -> Result<T, Failure> {
    Err(Failure::new(Code::Denied, "`describe` runs with no permissions. So does the reading of a view."))
}
