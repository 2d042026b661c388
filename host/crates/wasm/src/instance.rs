//! One sandbox. This is the only place that makes a store, so none exists without limits.

use std::sync::Arc;

use async_trait::async_trait;
use model::{Access, Code, Failure, Name, printable};
use runtime::{Instance, Invocation, Mount, Reply, Setup};
use tokio::sync::Semaphore;
use tokio::time::Instant;
use wasmtime::component::{ComponentNamedList, Lift, Lower, ResourceTable, Val};
use wasmtime::{Store, Trap, UpdateDeadline};
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxBuilder};
use wasmtime_wasi_http::WasiHttpCtx;

use crate::bindings::types;
use crate::files::OpenMounts;
use crate::folder_quota::Writes;
use crate::output::GuestOutput;
use crate::program::{Export, Program};
use crate::state::{ImportState, MemoryLimiter, State};
use crate::stopped::StopCause;

/// What may be copied out of a guest beyond its limit on output, for a call's arguments and a result's bookkeeping.
const COPY_ALLOWANCE: usize = 4 << 10;

pub struct Sandbox {
    guest: Guest,
    program: Arc<Program>,
    instance: wasmtime::component::Instance,
}

/// A sandbox's store, which exists before its instance does.
struct Guest {
    store: Store<State>,
    plugin: Name,
    deadline: Instant,
    /// Why the guest was stopped, if it was. It is then never entered again.
    stopped: Option<Failure>,
}

#[async_trait]
impl Instance for Sandbox {
    async fn invoke(&mut self, invocation: &Invocation) -> Result<Reply, Failure> {
        match invocation {
            Invocation::Tool { name, arguments } if self.program.plain().is_some() => {
                Box::pin(self.call_plain(name, arguments)).await.map(Reply::Value)
            }
            Invocation::Tool { name, arguments } => {
                self.try_call(Export::CallTool, (&**name, &**arguments)).await.map(reply)
            }
            Invocation::Prompt { name, arguments } => {
                self.try_call(Export::GetPrompt, (&**name, &**arguments)).await.map(reply)
            }
            Invocation::Resource { name, uri, variables } => {
                self.try_call(Export::ReadResource, (&**name, &**uri, &**variables)).await.map(reply)
            }
            Invocation::Complete { .. } if !self.program.exports(Export::Complete) => Ok(Reply::Value("[]".to_owned())),
            Invocation::Complete { request } => {
                let suggestions: Vec<String> = self.try_call(Export::Complete, (&**request,)).await?;
                Ok(Reply::Value(serde_json::json!(suggestions).to_string()))
            }
            Invocation::Fetch { dataset, query, cursor } => {
                self.try_call(Export::Fetch, (&**dataset, &**query, cursor.as_deref())).await.map(Reply::Value)
            }
            Invocation::DescribeDocument { document, options } => {
                self.try_call(Export::DescribeDocument, (&**document, &**options)).await.map(Reply::Value)
            }
            Invocation::Plan { plan, arguments } => {
                self.try_call(Export::CallPlan, (&**plan, &**arguments)).await.map(reply)
            }
        }
    }
}

impl Sandbox {
    pub async fn new(program: Arc<Program>, mut setup: Setup) -> Result<Self, Failure> {
        let (mounts, mut wasi) = (std::mem::take(&mut setup.mounts), WasiCtx::builder());
        let (has_files, writes) = (!mounts.is_empty(), Writes::to(&mounts));
        let mut opened = OpenMounts::default();
        if has_files {
            (wasi, opened) = open_folders(mounts).await?;
        }
        let mut guest = Guest::new(program.linked.engine(), setup, wasi, opened, has_files);
        guest.store.data_mut().writes = writes;
        let instance = guest.enter(async |store| program.linked.instantiate_async(store).await).await?;
        Ok(Self { guest, program, instance })
    }

    pub async fn describe(&mut self) -> Result<String, Failure> {
        self.call(Export::Describe, ()).await
    }

    async fn call_plain(&mut self, tool: &str, arguments: &str) -> Result<String, Failure> {
        let missing = || Failure::new(Code::PluginError, format!("The plugin exports no function for `{tool}`."));
        let function = self.program.plain().and_then(|plain| plain.function(tool)).ok_or_else(missing)?;
        let index = function.index(self.program.linked.component());
        let export =
            index.and_then(|index| self.instance.get_func(&mut self.guest.store, index)).ok_or_else(missing)?;
        let (arguments, mut result) = (function.arguments(arguments)?, function.result_slot());
        // Wasmtime counts each item of a list as a whole `Val`, even a byte. So the copy is bounded as memory is, and the
        // limit on output applies to the result's text.
        let limits = self.guest.store.data().outside.limits;
        let copied = limits.output.0.saturating_mul(size_of::<Val>() as u64).min(limits.memory.0).max(limits.output.0);
        self.guest.store.set_hostcall_fuel((copied as usize).saturating_add(COPY_ALLOWANCE));
        self.guest.enter(async |store| export.call_async(store, &arguments, result.as_mut_slice()).await).await?;
        let reply = function.reply(result.as_ref())?;
        if reply.len() as u64 > limits.output.0 {
            return Err(StopCause::Output.failure(&self.guest.plugin, &limits));
        }
        Ok(reply)
    }

    async fn try_call<P, R>(&mut self, export: Export, parameters: P) -> Result<R, Failure>
    where
        P: ComponentNamedList + Lower,
        R: Lift + 'static,
    {
        let returned = self.call::<P, Result<R, types::Failure>>(export, parameters).await?;
        returned.map_err(|failure| failure.checked(&self.guest.store.data().given_codes))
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
                Code::PluginError,
                format!("The plugin {plugin} does not export `{interface}.{name}` as the WIT has it."),
            )
        })?;
        Ok(self.guest.enter(async |store| function.call_async(store, parameters).await).await?.0)
    }
}

impl Guest {
    fn new(
        engine: &wasmtime::Engine,
        setup: Setup,
        mut wasi: WasiCtxBuilder,
        mounts: OpenMounts,
        has_files: bool,
    ) -> Self {
        let Setup { plugin, limits, deadline, long_run, memory, variables, imports, .. } = setup;
        let output = GuestOutput::new(plugin.clone(), limits.logs.into());
        wasi.stdout(output.clone()).stderr(output.clone()).envs(&variables).max_random_size(1 << 20);
        let mut wasi_http = WasiHttpCtx::new();
        wasi_http.set_field_size_limit(32 << 10);
        let mut table = ResourceTable::new();
        table.set_max_capacity(limits.handles as usize);
        let memory = MemoryLimiter { left: limits.memory.0 as usize, was_refused: false, used: 0, reserved: memory };
        let held_replies = Arc::new(Semaphore::new(limits.memory.0.min(u32::MAX.into()) as usize));
        let outside = ImportState { imports, limits, requests: 0, has_files, spare_handles: 0, held_replies };
        let mut store = Store::new(
            engine,
            State {
                wasi: wasi.build(),
                wasi_http,
                table,
                output,
                variables,
                mounts,
                writes: None,
                memory,
                outside,
                given_codes: Vec::new(),
            },
        );
        store.limiter_async(|state| &mut state.memory);
        store.set_hostcall_fuel((limits.output.0 as usize).saturating_add(COPY_ALLOWANCE));
        store.set_max_component_handles(10_000.max(limits.handles as usize));
        // The deadline is two ticks away, since the next tick may come at once.
        store.set_epoch_deadline(2);
        store.epoch_deadline_callback(move |_| {
            long_run.set();
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        Self { store, plugin, deadline, stopped: None }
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
        if let Some(failure) = error.downcast_ref::<Failure>() {
            return failure.clone();
        }
        let (state, plugin) = (self.store.data(), &self.plugin);
        let cause = StopCause::of(error, state.memory.was_refused);
        let mut failure = cause.failure(plugin, &state.outside.limits);
        if let Some(how) = cause.crash() {
            state.output.log_crash();
            // An interpreter's own frames say nothing to the author of a script, whose traceback is above.
            let is_noise = cause == StopCause::Exit || state.output.has_traceback();
            let backtrace = if is_noise { error.root_cause().to_string() } else { format!("{error:#}") };
            backtrace.lines().for_each(|line| tracing::error!("{plugin} {how}: {}", printable(line)));
            failure.for_operator = Some(format!("{}{error:#}", state.output.tail()));
        }
        failure
    }
}

/// Opening a folder may wait for the disk, so it happens on a blocking thread.
async fn open_folders(mounts: Vec<Mount>) -> Result<(WasiCtxBuilder, OpenMounts), Failure> {
    let open = move || {
        let (mut wasi, opened) = (WasiCtx::builder(), OpenMounts::open(&mounts)?);
        for Mount { folder, seen_as, access, .. } in mounts {
            let perms = if access == Access::Write { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
            wasi.preopened_dir(&folder, seen_as, perms)?;
        }
        anyhow::Ok((wasi, opened))
    };
    let opened = tokio::task::spawn_blocking(open).await.map_err(Into::into).flatten();
    opened.map_err(|cause| Failure::internal(Code::Unavailable, "A granted folder could not be opened", cause))
}

fn reply(reply: types::Reply) -> Reply {
    match reply {
        types::Reply::Value(json) => Reply::Value(json),
        types::Reply::Content(json) => Reply::Content(json),
        types::Reply::NeedsInput(types::InputRequest { questions, state }) => Reply::NeedsInput { questions, state },
    }
}
