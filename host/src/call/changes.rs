//! Tells listening clients that what they hold is stale.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{broadcast, watch};

use super::{Caller, Host, List};
use crate::catalog::Snapshot;
use crate::config::TenantId;
use crate::sandbox::Change;

const LISTS: [(Change, &[List]); 3] = [
    (Change::Tools, &[List::Tools]),
    (Change::Prompts, &[List::Prompts]),
    (Change::Resources, &[List::Resources, List::Templates]),
];

/// What plugins announce. Each tenant has its own channel, so that none can crowd out another.
#[derive(Default)]
pub struct Changes(Mutex<HashMap<TenantId, broadcast::Sender<Change>>>);

pub struct Listener {
    host: Arc<Host>,
    caller: Caller,
    announced: broadcast::Receiver<Change>,
    snapshots: watch::Receiver<Arc<Snapshot>>,
    revisions: watch::Receiver<Option<i64>>,
    /// Of each list, as this caller sees it.
    hashes: [u64; 3],
}

impl Changes {
    pub fn announce(&self, tenant: &TenantId, change: Change) {
        // Fails when nobody listens.
        let _ = self.0.lock().get(tenant).map(|channel| channel.send(change));
    }
}

impl Listener {
    /// Misses nothing that happens after it returns.
    pub async fn new(host: Arc<Host>, caller: Caller) -> Self {
        let announced = {
            let mut channels = host.changes.0.lock();
            channels.entry(caller.tenant.id.clone()).or_insert_with(|| broadcast::Sender::new(256)).subscribe()
        };
        let (snapshots, revisions) = (host.catalog.changes(), host.store.revisions());
        let mut listener = Self { host, caller, announced, snapshots, revisions, hashes: [0; 3] };
        listener.changed_lists().await;
        listener
    }

    /// Waits for changes. It may give none.
    pub async fn next(&mut self) -> Vec<Change> {
        tokio::select! {
            announced = self.announced.recv() => match announced {
                Ok(Change::Contents(uri)) if !self.host.has_resource(&self.caller, &uri).await => Vec::new(),
                Ok(change) => vec![change],
                Err(_) => LISTS.map(|(change, _)| change).into(),
            },
            Ok(()) = self.snapshots.changed() => self.changed_lists().await,
            Ok(()) = self.revisions.changed() => self.changed_lists().await,
        }
    }

    async fn changed_lists(&mut self) -> Vec<Change> {
        if let (Ok(Some(tenant)), false) =
            (self.host.store.find_tenant(&self.caller.tenant.name).await, self.caller.is_local)
        {
            self.caller.workspace.clone_from(&tenant.workspace);
        }
        let mut changes = Vec::new();
        for ((change, lists), known) in LISTS.into_iter().zip(&mut self.hashes) {
            let mut hasher = DefaultHasher::new();
            for list in lists {
                let Ok(entries) = self.host.list(&self.caller, *list).await else { return changes };
                entries.hash(&mut hasher);
            }
            if std::mem::replace(known, hasher.finish()) != hasher.finish() {
                changes.push(change);
            }
        }
        changes
    }
}
