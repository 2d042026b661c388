//! What goes into the pipeline, and what comes out.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Map, Value};
use tokio::sync::{mpsc, oneshot};

use crate::config::{JsonText, Scope};
use crate::sandbox::Level;
use crate::store::{Connection, Tenant};

/// Who calls.
#[derive(Debug, Clone)]
pub struct Caller {
    pub tenant: Arc<Tenant>,
    /// An API key's id, or `oauth:` and a token's subject.
    pub key_id: Option<String>,
    pub scope: Scope,
    /// Whether the caller is on stdio or the command line.
    pub is_local: bool,
    pub workspace: Option<PathBuf>,
}

impl Caller {
    pub fn local(tenant: Arc<Tenant>, scope: Scope, workspace: PathBuf) -> Self {
        Self { tenant, key_id: None, scope, is_local: true, workspace: Some(workspace) }
    }

    pub fn remote(tenant: Arc<Tenant>, key_id: Option<String>, scope: Scope) -> Self {
        Self { workspace: tenant.workspace.clone(), tenant, key_id, scope, is_local: false }
    }

    /// What sessions and sealed state belong to.
    pub fn identity(&self) -> (&str, Option<&str>) {
        (&self.tenant.id, self.key_id.as_deref())
    }
}

/// What the caller's program can do while a call runs. The default can do nothing.
#[derive(Debug, Clone, Default)]
pub struct Client {
    pub capabilities: Map<String, Value>,
    pub asking: Asking,
    pub log_level: Option<Level>,
    pub wants_progress: bool,
    /// Unbounded, since a plugin's limits bound what it sends.
    pub messages: Option<mpsc::UnboundedSender<Message>>,
}

/// How a question reaches the client.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Asking {
    #[default]
    Impossible,
    /// The reply holds the questions, and the client calls again.
    InReply,
    /// As a [`Message`], while the call waits.
    InMessage,
}

#[derive(Debug)]
pub enum Message {
    Log { level: Level, logger: String, text: String },
    Progress { done: f64, total: Option<f64>, text: Option<String> },
    Question { question: Value, answer: oneshot::Sender<Result<Value, String>> },
}

#[derive(Debug, Clone)]
pub struct Request {
    pub target: Target,
    pub arguments: Map<String, Value>,
    /// The client's answers to an earlier reply's questions, and that reply's state.
    pub answers: Map<String, Value>,
    pub state: Option<String>,
}

#[derive(Debug, Clone)]
pub enum Target {
    Tool(String),
    Prompt(String),
    /// By URI.
    Resource(String),
    /// The arguments are MCP's `completion/complete` parameters.
    Completion,
    /// The test that the connection's plugin declares.
    ConnectionTest(Connection),
}

impl Request {
    pub fn new(target: Target, arguments: Map<String, Value>) -> Self {
        Self { target, arguments, answers: Map::new(), state: None }
    }
}

#[derive(Debug, Clone)]
pub enum Output {
    /// A tool's JSON value.
    Value(JsonText),
    /// MCP's result object for the request.
    Content(Value),
    NeedsInput {
        questions: Map<String, Value>,
        state: String,
    },
}
