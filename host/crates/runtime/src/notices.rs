//! Plugins' notices that something which clients may hold is stale.

use std::collections::HashMap;
use std::sync::Arc;

use model::TenantId;
use parking_lot::Mutex;
use tokio::sync::broadcast;

/// Notices that a slow listener may fall behind by. Past that it is told that every list has changed.
const BACKLOG: usize = 256;

/// What has changed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Notice {
    Tools,
    Prompts,
    Resources,
    /// The contents of the resource at this URI.
    Contents(String),
}

/// Each tenant has its own channel, so that none can crowd out another.
#[derive(Clone, Default)]
pub struct Notices(Arc<Mutex<HashMap<TenantId, broadcast::Sender<Notice>>>>);

impl Notices {
    pub fn send(&self, tenant: &TenantId, notice: Notice) {
        // Sending fails when nobody listens.
        let _ = self.0.lock().get(tenant).map(|channel| channel.send(notice));
    }

    pub fn subscribe(&self, tenant: &TenantId) -> broadcast::Receiver<Notice> {
        self.0.lock().entry(tenant.clone()).or_insert_with(|| broadcast::Sender::new(BACKLOG)).subscribe()
    }
}
