//! One sandbox. This is the only place that makes a store, so none exists without limits.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio::time::Instant;
use wasmtime::component::{ComponentNamedList, Lift, Lower, ResourceTable, ResourceTableError};
use wasmtime::{Store, Trap, UpdateDeadline};
use wasmtime_wasi::{FsPerms, I32Exit, WasiCtx};
use wasmtime_wasi_http::WasiHttpCtx;

use super::bindings::types;
use super::output::{LogLimit, Output};
use super::state::{Memory, Outside, State};
use super::{Export, Pace, Program, Services};
use crate::config::{Failure, Limits, Name};
use crate::manifest::Access;
use crate::telemetry::printable;

/// For a call's own arguments and the bookkeeping around a result.
const COPY_ALLOWANCE: usize = 4 << 10;

pub struct Setup {
    pub plugin: Name,
    pub limits: Limits,
    pub deadline: Instant,
    pub pace: Pace,
    pub mounts: Vec<Mount>,
    pub variables: Vec<(String, String)>,
    pub services: Arc<dyn Services>,
}

pub struct Mount {
    pub folder: PathBuf,
    pub seen_as: String,
    pub access: Access,
}

/// How a guest's call ends, short of an error. Each text is JSON that has not been checked yet.
#[derive(Debug, Clone, PartialEq)]
pub enum Reply {
    Value(String),
    Content(String),
    NeedsInput { questions: String, state: Option<String> },
}

pub struct Instance {
    guest: Guest,
    program: Arc<Program>,
    instance: wasmtime::component::Instance,
}

struct Guest {
    store: Store<State>,
    plugin: Name,
    deadline: Instant,
    /// A guest that was stopped is never entered again.
    stopped: Option<Failure>,
}

impl Instance {
    pub async fn new(program: Arc<Program>, setup: Setup) -> Result<Self, Failure> {
        let mut guest = Guest::new(program.linked.engine(), setup)?;
        let instance = guest.enter(async |store| program.linked.instantiate_async(store).await).await?;
        Ok(Self { guest, program, instance })
    }

    pub fn exports(&self, export: Export) -> bool {
        self.program.exports(export)
    }

    pub async fn describe(&mut self) -> Result<String, Failure> {
        self.call(Export::Describe, ()).await
    }

    pub async fn call_tool(&mut self, name: &str, arguments: &str) -> Result<Reply, Failure> {
        if self.program.plain().is_some() {
            return Box::pin(self.call_plain(name, arguments)).await.map(Reply::Value);
        }
        self.try_call::<_, types::Reply>(Export::CallTool, (name, arguments)).await.map(Reply::from)
    }

    pub async fn get_prompt(&mut self, name: &str, arguments: &str) -> Result<Reply, Failure> {
        self.try_call::<_, types::Reply>(Export::GetPrompt, (name, arguments)).await.map(Reply::from)
    }

    pub async fn read_resource(&mut self, name: &str, uri: &str, variables: &str) -> Result<Reply, Failure> {
        self.try_call::<_, types::Reply>(Export::ReadResource, (name, uri, variables)).await.map(Reply::from)
    }

    pub async fn complete(&mut self, request: &str) -> Result<Vec<String>, Failure> {
        self.try_call(Export::Complete, (request,)).await
    }

    pub async fn fetch(&mut self, dataset: &str, query: &str, cursor: Option<&str>) -> Result<String, Failure> {
        self.try_call(Export::Fetch, (dataset, query, cursor)).await
    }

    async fn call_plain(&mut self, tool: &str, arguments: &str) -> Result<String, Failure> {
        let missing = || Failure::new("plugin_error", format!("The plugin exports no function for `{tool}`."));
        let function = self.program.plain().and_then(|plain| plain.function(tool)).ok_or_else(missing)?;
        let index = function.index(self.program.linked.component());
        let export =
            index.and_then(|index| self.instance.get_func(&mut self.guest.store, index)).ok_or_else(missing)?;
        let (arguments, mut result) = (function.arguments(arguments)?, function.result_slot());
        self.guest.enter(async |store| export.call_async(store, &arguments, result.as_mut_slice()).await).await?;
        function.reply(result.as_ref())
    }

    async fn try_call<P, R>(&mut self, export: Export, parameters: P) -> Result<R, Failure>
    where
        P: ComponentNamedList + Lower,
        R: Lift + 'static,
    {
        self.call::<P, Result<R, types::Failure>>(export, parameters).await?.map_err(Failure::from)
    }

    async fn call<P, R>(&mut self, export: Export, parameters: P) -> Result<R, Failure>
    where
        P: ComponentNamedList + Lower,
        R: Lift + 'static,
    {
        let index = self.program.index(export);
        let function =
            index.and_then(|index| self.instance.get_typed_func::<P, (R,)>(&mut self.guest.store, index).ok());
        let function = function.ok_or_else(|| {
            let (plugin, (interface, name)) = (&self.guest.plugin, export.names());
            Failure::new(
                "plugin_error",
                format!("The plugin {plugin} does not export `{interface}.{name}` as the WIT has it."),
            )
        })?;
        Ok(self.guest.enter(async |store| function.call_async(store, parameters).await).await?.0)
    }
}

impl Guest {
    fn new(engine: &wasmtime::Engine, setup: Setup) -> Result<Self, Failure> {
        let Setup { plugin, limits, deadline, pace, mounts, variables, services } = setup;
        let output = Output::new(plugin.clone(), limits.logs.into());
        let mut wasi = WasiCtx::builder();
        wasi.stdout(output.clone()).stderr(output.clone()).envs(&variables).max_random_size(1 << 20);
        let has_files = !mounts.is_empty();
        for Mount { folder, seen_as, access } in mounts {
            let perms = if access == Access::Write { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
            let mounted = wasi.preopened_dir(&folder, seen_as, perms);
            mounted.map_err(|cause| Failure::internal("unavailable", "A granted folder could not be opened", cause))?;
        }
        let mut wasi_http = WasiHttpCtx::new();
        wasi_http.set_field_size_limit(32 << 10);
        let mut table = ResourceTable::new();
        table.set_max_capacity(limits.handles as usize);
        let memory = Memory { left: limits.memory.0 as usize, was_refused: false };
        let held_replies = Arc::new(Semaphore::new(limits.memory.0.min(u32::MAX.into()) as usize));
        let outside = Outside { services, limits, requests: 0, has_files, spare_handles: 0, held_replies };
        let mut store =
            Store::new(engine, State { wasi: wasi.build(), wasi_http, table, output, variables, memory, outside });
        store.limiter(|state| &mut state.memory);
        store.set_hostcall_fuel((limits.output.0 as usize).saturating_add(COPY_ALLOWANCE));
        store.set_max_component_handles(10_000.max(limits.handles as usize));
        // Two ticks, since the first may be about to fall.
        store.set_epoch_deadline(2);
        store.epoch_deadline_callback(move |_| {
            pace.mark_slow();
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        Ok(Self { store, plugin, deadline, stopped: None })
    }

    /// Runs guest code. A guest yields at each tick, so the timeout stops one that spins as well as one that waits.
    async fn enter<T>(
        &mut self,
        run: impl AsyncFnOnce(&mut Store<State>) -> wasmtime::Result<T>,
    ) -> Result<T, Failure> {
        if let Some(failure) = &self.stopped {
            return Err(failure.clone());
        }
        let error = match tokio::time::timeout_at(self.deadline, run(&mut self.store)).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => error,
            Err(_) => Trap::Interrupt.into(),
        };
        Err(self.stopped.insert(self.explain(&error)).clone())
    }

    fn explain(&self, error: &wasmtime::Error) -> Failure {
        let (state, plugin) = (self.store.data(), &self.plugin);
        let limits = &state.outside.limits;
        let over = |code, key, what: String| {
            Failure::new(
                code,
                format!("The plugin {plugin} {what}. Its operator can raise `limits.{key}` in {plugin}.toml."),
            )
        };
        // Wasmtime gives these two no type of their own.
        let says = |words| error.root_cause().to_string().contains(words);
        if error.downcast_ref() == Some(&Trap::Interrupt) {
            over("timeout", "timeout", format!("did not finish in {}", humantime::format_duration(limits.timeout)))
        } else if error.is::<LogLimit>() {
            over("log_limit", "logs", format!("printed over {}", limits.logs))
        } else if says("too much data is being copied") {
            over("output_limit", "output", format!("handed over more than {} at once", limits.output))
        } else if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) || says("handle limit exceeded") {
            over("handle_limit", "handles", format!("held over {} handles", limits.handles))
        } else if state.memory.was_refused {
            over("memory_limit", "memory", format!("needs over {} of memory", limits.memory))
        } else {
            let how = match error.downcast_ref() {
                Some(Trap::StackOverflow) => "ran out of stack",
                _ if error.is::<I32Exit>() => "exited without a result",
                _ => "crashed",
            };
            let report = format!("{}{error:#}", state.output.tail());
            format!("{error:#}").lines().for_each(|line| tracing::warn!("{plugin} {how}: {}", printable(line)));
            let failure =
                Failure::new("plugin_crashed", format!("The plugin {plugin} {how}. The host's log has the details."));
            Failure { for_operator: Some(report), ..failure }
        }
    }
}

impl From<types::Reply> for Reply {
    fn from(reply: types::Reply) -> Self {
        match reply {
            types::Reply::Value(json) => Self::Value(json),
            types::Reply::Content(json) => Self::Content(json),
            types::Reply::NeedsInput(types::InputRequest { questions, state }) => Self::NeedsInput { questions, state },
        }
    }
}
