//! What one instance holds in the host, and the counts that keep it within its limits.

use std::sync::Arc;

use wasmtime::ResourceLimiter;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::Services;
use super::engine::{MAX_CORE_INSTANCES, MAX_MEMORIES, MAX_TABLE_ELEMENTS, MAX_TABLES};
use super::output::Output;
use crate::config::{Failure, Limits};

pub struct State {
    pub wasi: WasiCtx,
    pub wasi_http: WasiHttpCtx,
    pub table: ResourceTable,
    pub output: Output,
    pub variables: Vec<(String, String)>,
    pub memory: Memory,
    pub outside: Outside,
}

/// The way to everything beyond the sandbox.
pub struct Outside {
    pub services: Arc<dyn Services>,
    pub limits: Limits,
    pub requests: u32,
    pub has_files: bool,
    /// What `wasi:http` requests have added to the limit on handles.
    pub spare_handles: usize,
    /// A guest may hold many `wasi:http` replies at once, so together they count as its memory does.
    pub held_replies: Arc<tokio::sync::Semaphore>,
}

/// Sums all of an instance's memories, since Wasmtime's own limit is for each.
pub struct Memory {
    pub left: usize,
    pub was_refused: bool,
}

impl Outside {
    /// Counts an HTTP request, a page, a command or a `kv` write.
    pub fn count_request(&mut self) -> Result<(), Failure> {
        let most = self.limits.requests;
        if self.requests >= most {
            let message =
                format!("The plugin made over {most} requests in one call. Its operator can raise `limits.requests`.");
            return Err(Failure::new("request_limit", message));
        }
        self.requests += 1;
        Ok(())
    }
}

impl ResourceLimiter for Memory {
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
