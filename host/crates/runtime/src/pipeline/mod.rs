//! The one pipeline that every call takes, whatever its transport.
//!
//! ```text
//! Principal + Request -> prepare -> Job -> execute -> Outcome -> closing row -> reply
//! ```
//!
//! Each file here uses only those that are listed before it.

mod finish_on_drop;

mod call;

mod checking;

mod job;

mod results;

mod outcome;

mod prepare;

mod questions;

mod personal;

mod kv_session;

mod run;

mod imports;

mod launcher;

mod adapter;

mod runner;

mod single_flight;

mod report;

mod across_accounts;

mod fixed_resource;

mod execute;

mod searching;

mod revocation;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use egress::Egress;
use futures::FutureExt;
use home::Home;
use model::{Code, Failure, Principal, ResultSettings};
use store::{AuditLog, Store};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use self::across_accounts::{AcrossAccounts, OriginTurns};
use self::call::Call;
use self::execute::{Executing, execute};
use self::finish_on_drop::FinishOnDrop;
use self::launcher::Launcher;
use self::outcome::Outcome;
pub use self::outcome::{BLANKED_META, BLANKED_NOTE};
use self::personal::{Connected, Personal};
pub use self::prepare::unreadable_connections;
use self::prepare::{Preparing, prepare};
use self::questions::Questions;
pub use self::questions::missing_capabilities;
use self::report::ReportCache;
use self::revocation::Revocations;
use self::runner::Runner;
use crate::admission::Admission;
use crate::approval::Approvals;
use crate::catalog::Catalog;
use crate::denials::Denials;
use crate::notices::Notices;
use crate::{Client, Output, Request, search};

pub struct Pipeline {
    preparing: Preparing,
    personal: Personal,
    executing: Executing,
    revocations: Revocations,
    results: ResultSettings,
    audit: AuditLog,
    work: TaskTracker,
    abort: CancellationToken,
}

/// What a pipeline shares with the rest of its host.
pub struct Wiring<'a> {
    pub home: Arc<Home>,
    pub store: &'a Store,
    pub catalog: Catalog,
    pub egress: Arc<Egress>,
    pub approvals: Approvals,
    pub notices: Notices,
    pub denials: Denials,
    pub work: TaskTracker,
    pub abort: CancellationToken,
}

impl Pipeline {
    pub fn new(
        Wiring { home, store, catalog, egress, approvals, notices, denials, work, abort }: Wiring<'_>,
    ) -> Arc<Self> {
        let personal = Personal::new(home.clone(), store);
        let preparing = Preparing {
            admission: Admission::new(&home.settings),
            catalog: catalog.clone(),
            connections: store.connections.clone(),
            denials: denials.clone(),
        };
        let results = home.settings.results.clone();
        let fetch_grace = home.settings.cache.fetch_grace;
        let origin_turns = OriginTurns::new(home.settings.tenant.accounts_per_origin.get());
        let launcher = Launcher::new(home, catalog.clone(), store, egress.clone(), notices, denials, work.clone());
        let runner = Arc::new(Runner::new(launcher, work.clone()));
        let reports = Arc::new(ReportCache::new(store, runner.clone(), fetch_grace, work.clone(), abort.clone()));
        let connections = store.connections.clone();
        let accounts = Arc::new(AcrossAccounts { catalog, connections, reports: reports.clone(), origin_turns });
        let executing = Executing { questions: Questions::new(approvals, store), reports, accounts, egress, runner };
        Arc::new(Self {
            preparing,
            personal,
            executing,
            revocations: Revocations::new(store),
            results,
            audit: store.audit.clone(),
            work,
            abort,
        })
    }

    pub async fn call(
        self: &Arc<Self>,
        principal: Principal,
        client: Client,
        request: Request,
        cancel: &CancellationToken,
    ) -> Result<Output, Failure> {
        let is_slow = principal.searches && crate::are_large(request.arguments.values());
        let request = crate::off_serving_threads(is_slow, || search::unwrapped(&principal, request));
        let cancel = cancel.child_token();
        let call = Arc::new(Call::new(principal, client, request, self.audit.clone(), &self.results, cancel.clone()));
        let (tenant, user) = (&*call.principal.tenant.id, call.principal.user.as_ref().map(|user| user.id()));
        let span = tracing::error_span!("call", request_id = call.id, tenant, user = user.as_deref());
        let _cancel_if_dropped = cancel.clone().drop_guard();
        FinishOnDrop::new(self.work.track_future(self.clone().run(call, cancel)).instrument(span)).await
    }

    pub fn resources(&self) -> Arc<crate::Resources> {
        self.preparing.admission.resources.clone()
    }

    pub fn load(&self) -> (usize, usize) {
        self.preparing.admission.load()
    }

    async fn run(self: Arc<Self>, call: Arc<Call>, cancel: CancellationToken) -> Result<Output, Failure> {
        let stages = async {
            if let Some(name) = search::own_tool(&call.principal, &call.request) {
                return Box::pin(searching::answer(&self.preparing, &call, name)).await;
            }
            let mut job = prepare(&self.preparing, &call).await;
            // A view is read with no connection.
            let is_unconnected = call.facts().unconnected.is_some();
            if is_unconnected && !job.as_ref().is_ok_and(|job| fixed_resource::of(job).is_some()) {
                match Box::pin(self.personal.connect(&self.preparing, &self.executing.questions, &call)).await? {
                    Connected::Ready(ready) => job = Ok(*ready),
                    Connected::Asked(question) => return Ok(question),
                }
            }
            match execute(&self.executing, &call, job?).await {
                Err(failure) if failure.code == Code::Reconnect => {
                    Err(Box::pin(self.personal.offer_new_link(&call, failure)).await)
                }
                result => result,
            }
        };
        let stages = std::pin::pin!(stages);
        let stages = self.revocations.guard(&call.principal, stages);
        let result = tokio::select! {
            biased;
            result = AssertUnwindSafe(stages).catch_unwind() => {
                result.unwrap_or_else(|_| Err(Failure::internal(Code::Internal, "The host failed on this call", "a panic")))
            }
            () = cancel.cancelled() => Err(Failure::new(Code::Cancelled, "The caller cancelled the call.")),
            () = self.abort.cancelled() => Err(call::host_stopped()),
        };
        Outcome::new(&call, result).close(&call).await
    }
}
