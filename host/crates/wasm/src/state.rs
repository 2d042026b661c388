//! What one instance holds in the host, and the counts that keep it within its limits.

use std::sync::Arc;

use model::{Code, Failure, Limits};
use runtime::imports::Imports;
use wasmtime::ResourceLimiter;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::engine::{MAX_CORE_INSTANCES, MAX_MEMORIES, MAX_TABLE_ELEMENTS, MAX_TABLES};
use crate::files::OpenMounts;
use crate::output::GuestOutput;

pub struct State {
    pub wasi: WasiCtx,
    pub wasi_http: WasiHttpCtx,
    pub table: ResourceTable,
    pub output: GuestOutput,
    pub variables: Vec<(String, String)>,
    pub mounts: OpenMounts,
    pub memory: MemoryLimiter,
    pub outside: ImportState,
    /// The codes of the errors that imports have given the plugin.
    pub given_codes: Vec<Code>,
}

/// The plugin's imports, and the counts that bound its use of them. They are apart from the rest of the state, since
/// Wasmtime borrows them by themselves for `wasi:http`.
pub struct ImportState {
    pub imports: Imports,
    pub limits: Limits,
    pub requests: u32,
    pub has_files: bool,
    /// What `wasi:http` requests have added to the limit on handles.
    pub spare_handles: usize,
    /// The bytes of `wasi:http` replies that the guest may still hold. It can hold many at once, so together they are
    /// limited as its memory is.
    pub held_replies: Arc<tokio::sync::Semaphore>,
}

/// Limits the sum of an instance's memories, since Wasmtime's own limit is for each memory alone.
pub struct MemoryLimiter {
    pub left: usize,
    pub was_refused: bool,
}

impl ImportState {
    /// Counts an HTTP request, a statement, a page, a command or a `kv` write.
    pub fn count_request(&mut self) -> Result<(), Failure> {
        let most = self.limits.requests;
        if self.requests >= most {
            let message =
                format!("The plugin made over {most} requests in one call. Its operator can raise `limits.requests`.");
            return Err(Failure::new(Code::RequestLimit, message));
        }
        self.requests += 1;
        Ok(())
    }
}

impl ResourceLimiter for MemoryLimiter {
    fn memory_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> wasmtime::Result<bool> {
        let left = self.left.checked_sub(desired - current);
        self.left = left.unwrap_or(self.left);
        self.was_refused |= left.is_none();
        Ok(left.is_some())
    }

    fn table_growing(&mut self, _current: usize, desired: usize, _maximum: Option<usize>) -> wasmtime::Result<bool> {
        Ok(desired <= MAX_TABLE_ELEMENTS)
    }

    fn instances(&self) -> usize {
        MAX_CORE_INSTANCES as usize
    }

    fn tables(&self) -> usize {
        MAX_TABLES as usize
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES as usize
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        self.table.set_max_capacity(self.outside.limits.handles as usize + self.outside.spare_handles);
        WasiHttpCtxView { ctx: &mut self.wasi_http, table: &mut self.table, hooks: &mut self.outside }
    }
}
