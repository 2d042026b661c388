//! What goes into the pipeline, and what comes out.

use model::{Code, Event, JsonText, Name};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use store::Connection;
use tokio::sync::{mpsc, oneshot};

/// What the caller's program can do while a call runs. The default can do nothing.
#[derive(Debug, Clone, Default)]
pub struct Client {
    /// The name that the program gives itself. It only chooses a result budget.
    pub name: Option<String>,
    /// Tells this client's calls from another's, if it has a session.
    pub session: Option<u64>,
    pub capabilities: Map<String, Value>,
    pub asking: Asking,
    pub log_level: Option<LogLevel>,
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

/// MCP's log levels.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Debug,
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}

/// Something for the client while its call runs.
#[derive(Debug)]
pub enum Message {
    Log { level: LogLevel, logger: String, text: String },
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
    /// The stored connection that a plugin which is not installed may use. Without this it gets none.
    pub connection_for_tried_file: Option<Name>,
    /// How it was wrapped, if a caller who searches sent it inside a call of another tool.
    pub wrapper: Option<Wrapper>,
}

/// The two tools by which a caller who searches calls the others. A client approves by the outer tool, so there is one that
/// it can safely allow for good.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Wrapper {
    ReadsOnly,
    Any,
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
    ConnectionTest {
        connection: Box<Connection>,
        /// Whether to get a new access token first.
        renews_token: bool,
        /// Whether to fetch the login's accounts in place of that test. The arguments are then the dataset's query.
        lists_accounts: bool,
    },
}

/// The audit events of one kind of call.
pub(crate) struct CallEvents {
    pub started: Event,
    pub succeeded: Event,
    pub failed: Event,
}

impl Target {
    pub(crate) fn events(&self) -> CallEvents {
        let (started, succeeded, failed) = match self {
            Self::Tool(_) => (Event::ToolStarted, Event::ToolCalled, Event::ToolFailed),
            Self::Prompt(_) => (Event::PromptStarted, Event::PromptCalled, Event::PromptFailed),
            Self::Resource(_) => (Event::ResourceStarted, Event::ResourceRead, Event::ResourceFailed),
            Self::Completion => (Event::CompletionStarted, Event::CompletionCalled, Event::CompletionFailed),
            Self::ConnectionTest { .. } => {
                (Event::ConnectionTestStarted, Event::ConnectionTested, Event::ConnectionTestFailed)
            }
        };
        CallEvents { started, succeeded, failed }
    }

    /// The kind of thing that the request names.
    pub(crate) fn noun(&self) -> &'static str {
        match self {
            Self::Tool(_) => "tool",
            Self::Prompt(_) => "prompt",
            Self::Resource(_) => "resource",
            Self::Completion => "reference",
            Self::ConnectionTest { .. } => "plugin",
        }
    }

    /// The code for when there is no such thing.
    pub(crate) fn unknown_code(&self) -> Code {
        match self {
            Self::Tool(_) => Code::UnknownTool,
            Self::Prompt(_) => Code::UnknownPrompt,
            Self::Resource(_) => Code::UnknownResource,
            Self::Completion => Code::UnknownReference,
            Self::ConnectionTest { .. } => Code::UnknownPlugin,
        }
    }
}

impl Request {
    pub fn new(target: Target, arguments: Map<String, Value>) -> Self {
        Self { target, arguments, answers: Map::new(), state: None, connection_for_tried_file: None, wrapper: None }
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

impl Output {
    /// Whether writing it out takes too long for a serving thread.
    pub fn is_large(&self) -> bool {
        match self {
            Self::Value(value) => value.text().len() > crate::LARGE,
            Self::Content(result) => crate::resources::are_large([result]),
            Self::NeedsInput { questions, .. } => crate::resources::are_large(questions.values()),
        }
    }

    /// Whether it is a tool's result that says `isError`.
    pub fn is_error(&self) -> bool {
        matches!(self, Self::Content(result) if result["isError"] == true)
    }
}
