//! Notifications of change: on a session, or on a `subscriptions/listen` stream.

use model::Principal;
use runtime::{Host, Notice, NoticeListener};
use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::*;
use rmcp::service::SubscriptionContext;
use rmcp::{ErrorData, Peer, RoleServer};
use tokio::sync::OnceCell;
use tokio::task::JoinSet;

/// The most resources that one session or stream may subscribe to.
pub const MAX_RESOURCES: usize = 1000;
const MAX_URI: usize = 8 << 10;

/// A session's subscriptions. Dropping this stops the notifications.
#[derive(Default)]
pub struct Subscriptions {
    uris: Arc<Mutex<HashSet<String>>>,
    task: OnceCell<JoinSet<()>>,
}

impl Subscriptions {
    /// Starts sending notifications. A second call does nothing.
    pub async fn start(&self, host: &Arc<Host>, caller: &Principal, peer: &Peer<RoleServer>) {
        let start = async || {
            let mut listener = NoticeListener::new(host.clone(), caller.clone()).await;
            let (uris, peer) = (self.uris.clone(), peer.clone());
            JoinSet::from_iter([async move {
                while !peer.is_transport_closed() {
                    for change in listener.next().await {
                        if !matches!(&change, Notice::Contents(uri) if !uris.lock().contains(uri)) {
                            let _ = peer.send_notification(notification(change)).await;
                        }
                    }
                }
            }])
        };
        self.task.get_or_init(start).await;
    }

    pub fn add(&self, uri: String) -> Result<(), ErrorData> {
        let mut uris = self.uris.lock();
        if uris.len() >= MAX_RESOURCES || uri.len() > MAX_URI {
            let message =
                format!("A session may subscribe to {MAX_RESOURCES} resources, with URIs of up to {MAX_URI} bytes.");
            return Err(ErrorData::invalid_params(message, None));
        }
        uris.insert(uri);
        Ok(())
    }

    pub fn remove(&self, uri: &str) {
        self.uris.lock().remove(uri);
    }
}

/// Serves a `subscriptions/listen` until the client or the host ends it.
pub async fn listen(host: &Arc<Host>, caller: Principal, context: &SubscriptionContext) {
    let forward = async {
        let mut listener = NoticeListener::new(host.clone(), caller).await;
        loop {
            for change in listener.next().await {
                // The error is ignored: the sink refuses a notification that the client did not ask for.
                let _ = context.sink().send(notification(change)).await;
            }
        }
    };
    tokio::select! {
        () = forward => {}
        () = context.cancelled() => {}
        () = host.draining.cancelled() => {}
    }
}

fn notification(change: Notice) -> ServerNotification {
    match change {
        Notice::Tools => ToolListChangedNotification::default().into(),
        Notice::Prompts => PromptListChangedNotification::default().into(),
        Notice::Resources => ResourceListChangedNotification::default().into(),
        Notice::Contents(uri) => ResourceUpdatedNotification::new(ResourceUpdatedNotificationParam::new(uri)).into(),
    }
}
