//! The one pipeline that every call takes: authorize, validate, cache, admit, run, ask, check, audit.

mod admission;
mod approval;
mod asking;
mod audit;
mod changes;
mod connecting;
mod connections;
mod dispatch;
mod host;
mod lists;
mod plugin_audit;
mod report;
mod results;
mod run;
mod services;
mod types;
mod unstoppable;

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use self::admission::Ticket;
pub use self::approval::{Waiting, Watcher};
use self::audit::Record;
pub use self::changes::Listener;
pub use self::connecting::Draft;
pub use self::host::{Denial, Host};
pub use self::lists::List;
pub use self::types::{Asking, Caller, Client, Message, Output, Request, Target};
use self::unstoppable::Unstoppable;
use crate::config::Failure;
pub use crate::sandbox::{Change, Level};

/// One request on its way through the pipeline.
struct Call {
    host: Arc<Host>,
    id: String,
    caller: Caller,
    client: Client,
    request: Request,
    started: Instant,
    /// Held for as long as any of the call's work goes on.
    ticket: OnceLock<Ticket>,
    record: Mutex<Record>,
}

impl Host {
    /// Answers only once the call's audit row is committed. Cancelling, or dropping the future, stops the guest.
    pub async fn call(
        self: &Arc<Self>,
        caller: Caller,
        client: Client,
        request: Request,
        cancel: &CancellationToken,
    ) -> Result<Output, Failure> {
        let id = uuid::Uuid::now_v7().to_string();
        let span = tracing::error_span!("call", request_id = id, tenant = &*caller.tenant.id);
        let (host, started) = (self.clone(), Instant::now());
        let call = Arc::new(Call {
            host,
            id,
            caller,
            client,
            request,
            started,
            ticket: OnceLock::new(),
            record: Mutex::default(),
        });
        let cancel = cancel.child_token();
        let _cancel_if_dropped = cancel.clone().drop_guard();
        Unstoppable::new(self.work.track_future(call.run_and_close(cancel)).instrument(span)).await
    }
}

impl Call {
    async fn run_and_close(self: Arc<Self>, cancel: CancellationToken) -> Result<Output, Failure> {
        let outcome = tokio::select! {
            biased;
            outcome = AssertUnwindSafe(self.dispatch()).catch_unwind() => {
                outcome.unwrap_or_else(|_| Err(Failure::internal("internal", "The host failed on this call", "a panic")))
            }
            () = cancel.cancelled() => Err(Failure::new("cancelled", "The caller cancelled the call.")),
            failure = self.host.aborted() => Err(failure),
        };
        self.close(&outcome).await?;
        outcome
    }
}
