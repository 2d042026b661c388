//! The limit on connections. At the limit a new connection replaces the one that has been idle longest, so
//! connections that send nothing, or send it slowly, keep nobody out.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use telemetry::METRICS;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

const BUSY: u64 = u64::MAX;
const NO_HEAD: u64 = u64::MAX;
/// How long a connection must be idle before it can be evicted. Until then it may be about to send its request, or to
/// read the end of its reply.
const GRACE: Duration = Duration::from_millis(250);

pub struct ConnectionLimit {
    limit: usize,
    free: Arc<Semaphore>,
    taken: Vec<Weak<ConnectionPermit>>,
    opened: Instant,
}

pub struct ConnectionPermit {
    evicted: CancellationToken,
    /// When the connection became idle, in microseconds since `opened`. It is `BUSY` during a request.
    idle_since: AtomicU64,
    /// The same for when a request's head began to arrive, or a new connection was accepted. It is `NO_HEAD` otherwise.
    head_since: AtomicU64,
    opened: Instant,
    _permit: OwnedSemaphorePermit,
}

/// Marks a connection as busy, so that it is not evicted, until this is dropped.
pub struct InUse(Arc<ConnectionPermit>);

impl ConnectionLimit {
    pub fn new(limit: usize) -> Self {
        let limit = limit.min(Semaphore::MAX_PERMITS);
        Self { limit, free: Arc::new(Semaphore::new(limit)), taken: Vec::new(), opened: Instant::now() }
    }

    /// Takes a permit for a new connection. At the limit it evicts an idle one, or waits if every one is busy.
    pub async fn take(&mut self) -> Arc<ConnectionPermit> {
        if self.taken.len() >= self.limit * 2 {
            self.taken.retain(|permit| permit.strong_count() > 0);
        }
        let free = loop {
            if self.free.available_permits() == 0 {
                self.evict_longest_idle();
            }
            if let Ok(free) = tokio::time::timeout(GRACE / 4, self.free.clone().acquire_owned()).await {
                break free.expect("never closed");
            }
        };
        METRICS.connections.inc();
        let (opened, [idle_since, head_since]) =
            (self.opened, [microseconds(self.opened.elapsed()); 2].map(AtomicU64::new));
        let permit = Arc::new(ConnectionPermit {
            evicted: CancellationToken::new(),
            idle_since,
            head_since,
            opened,
            _permit: free,
        });
        self.taken.push(Arc::downgrade(&permit));
        permit
    }

    fn evict_longest_idle(&self) {
        let permits = self.taken.iter().filter_map(Weak::upgrade);
        let permits = permits.map(|permit| (permit.idle_since.load(Ordering::Relaxed), permit));
        if let Some((since, permit)) = permits.min_by_key(|(since, _)| *since)
            && since < microseconds(self.opened.elapsed().saturating_sub(GRACE))
        {
            permit.evicted.cancel();
        }
    }
}

impl ConnectionPermit {
    pub fn occupy(self: &Arc<Self>) -> InUse {
        self.idle_since.store(BUSY, Ordering::Relaxed);
        self.head_since.store(NO_HEAD, Ordering::Relaxed);
        InUse(self.clone())
    }

    pub fn note_received(&self, bytes: &[u8]) {
        let is_between_requests =
            self.idle_since.load(Ordering::Relaxed) != BUSY && self.head_since.load(Ordering::Relaxed) == NO_HEAD;
        if is_between_requests && !bytes.is_empty() {
            self.head_since.store(microseconds(self.opened.elapsed()), Ordering::Relaxed);
        }
    }

    /// Ends when the connection is evicted, has taken `read_timeout` over a head, or has been idle for `idle_timeout`.
    pub async fn until_unwanted(&self, read_timeout: Duration, idle_timeout: Duration) {
        let left = |since: &AtomicU64, most: Duration| {
            most.saturating_sub(
                self.opened.elapsed().saturating_sub(Duration::from_micros(since.load(Ordering::Relaxed))),
            )
        };
        // A wait that has not begun has all of its time left, so this wakes no later than either could end.
        loop {
            let wait = left(&self.head_since, read_timeout).min(left(&self.idle_since, idle_timeout));
            if wait.is_zero() || tokio::time::timeout(wait, self.evicted.cancelled()).await.is_ok() {
                return;
            }
        }
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        self.0.idle_since.store(microseconds(self.0.opened.elapsed()), Ordering::Relaxed);
    }
}

impl Drop for ConnectionPermit {
    fn drop(&mut self) {
        METRICS.connections.dec();
    }
}

fn microseconds(span: Duration) -> u64 {
    span.as_micros() as u64
}
