use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::admission::Admission;
use super::approval::Approvals;
use super::changes::Changes;
use super::plugin_audit::audit_plugins;
use super::report::Flights;
use crate::catalog::{Catalog, Source};
use crate::config::{Failure, Home, Name, TenantId};
use crate::egress::Egress;
use crate::sandbox::Lanes;
use crate::store::Store;
use crate::telemetry::printable;

const DENIALS_KEPT: usize = 100;

/// All that calls share.
pub struct Host {
    pub home: Home,
    pub store: Arc<Store>,
    pub catalog: Catalog,
    /// Cancelled when the host begins to stop. Streams end then, and calls go on.
    pub draining: CancellationToken,
    pub(super) egress: Egress,
    pub(super) lanes: Lanes,
    pub(super) admission: Admission,
    pub(super) approvals: Approvals,
    pub(super) flights: Flights,
    pub(super) changes: Changes,
    pub(super) work: TaskTracker,
    abort: CancellationToken,
    denials: Mutex<VecDeque<Denial>>,
}

/// Something that a plugin was refused.
#[derive(Debug, Clone)]
pub struct Denial {
    pub time: Timestamp,
    pub plugin: Name,
    pub tenant: TenantId,
    /// Its `grant` detail is the command that would allow it, where one would.
    pub failure: Failure,
}

impl Host {
    pub async fn open(home: Home, store: Arc<Store>, source: Source<'_>) -> Result<Arc<Self>> {
        let settings = &home.settings;
        let host = Arc::new(Self {
            catalog: Catalog::open(&home, source).await?,
            draining: CancellationToken::new(),
            egress: Egress::new(store.clone(), &settings.network),
            lanes: Lanes::default(),
            admission: Admission::new(settings),
            approvals: Approvals::new(settings.approval.clone()),
            flights: Flights::default(),
            changes: Changes::default(),
            work: TaskTracker::new(),
            abort: CancellationToken::new(),
            denials: Mutex::default(),
            home,
            store,
        });
        if matches!(source, Source::Watched) {
            host.work.spawn(audit_plugins(host.catalog.clone(), host.store.clone(), host.draining.clone()));
        }
        Ok(host)
    }

    /// Waits for calls to end, cuts short those that outlast `patience`, and waits for their audit rows.
    pub async fn drain(&self, patience: impl Future<Output = ()>) {
        self.draining.cancel();
        self.work.close();
        tokio::select! {
            () = self.work.wait() => {}
            () = patience => self.abort.cancel(),
        }
        self.work.wait().await;
    }

    /// The calls in progress, and how many of them hold a sandbox.
    pub fn load(&self) -> (usize, usize) {
        self.admission.load()
    }

    /// The latest denials in this process, oldest first.
    pub fn denials(&self) -> Vec<Denial> {
        self.denials.lock().iter().cloned().collect()
    }

    pub(super) async fn aborted(&self) -> Failure {
        self.abort.cancelled().await;
        Failure::new("unavailable", "The host stopped before the call ended. Try again.")
    }

    pub(super) fn note_denial(&self, denial: Denial) {
        tracing::warn!("{}", printable(&denial.failure.message));
        let mut denials = self.denials.lock();
        if denials.len() == DENIALS_KEPT {
            denials.pop_front();
        }
        denials.push_back(denial);
    }
}
