//! What the runtime needs from a kind of plugin: a [`Loader`] for its files, and an [`Executor`] for its calls.

use std::any::Any;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use model::{Access, Digest, Failure, Limits, Manifest, Name, Tool};
use tokio::time::Instant;

use crate::imports::Imports;
use crate::resources::Reservation;
use crate::scheduler::LongRunFlag;

/// Turns the files of one kind of plugin into manifests and executors.
#[async_trait]
pub trait Loader: Send + Sync {
    /// The plugin's name, if a file of this name, given in lower case, is of this kind.
    fn plugin_name<'a>(&self, file_name: &'a str) -> Option<&'a str>;

    /// Whether tools and prompts are listed as `PLUGIN_name`, since their authors chose names for a server of their own.
    fn prefixes_names(&self) -> bool {
        false
    }

    /// A hash of all that the plugin's manifest depends on, given that of its file.
    fn identity(&self, file: &Digest) -> Digest {
        file.clone()
    }

    /// What the file says about itself, without compiling or running it. None if only [`Executor::describe`] can tell.
    fn read(&self, file: &[u8]) -> Result<Option<Description>>;

    /// Makes the file ready to run, which may take seconds.
    async fn load(&self, file: Arc<[u8]>) -> Result<Arc<dyn Executor>>;
}

/// Runs one version of one plugin.
#[async_trait]
pub trait Executor: Any + Send + Sync {
    /// Asks the plugin for its manifest, as JSON.
    async fn describe(self: Arc<Self>, setup: Setup) -> Result<String>;

    /// A sentence for each thing that the manifest offers and the plugin cannot do.
    fn faults(&self, manifest: &Manifest) -> Vec<String>;

    /// Whether a call takes one of the host's sandboxes. One that only waits for another server must not, since a server
    /// that hangs would then hold up other plugins.
    fn is_sandboxed(&self) -> bool {
        true
    }

    /// Starts the plugin for one call. A component has nothing left over from any other.
    async fn start(self: Arc<Self>, setup: Setup) -> Result<Box<dyn Instance>, Failure>;
}

/// A started plugin. A tool is invoked once, and an adapter once for each page. Dropping it stops the plugin.
#[async_trait]
pub trait Instance: Send {
    async fn invoke(&mut self, invocation: &Invocation) -> Result<Reply, Failure>;
}

pub struct Description {
    pub manifest: Manifest,
    /// The parts of the file that could not become tools, each with the reason.
    pub skipped: Vec<(String, String)>,
}

/// All that a plugin gets for one call.
pub struct Setup {
    pub plugin: Name,
    pub limits: Limits,
    pub deadline: Instant,
    pub long_run: LongRunFlag,
    /// For the sandbox's part of the memory budget. None outside a call.
    pub memory: Option<Reservation>,
    pub mounts: Vec<Mount>,
    pub variables: Vec<(String, String)>,
    pub imports: Imports,
}

/// A folder of the host's that a plugin sees.
pub struct Mount {
    pub folder: PathBuf,
    pub seen_as: String,
    pub access: Access,
    /// A workspace is its user's, so its size is not held against the plugin.
    pub is_workspace: bool,
}

/// What to ask of a plugin. Arguments, variables, requests, queries, options and plans are JSON.
#[derive(Debug, Clone)]
pub enum Invocation {
    Tool {
        name: String,
        arguments: String,
    },
    Prompt {
        name: String,
        arguments: String,
    },
    Resource {
        name: String,
        uri: String,
        variables: String,
    },
    Complete {
        request: String,
    },
    Fetch {
        dataset: String,
        query: String,
        cursor: Option<String>,
    },
    /// Asks a driver for a document's manifest.
    DescribeDocument {
        document: Arc<[u8]>,
        options: String,
    },
    /// Has a driver run a document's tool.
    Plan {
        plan: String,
        arguments: String,
    },
}

impl Invocation {
    pub fn of_tool(tool: &Tool, arguments: String) -> Self {
        match &tool.plan {
            Some(plan) => Self::Plan { plan: plan.to_string(), arguments },
            None => Self::Tool { name: tool.name.clone(), arguments },
        }
    }
}

/// How an invocation ends, short of an error. Each text is JSON that has not been checked yet.
#[derive(Debug, Clone, PartialEq)]
pub enum Reply {
    Value(String),
    Content(String),
    NeedsInput { questions: String, state: Option<String> },
}

impl Reply {
    /// The JSON that it holds.
    pub fn text(&self) -> &str {
        let (Self::Value(text) | Self::Content(text) | Self::NeedsInput { questions: text, .. }) = self;
        text
    }
}
