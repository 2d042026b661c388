//! One plugin's part in a call: what its sandbox gets, and running it.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::OnceCell;
use tokio::time::Instant;
use tracing::Instrument;

use super::asking::Memory;
use super::report::Platform;
use super::{Call, Denial};
use crate::catalog::Plugin;
use crate::config::{Failure, create_private_dir};
use crate::manifest::Access;
use crate::sandbox::{Export, Instance, Mount, Pace, Program, Reply, Setup};
use crate::store::Connection;
use crate::telemetry::TRACES;

/// Which export to call, and with what.
#[derive(Debug, Clone)]
pub enum Invocation {
    Tool { name: String, arguments: String },
    Prompt { name: String, arguments: String },
    Resource { name: String, uri: String, variables: String },
    Complete { request: String },
    Fetch { dataset: String, query: String },
}

pub struct Run {
    pub call: Arc<Call>,
    pub plugin: Arc<Plugin>,
    pub memory: Memory,
    /// Looked up on first use, unless the call chose one.
    pub connection: OnceCell<Connection>,
    pub platform: Option<Arc<Platform>>,
    pub last_progress: Mutex<f64>,
    last_denial: Mutex<Option<Failure>>,
}

impl Run {
    pub fn new(call: &Arc<Call>, plugin: &Arc<Plugin>) -> Self {
        Self {
            call: call.clone(),
            plugin: plugin.clone(),
            memory: Memory::default(),
            connection: OnceCell::new(),
            platform: None,
            last_progress: Mutex::new(f64::NEG_INFINITY),
            last_denial: Mutex::default(),
        }
    }

    pub fn with_memory(self, memory: Memory) -> Self {
        Self { memory, ..self }
    }

    pub fn with_connection(self, connection: Option<Connection>) -> Self {
        Self { connection: OnceCell::new_with(connection), ..self }
    }

    pub fn with_platform(self, platform: Arc<Platform>) -> Self {
        Self { platform: Some(platform), ..self }
    }

    /// The plugin's time starts once it is compiled, and covers the wait for a sandbox.
    pub async fn execute(self, invocation: Invocation) -> Result<Reply, Failure> {
        let program = self.plugin.program().await?;
        let (run, pace) = (Arc::new(self), Pace::default());
        let (host, deadline) = (run.call.host.clone(), Instant::now() + run.plugin.limits.timeout);
        let ticket = run.call.ticket.get().expect("dispatch takes it first");
        let (permits, habit) = (ticket.sandbox(deadline).await?, ticket.habit.clone());
        let span = tracing::trace_span!(target: TRACES, "plugin", plugin = &*run.plugin.name);
        let work = {
            let (pace, unfinished) = (pace.clone(), host.work.token());
            async move {
                // Declared first, so that they outlive the sandboxes and the commands that those started.
                let _held = (permits, unfinished);
                let _adapter = run.platform.as_ref().map(|platform| platform.open(deadline, &pace));
                let reply = async { invoke(run.instantiate(program, deadline, pace.clone()).await?, invocation).await };
                reply.await.map_err(|failure| run.explain(failure))
            }
        };
        host.lanes.run(&habit, &pace, Box::pin(work.instrument(span).in_current_span())).await
    }

    pub async fn instantiate(
        self: &Arc<Self>,
        program: Arc<Program>,
        deadline: Instant,
        pace: Pace,
    ) -> Result<Instance, Failure> {
        let plugin = &self.plugin;
        let variables = plugin.policy.variables().filter_map(|name| Some((name.clone(), std::env::var(name).ok()?)));
        let setup = Setup {
            plugin: plugin.name.clone(),
            limits: plugin.limits,
            deadline,
            pace,
            mounts: self.mounts()?,
            variables: variables.collect(),
            services: self.clone(),
        };
        Instance::new(program, setup).await
    }

    /// The workspace's real path, checked anew for each call, since links can change.
    pub fn real_workspace(&self) -> Result<PathBuf, Failure> {
        let caller = &self.call.caller;
        let fix = match caller.is_local {
            true => "Name a project's folder with --workspace DIR.".to_owned(),
            false => format!("Its operator can set one: mortise tenant set {} --workspace DIR", caller.tenant.name),
        };
        let missing = |cause: String| Failure::new("no_workspace", format!("This call has no workspace{cause}. {fix}"));
        let folder = caller.workspace.as_ref().ok_or_else(|| missing(String::new()))?;
        self.call.host.home.mountable(folder).map_err(|cause| missing(format!(": {cause:#}")))
    }

    /// Passes a result on, and remembers a denial for the operator and for the call's own error.
    pub fn noting_denial<T>(&self, result: Result<T, Failure>) -> Result<T, Failure> {
        result.inspect_err(|failure| {
            if failure.is("denied") && self.last_denial.lock().replace(failure.clone()).is_none() {
                let (plugin, tenant) = (self.plugin.name.clone(), self.call.caller.tenant.id.clone());
                self.call.host.note_denial(Denial { time: Timestamp::now(), plugin, tenant, failure: failure.clone() });
                self.call.note("denied", true);
            }
        })
    }

    /// Adds to an error what the guest could not know: the command that would mend it.
    pub fn explain(&self, mut failure: Failure) -> Failure {
        if failure.code == "reconnect" && !failure.message.contains("mortise connect") {
            failure.message = format!("{} Connect again: {}", failure.message, self.connect_command());
        }
        // WASI reports a missing mount or a refused request with a bare code.
        let wants_workspace = self.plugin.manifest().permissions.workspace.is_some();
        let denial = self.last_denial.lock().clone();
        let denial = denial.or_else(|| wants_workspace.then(|| self.plugin.policy.workspace().err())?);
        match denial.filter(|denial| !failure.message.contains(&denial.message)) {
            Some(denial) => failure.with("denied", denial.message),
            None => failure,
        }
    }

    fn mounts(&self) -> Result<Vec<Mount>, Failure> {
        let (policy, mut mounts) = (&self.plugin.policy, Vec::new());
        if let Some(access) = policy.workspace_access() {
            match self.real_workspace() {
                Ok(folder) => mounts.push(Mount { seen_as: folder.display().to_string(), folder, access }),
                Err(failure) if self.plugin.manifest().permissions.workspace.is_some() => return Err(failure),
                Err(_) => {}
            }
        }
        let home = &self.call.host.home;
        for (name, path, access) in policy.folders() {
            let open = || {
                let mut folder = home.mountable(&home.root.join(path))?;
                if access == Access::Write {
                    folder.extend([&*self.call.caller.tenant.id, &*self.plugin.name]);
                    create_private_dir(&folder)?;
                }
                anyhow::Ok(folder)
            };
            let what = format!("The folder {name} of the plugin {} cannot be mounted", self.plugin.name);
            let folder = open().map_err(|cause| Failure::internal("unavailable", &what, cause))?;
            mounts.push(Mount { folder, seen_as: format!("/mnt/{name}"), access });
        }
        Ok(mounts)
    }
}

async fn invoke(mut instance: Instance, invocation: Invocation) -> Result<Reply, Failure> {
    match invocation {
        Invocation::Tool { name, arguments } => instance.call_tool(&name, &arguments).await,
        Invocation::Prompt { name, arguments } => instance.get_prompt(&name, &arguments).await,
        Invocation::Resource { name, uri, variables } => instance.read_resource(&name, &uri, &variables).await,
        Invocation::Fetch { dataset, query } => instance.fetch(&dataset, &query, None).await.map(Reply::Value),
        Invocation::Complete { .. } if !instance.exports(Export::Complete) => Ok(Reply::Value("[]".to_owned())),
        Invocation::Complete { request } => Ok(Reply::Value(json!(instance.complete(&request).await?).to_string())),
    }
}
