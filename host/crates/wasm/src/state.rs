//! What one instance holds in the host, and the counts that keep it within its limits.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::future::BoxFuture;
use model::{Code, Failure, Limits};
use runtime::Reservation;
use runtime::imports::Imports;
use wasmtime::ResourceLimiterAsync;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::engine::{MAX_CORE_INSTANCES, MAX_MEMORIES, MAX_TABLE_ELEMENTS, MAX_TABLES};
use crate::files::OpenMounts;
use crate::output::GuestOutput;

/// A sandbox's memory counts against the host's budget in whole steps of this size, so one that is smaller does not count.
const BUDGET_STEP: usize = 1 << 20;

pub struct State {
    pub wasi: WasiCtx,
    pub wasi_http: WasiHttpCtx,
    pub table: ResourceTable,
    pub output: GuestOutput,
    pub variables: Vec<(String, String)>,
    pub mounts: OpenMounts,
    /// None if it may write no files.
    pub writes: Option<Arc<crate::folder_quota::Writes>>,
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
    pub used: usize,
    pub reserved: Option<Reservation>,
}

/// A limiter's answer that is ready at once. It has no size, so boxing it allocates nothing.
struct Answer<const IS_ALLOWED: bool>;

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

impl<const IS_ALLOWED: bool> Future for Answer<IS_ALLOWED> {
    type Output = wasmtime::Result<bool>;

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Self::Output> {
        Poll::Ready(Ok(IS_ALLOWED))
    }
}

impl ResourceLimiterAsync for MemoryLimiter {
    /// Waits while the host's budget has no room. If it finds none, the guest is stopped with that failure.
    fn memory_growing<'a: 'b, 'b>(
        &'a mut self,
        current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> BoxFuture<'b, wasmtime::Result<bool>>
    where
        Self: 'b,
    {
        let Some(left) = self.left.checked_sub(desired - current) else {
            self.was_refused = true;
            return Box::pin(Answer::<false>);
        };
        (self.left, self.used) = (left, self.used + (desired - current));
        let counted = self.used - self.used % BUDGET_STEP;
        match self.reserved.as_mut().filter(|reserved| reserved.bytes() < counted) {
            Some(reserved) => Box::pin(async move { Ok(reserved.grow_to(counted).await.map(|()| true)?) }),
            None => Box::pin(Answer::<true>),
        }
    }

    fn table_growing<'a: 'b, 'b>(
        &'a mut self,
        _current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> BoxFuture<'b, wasmtime::Result<bool>>
    where
        Self: 'b,
    {
        if desired <= MAX_TABLE_ELEMENTS { Box::pin(Answer::<true>) } else { Box::pin(Answer::<false>) }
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
