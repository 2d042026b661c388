//! Concurrent misses share one fetch: in this process by joining it, and across processes by a lease.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use jiff::Timestamp;
use parking_lot::Mutex;
use tracing::Instrument;

use super::Order;
use crate::config::Failure;
use crate::store::{Cached, Store};

/// A report, and `hit` or `miss`.
type Outcome = Result<(Arc<Cached>, &'static str), Failure>;

#[derive(Default)]
pub struct Flights(Mutex<HashMap<String, Shared<BoxFuture<'static, Outcome>>>>);

impl Flights {
    /// Only the call whose components ran has a miss.
    pub(super) async fn get(&self, key: String, order: Order) -> Outcome {
        if let Some(cached) = read(&order.call.host.store, &key).await {
            return Ok((cached, "hit"));
        }
        let mut is_first = false;
        let flight = self
            .0
            .lock()
            .entry(key.clone())
            .or_insert_with(|| {
                is_first = true;
                // A task of its own, so that it outlives a caller who gives up.
                let task = order.call.host.work.clone().spawn(fly(key, order).in_current_span());
                task.map(|joined| joined.unwrap_or_else(|cause| Err(lost(cause)))).boxed().shared()
            })
            .clone();
        flight.await.map(|(cached, cache)| (cached, if is_first { cache } else { "hit" }))
    }
}

async fn fly(key: String, order: Order) -> Outcome {
    let host = &order.call.host;
    let outcome = tokio::select! {
        outcome = AssertUnwindSafe(fetch_once(&key, &order)).catch_unwind() => outcome.unwrap_or_else(|_| Err(lost("a panic"))),
        failure = host.aborted() => Err(failure),
    };
    host.flights.0.lock().remove(&key);
    outcome
}

async fn fetch_once(key: &str, order: &Order) -> Outcome {
    let store = &order.call.host.store;
    // Without a lease, the worst is a second fetch.
    let lease = store.lease(&format!("report {key}")).await.ok();
    let outcome = match read(store, key).await {
        Some(cached) => Ok((cached, "hit")),
        None => order.fetch().await.map(|fetched| (fetched, "miss")),
    };
    if let Ok((fetched, "miss")) = &outcome
        && fetched.expires_at > Timestamp::now()
        && let Err(cause) = store.cache(&order.call.caller.tenant.id, key, fetched).await
    {
        tracing::warn!("A report could not be cached: {cause:#}");
    }
    if let Some(lease) = lease {
        lease.release().await;
    }
    outcome
}

async fn read(store: &Store, key: &str) -> Option<Arc<Cached>> {
    store.cached(key).await.inspect_err(|cause| tracing::warn!("The cache could not be read: {cause:#}")).ok()?
}

fn lost(cause: impl std::fmt::Display) -> Failure {
    Failure::internal("internal", "The host failed on this report", cause)
}
