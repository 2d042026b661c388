//! One running host: what the transports and the command line hold, and the parts that it is wired from.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use egress::Egress;
use home::Home;
use model::{Failure, Principal};
use serde_json::Value;
use store::Store;
use tokio::sync::{broadcast, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::approval::{Approvals, ConsoleApprovals};
use crate::catalog::{Catalog, Snapshot, Source};
use crate::denials::{Denial, Denials};
use crate::lists::{self, Entry, ListKind, ListPage, ListQuery};
use crate::notices::{Notice, Notices};
use crate::pipeline::{Pipeline, Wiring, unreadable_connections};
use crate::plugin_audit::audit_plugins;
use crate::{Client, Loaders, Output, Request, removed_storage};

/// A list shows a `connect` of a moment ago, without waiting for the next revision. Lists in quick succession share a reading.
const JUST_NOW: Duration = Duration::from_millis(5);

/// The lists that each notice is about.
const LISTS: [(Notice, &[ListKind]); 3] = [
    (Notice::Tools, &[ListKind::Tools]),
    (Notice::Prompts, &[ListKind::Prompts]),
    (Notice::Resources, &[ListKind::Resources, ListKind::Templates]),
];

pub struct Host {
    pub home: Arc<Home>,
    pub store: Arc<Store>,
    pub catalog: Catalog,
    pub console_approvals: ConsoleApprovals,
    pub egress: Arc<Egress>,
    pub resources: Arc<crate::Resources>,
    /// Cancelled when the host begins to stop. Streams end then, and calls go on.
    pub draining: CancellationToken,
    pipeline: Arc<Pipeline>,
    notices: Notices,
    denials: Denials,
    /// All that must end before the process does: calls, their audit rows, and token refreshes.
    work: TaskTracker,
    /// Cancelled to cut short the calls that remain.
    abort: CancellationToken,
}

/// Tells one caller's client when what it holds is stale.
pub struct NoticeListener {
    host: Arc<Host>,
    principal: Principal,
    from_plugins: broadcast::Receiver<Notice>,
    snapshots: watch::Receiver<Arc<Snapshot>>,
    revisions: watch::Receiver<Option<i64>>,
    /// A hash of each of [`LISTS`], as this caller sees it.
    hashes: [u64; 3],
}

impl Host {
    pub async fn open(home: Home, store: Arc<Store>, loaders: &Loaders, source: Source<'_>) -> Result<Arc<Self>> {
        let catalog = Catalog::open(&home, loaders, source).await?;
        let (home, work, notices, denials) =
            (Arc::new(home), TaskTracker::new(), Notices::default(), Denials::default());
        let (draining, abort) = (CancellationToken::new(), CancellationToken::new());
        if matches!(source, Source::Watched) {
            work.spawn(audit_plugins(catalog.clone(), store.served_plugins.clone(), draining.clone()));
            work.spawn(removed_storage::keep_sweeping(home.clone(), store.clone(), draining.clone()));
        }
        let console_approvals = ConsoleApprovals::new(store.audit.clone());
        let egress = Egress::new(store.connections.clone(), store.leases.clone(), &home.settings.network, work.clone());
        let egress = Arc::new(egress);
        let pipeline = Pipeline::new(Wiring {
            egress: egress.clone(),
            approvals: Approvals::new(home.settings.approval.clone(), console_approvals.clone(), work.clone()),
            home: home.clone(),
            store: &store,
            catalog: catalog.clone(),
            notices: notices.clone(),
            denials: denials.clone(),
            work: work.clone(),
            abort: abort.clone(),
        });
        Ok(Arc::new(Self {
            home,
            store,
            catalog,
            console_approvals,
            egress,
            resources: pipeline.resources(),
            draining,
            pipeline,
            notices,
            denials,
            work,
            abort,
        }))
    }

    /// Makes a call. It answers only once the call's closing row is committed. Cancelling, or dropping the future,
    /// stops the plugin.
    pub async fn call(
        &self,
        principal: Principal,
        client: Client,
        request: Request,
        cancel: &CancellationToken,
    ) -> Result<Output, Failure> {
        self.pipeline.call(principal, client, request, cancel).await
    }

    /// One page of one of MCP's lists.
    pub async fn list_page(&self, principal: &Principal, query: ListQuery<'_>) -> Result<ListPage, Failure> {
        self.with_list(principal, query.kind, JUST_NOW, |entries| lists::page(entries, query)).await
    }

    /// All the entries of one of MCP's lists.
    pub async fn list(&self, principal: &Principal, kind: ListKind) -> Result<Vec<Value>, Failure> {
        self.with_list(principal, kind, JUST_NOW, |entries| {
            entries.into_iter().map(|entry| entry.listing.into_owned()).collect()
        })
        .await
    }

    /// `age` is how long ago the tenant's connections may have been read.
    async fn with_list<T>(
        &self,
        principal: &Principal,
        kind: ListKind,
        age: Duration,
        read: impl FnOnce(Vec<Entry<'_>>) -> T,
    ) -> Result<T, Failure> {
        let snapshot = self.catalog.complete().await;
        let connections = match kind {
            ListKind::Tools => crate::accounts::usable(&self.store.connections, &snapshot, principal, age).await,
            _ => Ok(Arc::default()),
        };
        Ok(read(lists::entries(&snapshot, principal, kind, &connections.map_err(unreadable_connections)?)))
    }

    pub async fn has_resource(&self, principal: &Principal, uri: &str) -> bool {
        let found = self.catalog.complete().await.locate(uri);
        found.is_some_and(|found| lists::sees(principal, &found.name, &found.plugin))
    }

    /// Waits for calls to end, cuts short those that outlast `patience`, and waits for their audit rows and for any
    /// token that is being refreshed.
    pub async fn drain(&self, patience: impl Future<Output = ()>) {
        self.draining.cancel();
        self.work.close();
        tokio::select! {
            () = self.work.wait() => {}
            () = patience => self.abort.cancel(),
        }
        self.work.wait().await;
    }

    /// Runs work that must not stop halfway: it goes on if its caller leaves, and the host waits for it before it ends.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> tokio::task::JoinHandle<T> {
        self.work.spawn(work)
    }

    /// The calls in progress, and how many of them hold a sandbox.
    pub fn load(&self) -> (usize, usize) {
        self.pipeline.load()
    }

    /// The latest denials in this process, oldest first.
    pub fn denials(&self) -> Vec<Denial> {
        self.denials.latest()
    }
}

impl NoticeListener {
    /// Misses nothing that happens after it returns.
    pub async fn new(host: Arc<Host>, principal: Principal) -> Self {
        let from_plugins = host.notices.subscribe(&principal.tenant.id);
        let (snapshots, revisions) = (host.catalog.changes(), host.store.revisions.subscribe());
        let mut listener = Self { host, principal, from_plugins, snapshots, revisions, hashes: [0; 3] };
        listener.changed_lists().await;
        listener
    }

    /// Goes on as this caller, whose key or groups may allow something else by now.
    pub fn follow(&mut self, principal: Principal) {
        if (&principal.scope, &principal.accounts) != (&self.principal.scope, &self.principal.accounts) {
            self.principal = principal;
            self.revisions.mark_changed();
        }
    }

    /// Waits for something to change. It gives no notice if that was nothing which this caller sees.
    pub async fn next(&mut self) -> Vec<Notice> {
        tokio::select! {
            notice = self.from_plugins.recv() => match notice {
                Ok(Notice::Contents(uri)) if !self.host.has_resource(&self.principal, &uri).await => Vec::new(),
                Ok(notice) => vec![notice],
                Err(_) => LISTS.map(|(notice, _)| notice).into(),
            },
            Ok(()) = self.snapshots.changed() => self.changed_lists().await,
            Ok(()) = self.revisions.changed() => self.changed_lists().await,
        }
    }

    async fn changed_lists(&mut self) -> Vec<Notice> {
        if !self.principal.is_local
            && let Ok(Some(tenant)) = self.host.store.tenants.find(&self.principal.tenant.name).await
        {
            self.principal.workspace.clone_from(&tenant.workspace);
        }
        let mut notices = Vec::new();
        for ((notice, kinds), known) in LISTS.into_iter().zip(&mut self.hashes) {
            let mut hasher = DefaultHasher::new();
            for kind in kinds {
                let hash = |entries: Vec<Entry<'_>>| entries.iter().for_each(|entry| entry.text().hash(&mut hasher));
                let Ok(()) = self.host.with_list(&self.principal, *kind, Duration::MAX, hash).await else {
                    return notices;
                };
            }
            if std::mem::replace(known, hasher.finish()) != hasher.finish() {
                notices.push(notice);
            }
        }
        notices
    }
}
