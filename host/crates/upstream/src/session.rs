//! One owner's open client, and what its server lists compared with what the operator approved.

use std::collections::HashSet;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use model::Digest;
use parking_lot::Mutex;
use runtime::catalog::Plugin;
use runtime::drift::Difference;
use runtime::{Notice, SessionHost};
use serde_json::{Map, Value, json};
use tokio::time::Instant;

use crate::client::{Client, Exchange};
use crate::fault::Fault;
use crate::follow::Follower;
use crate::recipient::Caller;
use crate::turns::Turns;
use crate::{Definitions, UpstreamFile};

/// A server without sessions can be replaced unnoticed, so a call reads lists that are older than this again.
const LISTS_HOLD: Duration = Duration::from_secs(5 * 60);
/// The pause after each batch of notices, which bounds the work that a server can cause by them.
const NOTICE_PAUSE: Duration = Duration::from_millis(100);
/// How long a server has to accept a subscription before its lists are read anyway.
const SUBSCRIBE_TIMEOUT: Duration = Duration::from_secs(2);
/// The first pause before a broken subscription is opened again. It doubles up to the second.
const RESUBSCRIBE_PAUSE: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(60));
const MAX_SUBSCRIPTIONS: usize = 1000;

pub struct Session {
    pub client: Client,
    pub host: SessionHost,
    pub turns: Turns,
    pub opened_at: Instant,
    follower: Follower,
    /// Locked while the lists are read, so that calls wait for the comparison.
    compared: tokio::sync::Mutex<Option<Comparison>>,
    subscribed: Mutex<HashSet<String>>,
}

struct Comparison {
    live: Definitions,
    read_at: Instant,
    /// The version of the plugin's file that `difference` is from.
    digest: Option<Digest>,
    difference: Arc<Difference>,
}

/// The version of a plugin that a call runs.
#[derive(Clone)]
pub struct Approved {
    pub plugin: Arc<Plugin>,
    pub file: Arc<UpstreamFile>,
}

impl Approved {
    /// Whether the operator chose `--no-pin`. A grant that has been pinned since takes that back.
    pub fn follows_server(&self) -> bool {
        self.file.follows.is_some() && self.plugin.grant.as_ref().is_some_and(|grant| grant.digest.is_none())
    }
}

impl Session {
    /// Gives the session, and the subscription of a server of 2026-07-28. That is opened before the lists are read, so
    /// that no change falls between the two.
    pub async fn new(client: Client, host: SessionHost, follower: Follower) -> (Arc<Self>, Option<Exchange>) {
        if !client.is_current() && client.offers("logging") {
            // Each caller's own level is applied by the host. A server that refuses this logs as it likes.
            let _ = client.request("logging/setLevel", json!({ "level": "debug" })).await;
        }
        let (turns, compared, subscribed) = Default::default();
        let session = Arc::new(Self { client, host, turns, opened_at: Instant::now(), follower, compared, subscribed });
        let subscription = session.subscribe().await;
        (session, subscription)
    }

    /// What must not be called. It first reads the server's lists, if they may have changed.
    pub async fn compare(&self, approved: &Approved) -> Result<Arc<Difference>, Fault> {
        let (mut compared, follows) = (self.compared.lock().await, approved.follows_server());
        let is_stale = self.client.router.is_stale.swap(false, Ordering::SeqCst);
        // It is taken out, so that the lists are read again if this fails or is dropped.
        let mut comparison = match compared.take().filter(|known| !is_stale && known.read_at.elapsed() < LISTS_HOLD) {
            Some(known) => known,
            None => {
                let live = Box::pin(self.client.definitions(approved.file.follows.is_some())).await?;
                Comparison { live, read_at: Instant::now(), digest: None, difference: Arc::default() }
            }
        };
        let (plugin, digest) = (&approved.plugin, &approved.plugin.version.digest);
        if comparison.digest.as_ref() != Some(digest) {
            // Only lists that were just read are followed. Older ones would undo what another session has written.
            if follows && comparison.digest.is_none() {
                self.follower.follow(approved, &self.host, &self.client.reach, &comparison.live);
            }
            comparison.difference = Arc::new(comparison.live.difference_from(plugin.manifest()));
            comparison.digest = Some(digest.clone());
            if !follows {
                Box::pin(self.host.report(plugin, &comparison.difference)).await;
            }
        }
        let difference = &compared.insert(comparison).difference;
        Ok(if follows { Arc::default() } else { difference.clone() })
    }

    /// Asks an older server to tell of changes to a resource that has been read.
    pub async fn watch(&self, uri: &str) {
        let can_subscribe =
            !self.client.is_current() && self.client.info["capabilities"]["resources"]["subscribe"] == true;
        let is_new = can_subscribe && {
            let mut subscribed = self.subscribed.lock();
            subscribed.len() < MAX_SUBSCRIPTIONS && subscribed.insert(uri.to_owned())
        };
        if is_new {
            let request = self.client.request("resources/subscribe", json!({ "uri": uri }));
            let _ = tokio::time::timeout(SUBSCRIBE_TIMEOUT, request).await;
        }
    }

    async fn subscribe(&self) -> Option<Exchange> {
        let (client, mut filter) = (&self.client, Map::new());
        let capabilities = &client.info["capabilities"];
        for list in
            ["tools", "prompts", "resources"].into_iter().filter(|list| capabilities[list]["listChanged"] == true)
        {
            filter.insert(format!("{list}ListChanged"), true.into());
        }
        if let Some(plugin) = self.host.plugin().filter(|_| capabilities["resources"]["subscribe"] == true) {
            let uris = plugin.manifest().resources.iter().take(MAX_SUBSCRIPTIONS).map(|resource| resource.uri.as_str());
            filter.insert("resourceSubscriptions".to_owned(), Value::from_iter(uris));
        }
        if !client.is_current() || filter.is_empty() {
            return None;
        }
        let request = ("subscriptions/listen", json!({ "notifications": filter }));
        let mut subscription = client.send(request, Map::new(), Caller::HOST, None).await.ok()?;
        tokio::select! {
            _ = tokio::time::timeout(SUBSCRIBE_TIMEOUT, client.router.acknowledged.notified()) => Some(subscription),
            _ = subscription.answer() => None,
        }
    }
}

/// Opens a subscription again whenever it breaks. It ends if the server never accepted one.
pub async fn stay_subscribed(session: Weak<Session>, subscription: Option<Exchange>) {
    let Some(mut subscription) = subscription else { return };
    loop {
        let _ = subscription.answer().await;
        let mut pause = RESUBSCRIBE_PAUSE.0;
        // The server may have restarted, so the next call compares, whether or not there is a subscription by then.
        session.upgrade().iter().for_each(|session| session.client.router.is_stale.store(true, Ordering::SeqCst));
        subscription = loop {
            tokio::time::sleep(pause).await;
            let Some(session) = session.upgrade() else { return };
            if let Some(subscription) = session.subscribe().await {
                session.client.router.notice(Notice::Tools);
                break subscription;
            }
            pause = RESUBSCRIBE_PAUSE.1.min(pause * 2);
        };
    }
}

/// Compares again on each `list_changed`, and then passes the server's notices to the tenant's clients.
pub async fn pass_notices_on(session: Weak<Session>) {
    let Some(router) = session.upgrade().map(|session| session.client.router.clone()) else { return };
    loop {
        router.noticed.notified().await;
        let (Some(session), notices) = (session.upgrade(), router.take_notices()) else { return };
        if let Some(approved) = crate::loader::approved(session.host.plugin()).await
            && approved.file.server == session.client.reach.server
            && let Err(fault) = session.compare(&approved).await
        {
            tracing::warn!("{}", model::printable(&format!("Its lists have changed, and could not be read. {fault}")));
        }
        notices.into_iter().for_each(|notice| session.host.notify(notice));
        drop(session);
        tokio::time::sleep(NOTICE_PAUSE).await;
    }
}
